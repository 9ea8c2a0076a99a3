//! A command with all of the person's own rights.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use neo_policy::CommandSettings;
use neo_protocol::Failure;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::{environment, streams};

/// How long to go on reading once the process group is dead. Only a daemon that left it can still write.
const DRAIN: Duration = Duration::from_millis(200);

pub struct UnconfinedCommand<'a> {
    pub argv: &'a [String],
    pub settings: &'a CommandSettings,
    pub workspace: &'a Path,
    pub cwd: &'a Path,
    pub finds_programs_in_the_workspace: bool,
}

impl UnconfinedCommand<'_> {
    /// However this ends, even by being dropped, the command's whole process group is ended. Gives its exit code, or
    /// `None` if a signal ended it.
    pub async fn run(self, stdio: &dyn neo_policy::script::Stdio) -> Result<Option<i32>, Failure> {
        let mut path = environment::path();
        if !self.finds_programs_in_the_workspace {
            path = environment::outside_of(self.workspace, &path);
        }
        let argv = environment::with_a_shell_that_exists(self.argv, &path);
        let (program, arguments) = argv
            .split_first()
            .ok_or_else(|| Failure::failed("a command needs a program to run"))?;
        let cannot_run =
            |error: io::Error| Failure::failed(format!("cannot run `{program}`: {error}"));
        let own = ["HOME", "TMPDIR"].map(String::from);
        let group = Group::start().map_err(cannot_run)?;
        let mut child = Command::new(program)
            .args(arguments)
            .current_dir(self.cwd)
            .env_clear()
            .envs(environment::common(
                &[&own[..], &self.settings.variables].concat(),
                &path,
            ))
            .process_group(group.id.as_raw_nonzero().get())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Failure::bug("a command has no pipes"));
        };
        let mut carrying = std::pin::pin!(streams::carry(stdio, stdin, stdout, stderr));
        let status = tokio::select! {
            () = &mut carrying => child.wait().await,
            status = child.wait() => {
                group.kill();
                let _ = tokio::time::timeout(DRAIN, carrying).await;
                status
            }
        };
        Ok(status.map_err(cannot_run)?.code())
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
