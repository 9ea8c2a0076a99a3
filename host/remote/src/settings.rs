//! `[workers]` in `config.toml`, and how to reach the broker by it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use neo_policy::NeuroGlobs;
use neo_protocol::{Failure, limits, text};
use serde::{Deserialize, Deserializer, de};
use url::{Host, Url};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteSettings {
    /// One URL, or several with commas between. It may hold a password, so it is never shown.
    pub nats: Option<String>,
    pub remote: NeuroGlobs,
    #[serde(deserialize_with = "read_wait")]
    pub wait: Option<Duration>,
    pub fallback: Fallback,
    pub credentials: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// What becomes of a call that finds no broker or no worker.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fallback {
    #[default]
    Fail,
    Local,
}

fn read_wait<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Duration>, D::Error> {
    let written = String::deserialize(reader)?;
    let allowed = Duration::from_secs(1)..=limits::WORKER_QUEUE_TIME;
    let wait = humantime::parse_duration(&written)
        .ok()
        .filter(|wait| allowed.contains(wait));
    wait.map(Some).ok_or_else(|| {
        de::Error::custom(format!(
            "`wait` is `{written}`; write it like \"15s\", from 1s to 1h"
        ))
    })
}

impl RemoteSettings {
    pub fn warning(&self) -> Option<String> {
        let is_exposed = |url: &Url| {
            let is_here = match url.host_str().and_then(|host| Host::parse(host).ok()) {
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                _ => url.host_str() == Some("localhost"),
            };
            !is_here && !self.needs_tls(url)
        };
        let exposed = self.urls().ok()?.into_iter().find(is_exposed)?;
        Some(format!(
            "calls and their files may cross the network to {} unencrypted; use tls://",
            bare(exposed)
        ))
    }

    /// Where the broker is, with no password. It fails if the settings could never work.
    pub(crate) fn address(&self) -> Result<String, Failure> {
        let (servers, _) = self.connection()?;
        Ok(servers
            .into_iter()
            .map(|server| server.into_inner().to_string())
            .collect::<Vec<_>>()
            .join(", "))
    }

    pub(crate) fn connection(&self) -> Result<(Vec<ServerAddr>, ConnectOptions), Failure> {
        let urls = self.urls()?;
        // A server could otherwise send the client, and its password, anywhere.
        let mut options = ConnectOptions::new()
            .name("neo")
            .ignore_discovered_servers();
        options = options.require_tls(urls.iter().any(|url| self.needs_tls(url)));
        let decoded = |part: &str| {
            percent_encoding::percent_decode_str(part)
                .decode_utf8_lossy()
                .into_owned()
        };
        if let Some(url) = urls.iter().find(|url| !url.username().is_empty()) {
            options = match url.password() {
                Some(password) => {
                    options.user_and_password(decoded(url.username()), decoded(password))
                }
                None => options.token(decoded(url.username())),
            };
        }
        if let Some(path) = &self.credentials {
            let written = read(path)?;
            options = match written.trim() {
                seed if seed.starts_with("SU") && !seed.contains('\n') => options.nkey(seed.into()),
                _ => options
                    .credentials(&written.replace("\r\n", "\n"))
                    .map_err(|_| {
                        Failure::invalid_input(format!(
                            "{} is neither a NATS .creds file nor an NKey seed",
                            path.display()
                        ))
                    })?,
            };
        }
        if let Some(path) = &self.ca {
            options = read(path).map(|_| options.add_root_certificates(path.clone()))?;
        }
        options = match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => read(cert)
                .and(read(key))
                .map(|_| options.add_client_certificate(cert.clone(), key.clone()))?,
            (None, None) => options,
            _ => {
                return Err(Failure::invalid_input(
                    "a certificate needs its key; give both --nats-cert and --nats-key",
                ));
            }
        };
        let servers = urls
            .into_iter()
            .map(|url| ServerAddr::from_url(bare(url)).map_err(|_| no_url()));
        Ok((servers.collect::<Result<_, _>>()?, options))
    }

    fn needs_tls(&self, url: &Url) -> bool {
        url.scheme() == "tls" || self.ca.is_some() || self.cert.is_some()
    }

    fn urls(&self) -> Result<Vec<Url>, Failure> {
        let unset = || {
            Failure::invalid_input(
                "workers need a broker; give --nats URL, or set `nats` under [workers]",
            )
        };
        let parse = |written: &str| {
            let whole = if written.contains("://") {
                written.to_owned()
            } else {
                format!("nats://{written}")
            };
            let is_a_server = |url: &Url| {
                matches!(url.scheme(), "nats" | "tls")
                    && url.has_host()
                    && matches!(url.path(), "" | "/")
            };
            Url::parse(&whole)
                .ok()
                .filter(is_a_server)
                .ok_or_else(no_url)
        };
        self.nats
            .as_ref()
            .ok_or_else(unset)?
            .split(',')
            .map(str::trim)
            .map(parse)
            .collect()
    }
}

fn no_url() -> Failure {
    Failure::invalid_input(
        "the broker's URL is not valid; write it like nats://127.0.0.1:4222 or tls://USER:PASSWORD@HOST, with any , / # ? or @ in a password percent-encoded",
    )
}

fn bare(mut url: Url) -> Url {
    let _ = url.set_username("").and(url.set_password(None));
    url
}

fn read(path: &Path) -> Result<String, Failure> {
    let content =
        std::fs::File::open(path).and_then(|file| text::read(file, limits::TEXT_FILE_BYTES));
    content
        .map_err(|error| Failure::invalid_input(format!("cannot read {}: {error}", path.display())))
}
