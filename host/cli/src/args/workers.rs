//! The arguments of `neo worker`, and the flags that send calls to one.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use neo_protocol::{Failure, limits};
use neo_remote::RemoteSettings;
use neo_runtime::Home;
use serde::Deserialize;
use serde_json::json;

#[derive(Args)]
#[command(next_help_heading = "Options for workers")]
pub struct BrokerArgs {
    /// The NATS server that workers take calls from, as nats://HOST or tls://HOST
    #[arg(
        long,
        global = true,
        env = "NEO_NATS",
        hide_env_values = true,
        value_name = "URL"
    )]
    nats: Option<String>,
    /// Run the neuros that match this on workers; repeatable
    #[arg(long, global = true, env = "NEO_REMOTE", value_name = "GLOB")]
    remote: Vec<String>,
    /// A NATS .creds file, or a file with an NKey seed
    #[arg(
        long = "nats-credentials",
        id = "nats-credentials",
        global = true,
        value_name = "FILE"
    )]
    credentials: Option<PathBuf>,
    /// Trust this authority's certificates for the NATS server, and insist on TLS
    #[arg(long = "nats-ca", id = "nats-ca", global = true, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A certificate to show to the NATS server
    #[arg(
        long = "nats-cert",
        id = "nats-cert",
        global = true,
        value_name = "FILE"
    )]
    cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long = "nats-key", id = "nats-key", global = true, value_name = "FILE")]
    key: Option<PathBuf>,
    /// One of these came from a flag, and not a variable.
    #[arg(skip)]
    pub is_typed: bool,
}

#[derive(Args)]
pub struct WorkerArgs {
    /// Calls to run at once [default: one for each core]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::CONCURRENT_CALLS)))]
    pub slots: Option<u32>,
    /// Its name in traces [default: the machine's name and the process id]
    #[arg(long)]
    pub name: Option<String>,
    /// How long running calls get once it is told to stop. The rest go to other workers [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub drain: Option<Duration>,
}

impl BrokerArgs {
    pub const FLAGS: [&str; 6] = [
        "nats",
        "remote",
        "nats-credentials",
        "nats-ca",
        "nats-cert",
        "nats-key",
    ];

    /// The flags, and the home's `[workers]` for what they leave open.
    pub fn settings(&self, home: &Home) -> Result<RemoteSettings, Failure> {
        #[derive(Default, Deserialize)]
        struct Config {
            #[serde(default)]
            workers: RemoteSettings,
        }
        let kept = home.read_config::<Config>()?.workers;
        let file = |given: &Option<PathBuf>, kept: Option<PathBuf>| {
            given.clone().or(kept.map(|path| home.path().join(path)))
        };
        let remote = match self.remote.as_slice() {
            [] => kept.remote,
            given => json!(given)
                .try_into()
                .map_err(|why| Failure::invalid_input(format!("--remote: {why}")))?,
        };
        Ok(RemoteSettings {
            nats: self
                .nats
                .clone()
                .or(kept.nats)
                .filter(|url| !url.is_empty()),
            remote,
            credentials: file(&self.credentials, kept.credentials),
            ca: file(&self.ca, kept.ca),
            cert: file(&self.cert, kept.cert),
            key: file(&self.key, kept.key),
            ..kept
        })
    }
}
