//! A server that is a program, on its stdin and stdout.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use neo_protocol::task;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::connection::{Client, ConnectError, Handshake, Session};
use super::credentials::Credentials;
use super::settings::McpSettings;

/// Set for a server's program. If that is Neo itself, it must not start its servers in turn.
pub const NESTED: &str = "NEO_IS_A_TOOL_SERVER";
const INHERITED: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TERM"];

/// Dropping it ends the program, and any that it started, as `npx` does.
pub(super) struct McpProcess(Child);

impl Drop for McpProcess {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

pub(super) struct McpLaunch<'a> {
    pub settings: &'a McpSettings,
    pub private: Credentials,
    pub home: &'a Path,
    /// It gets the end of the program's stderr, which says why that stopped.
    pub last_words: &'a Arc<Mutex<Vec<u8>>>,
}

impl McpLaunch<'_> {
    pub async fn connect(&self, client: &Client) -> Result<(Session, McpProcess), ConnectError> {
        match self.start(client, Handshake::Initialize).await {
            Err(first) if first.has_refused => {
                let second = self.start(client, Handshake::Discover).await;
                second.map_err(|_| first)
            }
            started => started,
        }
    }

    async fn start(
        &self,
        client: &Client,
        handshake: Handshake,
    ) -> Result<(Session, McpProcess), ConnectError> {
        let settings = self.settings;
        let no_command = || "it has no command".to_owned();
        let (program, arguments) = settings.command.split_first().ok_or_else(no_command)?;
        let inherited = INHERITED
            .into_iter()
            .chain(settings.variables.iter().map(String::as_str))
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        let child = Command::new(program)
            .args(arguments.iter().map(|word| self.private.fill_in(word)))
            // Not in the workspace, where a neuro could plant what a relative path would run.
            .current_dir(self.home.join(settings.folder.clone().unwrap_or_default()))
            .env_clear()
            .envs(inherited)
            .envs(&self.private.env)
            .envs(&settings.env)
            .env(NESTED, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // A group of its own, so that Ctrl-C cancels a turn and leaves the server.
            .process_group(0)
            .spawn()
            .map_err(|error| format!("cannot run `{program}`: {error}"))?;
        let mut process = McpProcess(child);
        let McpProcess(child) = &mut process;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (pipes, mut stderr) = pipes
            .zip(child.stderr.take())
            .ok_or_else(|| "it has no pipes".to_owned())?;
        let last_words = self.last_words.clone();
        let listening = task::spawn(async move {
            let mut chunk = [0; 1024];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                let mut said = last_words.lock();
                said.extend(&chunk[..length]);
                *said = said[said.len().saturating_sub(2 * chunk.len())..].to_vec();
            }
        });
        match client.open(pipes, handshake).await {
            Ok(session) => Ok((session, process)),
            Err(error) => {
                let _ = tokio::time::timeout(Duration::from_secs(1), listening).await;
                Err(error)
            }
        }
    }
}
