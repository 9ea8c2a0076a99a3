//! What a server is given in private. It is apart from `config.toml`, which goes into backups.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use rmcp::transport::StoredCredentials;
use rmcp::transport::auth::AuthorizationMetadata;
use serde::{Deserialize, Serialize};

/// A shorter value would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;

/// It is a stored format: add only optional keys.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Credentials {
    pub env: BTreeMap<String, String>,
    /// What each `${NAME}` in its arguments or its URL stands for.
    pub placeholders: BTreeMap<String, String>,
    /// The rest goes to no other.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub client_secret: Option<String>,
    pub login: Option<StoredCredentials>,
    /// Where that login is from. Only the server's refusal may say so, and a client that is logged in gets none.
    pub provider: Option<AuthorizationMetadata>,
    /// Those that a call was refused for, which the next login asks for too.
    pub wanted_scopes: Vec<String>,
}

#[derive(Clone)]
pub struct CredentialsFile {
    pub path: PathBuf,
    /// The server's.
    pub url: Option<String>,
}

impl Credentials {
    pub(super) fn fill_in(&self, text: &str) -> String {
        let all = self.placeholders.iter();
        all.fold(text.into(), |text, (name, value)| text.replace(name, value))
    }

    /// An error may quote an argument or the URL.
    pub(super) fn hide_values(&self, text: String) -> String {
        let all = self.placeholders.iter();
        all.filter(|(_, value)| value.len() >= SHORTEST_SECRET)
            .fold(text, |text, (name, value)| text.replace(value, name))
    }

    pub fn check(&self) -> Result<(), String> {
        super::settings::header_map(&self.headers).map(drop)
    }
}

impl CredentialsFile {
    pub(super) fn read(&self) -> Result<Credentials, String> {
        let stored: Credentials = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Credentials::default(),
            // The parser's message could quote a value.
            read => serde_json::from_slice(&read.map_err(|error| self.cannot("read", &error))?)
                .map_err(|_| {
                    format!(
                        "{} is damaged; remove the server, and add it again",
                        self.path.display()
                    )
                })?,
        };
        Ok(match stored.url == self.url {
            true => stored,
            false => Credentials::default(),
        })
    }

    pub fn write(&self, credentials: Credentials) -> Result<(), String> {
        let url = self.url.clone();
        serde_json::to_vec(&Credentials { url, ..credentials })
            .map_err(io::Error::from)
            .and_then(|json| crate::write_privately(&self.path, &json))
            .map_err(|error| self.cannot("write", &error))
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Credentials)) -> Result<(), String> {
        let _lock = self.lock("writing")?;
        let mut credentials = self.read()?;
        change(&mut credentials);
        self.write(credentials)
    }

    /// Keeps other processes from the same `work`, until it is dropped.
    pub(super) fn lock(&self, work: &str) -> Result<File, String> {
        let locking = || {
            let folder = self.path.parent().ok_or(io::ErrorKind::NotFound)?;
            crate::private_file::make_folder(folder)?;
            let file = File::create(self.path.with_extension(work))?;
            file.lock().map(|()| file)
        };
        locking().map_err(|error| self.cannot("lock", &error))
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> String {
        format!("cannot {verb} {}: {error}", self.path.display())
    }
}
