//! Secrets on disk: one file each, for this user alone, and never in the database.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use neo_policy::Secret;
use neo_protocol::Failure;

pub struct SecretStore(PathBuf);

impl SecretStore {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn set(&self, secret: &Secret) -> Result<(), Failure> {
        let write =
            || crate::write_privately(&self.file(&secret.name), &serde_json::to_vec(secret)?);
        write().map_err(|error| cannot("write", &self.0, &error))
    }

    pub fn remove(&self, name: &str) -> Result<(), Failure> {
        Secret::check_name(name).map_err(Failure::invalid_input)?;
        fs::remove_file(self.file(name)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::invalid_input(format!(
                "there is no secret `{name}`; `neo secret list` shows them"
            )),
            _ => cannot("change", &self.0, &error),
        })
    }

    /// By name. One that cannot be read is an error, since it could not be kept out of responses.
    pub fn all(&self) -> Result<Vec<Secret>, Failure> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| cannot("read", &self.0, &error))?,
        };
        let mut secrets = Vec::new();
        for entry in entries {
            let path = entry
                .map_err(|error| cannot("read", &self.0, &error))?
                .path();
            if path
                .extension()
                .is_some_and(|extension| extension == "json")
            {
                let stored = fs::read(&path).map_err(|error| cannot("read", &path, &error))?;
                // The parser's message could quote the value.
                let damaged = |_| {
                    Failure::failed(format!(
                        "{} is damaged; set that secret again, or remove it",
                        path.display()
                    ))
                };
                secrets.push(serde_json::from_slice::<Secret>(&stored).map_err(damaged)?);
            }
        }
        secrets.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(secrets)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.json"))
    }
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!("cannot {verb} {}: {error}", path.display()))
}
