//! Host programs: the one way out of the sandbox.

mod confine;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use neo_policy::sandbox::{CallEnv, CommandOutput};
use neo_protocol::{Failure, FailureKind, limits};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use self::confine::Confinement;

/// How long to go on reading once the process group is dead. Only a daemon that left it can still write.
const DRAIN: Duration = Duration::from_millis(200);

/// A command that is ready to start.
pub struct Prepared {
    command: Command,
    program: String,
    /// Its `HOME` and `TMPDIR`, which last as long as it does.
    scratch: tempfile::TempDir,
}

impl Prepared {
    /// The caller has checked `argv` against the grant. No shell reads it. It starts in `folder` of the workspace.
    pub fn new(argv: &[String], folder: &str, env: &CallEnv) -> Result<Self, Failure> {
        let (Some((program, arguments)), Some(workspace)) = (argv.split_first(), &env.workspace)
        else {
            return Err(Failure::failed("a command needs a program to run"));
        };
        if env
            .protected
            .iter()
            .any(|path| path.starts_with(workspace) || workspace.starts_with(path))
        {
            let refusal = Failure::denied(
                "commands cannot run where the workspace overlaps Neo's home or a skills folder",
            );
            return Err(refusal.remedy("choose another folder with --workspace"));
        }
        let scratch = tempfile::Builder::new().prefix("neo-command-").tempdir();
        let scratch = scratch
            .map_err(|error| Failure::failed(format!("cannot make a temporary folder: {error}")))?;
        let confinement = Confinement::new(workspace, scratch.path(), env);
        // Never a folder in the workspace, where a neuro could have put a `git` of its own.
        let is_trusted = |folder: &PathBuf| {
            folder.is_absolute()
                && folder
                    .canonicalize()
                    .is_ok_and(|real| !real.starts_with(workspace) && confinement.can_read(&real))
        };
        let path: Vec<PathBuf> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .filter(is_trusted)
                .collect();
        let path = std::env::join_paths(path)
            .ok()
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| "/usr/bin:/bin".into());

        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(workspace.join(folder))
            .env_clear();
        command.envs(
            env.commands
                .variables
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command
            .env("PATH", path)
            .env("LANG", "C.UTF-8")
            .env("HOME", scratch.path())
            .env("TMPDIR", scratch.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        confinement.apply(&mut command)?;
        Ok(Self {
            command,
            program: program.clone(),
            scratch,
        })
    }

    /// However this ends, even by being dropped, the command's whole process group is ended.
    pub async fn run(
        mut self,
        stdin: &[u8],
        timeout: Option<Duration>,
    ) -> Result<CommandOutput, Failure> {
        let program = &self.program;
        let cannot_run = |error: io::Error| {
            match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => Failure::failed(format!("cannot run `{program}`: {error}"))
                .remedy("a program outside the system's folders needs its folder under `command_folders` in config.toml"),
            _ => Failure::failed(format!("cannot run `{program}`: {error}")),
        }
        };
        let group = Group::start().map_err(cannot_run)?;
        let mut child = self
            .command
            .process_group(group.id.as_raw_nonzero().get())
            .spawn()
            .map_err(cannot_run)?;
        let (input, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr) = (Capped::default(), Capped::default());
        let feeding = async {
            // It need not read its input.
            let _ = async { input?.write_all(stdin).await.ok() }.await;
        };
        let status = {
            let mut talking = std::pin::pin!(futures::future::join3(
                feeding,
                stdout.read(out),
                stderr.read(err)
            ));
            let mut waiting = std::pin::pin!(tokio::time::timeout(
                timeout.unwrap_or(limits::LONGEST_TIMEOUT),
                child.wait()
            ));
            tokio::select! {
                _ = &mut talking => waiting.await,
                status = &mut waiting => {
                    group.kill();
                    let _ = tokio::time::timeout(DRAIN, talking).await;
                    status
                }
            }
        };
        drop((group, self.scratch));
        let too_slow = |_| {
            Failure::new(
                FailureKind::Timeout,
                format!(
                    "`{program}` ran for longer than {:?}",
                    timeout.unwrap_or_default()
                ),
            )
        };
        let exit_code = status.map_err(too_slow)?.map_err(cannot_run)?.code();
        Ok(CommandOutput {
            exit_code,
            truncated: stdout.cut || stderr.cut,
            stdout: stdout.bytes,
            stderr: stderr.bytes,
        })
    }
}

/// A process group whose leader ends it if Neo dies, since its input then closes.
struct Group {
    id: Pid,
    /// While it is not reaped, the group's id cannot go to another process.
    _leader: Child,
}

impl Group {
    fn start() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader
            .args(["-c", "read line; kill -9 0"])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        let leader = leader
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let id = leader
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or(io::ErrorKind::Other)?;
        Ok(Self {
            id,
            _leader: leader,
        })
    }

    fn kill(&self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Default)]
struct Capped {
    bytes: Vec<u8>,
    cut: bool,
}

impl Capped {
    /// Reads on past the cap, so that the command is not left waiting on a full pipe.
    async fn read(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let (Some(mut pipe), mut chunk) = (pipe, vec![0; 64 * limits::KIB]) else {
            return;
        };
        while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
            let room = read.min(limits::COMMAND_OUTPUT_BYTES - self.bytes.len());
            self.bytes.extend_from_slice(&chunk[..room]);
            self.cut |= room < read;
        }
    }
}
