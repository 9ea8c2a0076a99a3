//! Puts a command's jail together, and runs it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use neo_jail::{Ending, Jail, JailLimits, JailMount, Limit, Spec, Starting};
use neo_policy::CommandSettings;
use neo_policy::host_api::HttpHost;
use neo_policy::script::Stdio;
use neo_protocol::{Failure, limits, task};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use super::caches::Caches;
use super::certificates::CertificateAuthority;
use super::folders::RunFolder;
use super::proxy::Proxy;
use super::tools::{Tools, machines_secrets, projects_in_the_system};
use super::{environment, git, streams};

const CERTIFICATE: &str = ".neo-proxy.pem";
/// For a user with no home, or one that would cover the system or lie in the workspace.
const SPARE_HOME: &str = "/tmp/home";

pub struct JailedCommand<'a> {
    pub argv: &'a [String],
    pub settings: &'a CommandSettings,
    /// What no folder that it reads may show.
    pub protected: &'a [PathBuf],
    /// It is among the `mounts`.
    pub workspace: &'a Path,
    pub cwd: &'a Path,
    pub mounts: Vec<JailMount>,
    pub variables: Vec<(String, String)>,
    pub first_on_the_path: Option<PathBuf>,
    pub finds_programs_in_the_workspace: bool,
    /// It gets none of the person's packages, and none of `command_variables`.
    pub is_a_skills: bool,
    /// Where its package caches are kept.
    pub caches: PathBuf,
    /// Git is to take these for unchanged, and never to add those. Each is a path from the top of a repository.
    pub placeholders: &'a [String],
    pub untracked: &'a [String],
    pub watched: Vec<PathBuf>,
}

/// Dropping it ends the command, with all that it started.
pub struct Running {
    jail: Arc<Jail>,
    listener: Option<(std::net::TcpListener, CertificateAuthority)>,
    pipes: Option<(io::PipeWriter, io::PipeReader, io::PipeReader)>,
    caches: Caches,
    limits: JailLimits,
    program: String,
}

pub struct Finished {
    /// `None` if a signal ended it.
    pub exit_code: Result<Option<i32>, Failure>,
    /// Positions in [`JailedCommand::watched`].
    pub opened: Vec<usize>,
}

pub(super) fn limits_for(settings: &CommandSettings, folder: &Path) -> JailLimits {
    let whole_mebibytes = |bytes: u64| bytes >> 20 << 20;
    let free = rustix::fs::statvfs(folder)
        .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    JailLimits {
        memory: settings
            .memory
            .unwrap_or(whole_mebibytes(neo_jail::total_memory() / 2)),
        disk: settings
            .disk
            .unwrap_or(whole_mebibytes(limits::COMMAND_DISK_BYTES.min(free / 2))),
        processes: limits::COMMAND_PROCESSES,
        threads: limits::COMMAND_THREADS,
    }
}

impl JailedCommand<'_> {
    /// It blocks for a few milliseconds.
    pub fn start(self, run: &RunFolder) -> Result<Running, Failure> {
        self.try_to_start(run).map_err(|error| {
            Failure::failed(format!("cannot put the command in its jail: {error}"))
                .remedy("`neo doctor` may say why")
        })
    }

    fn try_to_start(mut self, run: &RunFolder) -> io::Result<Running> {
        let mut jail = Starting::new()?;
        let is_usable = |home: &PathBuf| {
            home.is_absolute() && home.parent().is_some() && !home.starts_with(self.workspace)
        };
        let home = std::env::home_dir()
            .filter(is_usable)
            .unwrap_or_else(|| SPARE_HOME.into());
        let own_path = environment::path();
        let outside = environment::outside_of(self.workspace, &own_path);
        let own_home = run.make("home")?;
        let tmp = run.make("tmp")?;
        let starts = [self.workspace, self.cwd];
        let mut tools = Tools::find(&home, self.workspace, &own_path, &starts);
        for folder in &self.settings.folders {
            tools.show_all_of(folder);
        }
        fs::create_dir_all(&self.caches)?;
        let mut caches = Caches::new(&home, &self.caches, run, !self.is_a_skills)?;
        let writable = |source: &Path, target: &Path| JailMount::Writable {
            source: source.into(),
            target: target.into(),
        };
        let mut mounts = vec![
            writable(&tmp, "/tmp".as_ref()),
            writable(&tmp, "/var/tmp".as_ref()),
            writable(&own_home, &home),
        ];
        mounts.extend(tools.into_mounts(self.protected));
        if let Some(projects) = projects_in_the_system(self.workspace) {
            mounts.push(writable(&run.make("projects")?, projects));
        }
        if let Some(source) = git::repository_of_a_worktree(self.workspace) {
            mounts.push(JailMount::ReadOnly {
                target: source.clone(),
                source,
            });
        }
        // A cache in the workspace is a part of the workspace.
        caches
            .mounts
            .retain(|cache| !cache.target().starts_with(self.workspace));
        mounts.append(&mut caches.mounts);
        mounts.append(&mut self.mounts);

        let path: Vec<PathBuf> = self.first_on_the_path.into_iter().chain(own_path).collect();
        let named = if self.is_a_skills {
            &[][..]
        } else {
            &self.settings.variables
        };
        let mut env = environment::common(named, &path);
        env.extend(environment::of_the_proxy(&home.join(CERTIFICATE)));
        env.extend([
            ("HOME".into(), home.display().to_string()),
            ("TMPDIR".into(), "/tmp".into()),
        ]);
        env.extend(self.variables);
        let spec = Spec {
            staging: run.make("root")?,
            mounts,
            cwd: self.cwd.into(),
            argv: environment::with_a_shell_that_exists(self.argv, &path),
            search_path: if self.finds_programs_in_the_workspace {
                path
            } else {
                outside.clone()
            },
            env,
            watched: self.watched,
            written: vec![run.path().into(), self.caches],
            limits: limits_for(self.settings, run.path()),
        };
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let streams = [their_stdin.into(), their_stdout.into(), their_stderr.into()];
        jail.mount(&spec, streams);

        // Only the program needs the rest, so this is done while the jail mounts.
        let authority = CertificateAuthority::new().map_err(io::Error::other)?;
        fs::write(own_home.join(CERTIFICATE), authority.pem())?;
        let (settings, secrets) = std::thread::scope(|scope| {
            let asking_git = scope.spawn(|| git::persons_settings(self.cwd, &outside));
            let secrets = machines_secrets();
            (asking_git.join().unwrap_or_default(), secrets)
        });
        git::write_settings(
            &own_home,
            &home,
            &settings,
            self.placeholders,
            self.untracked,
        )?;
        let (jail, listener) = jail.run(&secrets)?;
        Ok(Running {
            jail: Arc::new(jail),
            listener: Some((listener, authority)),
            pipes: Some((stdin, stdout, stderr)),
            caches,
            limits: spec.limits,
            program: self.argv.first().cloned().unwrap_or_default(),
        })
    }
}

impl Running {
    /// Before each request to `web`, `on_opened` hears which watched files the command has opened so far. The command
    /// is ended early if `stop` gives a failure.
    pub async fn finish(
        mut self,
        stdio: &dyn Stdio,
        web: Arc<dyn HttpHost>,
        on_opened: impl Fn(Vec<usize>) + Send + Sync + 'static,
        stop: impl Future<Output = Failure>,
    ) -> Result<Finished, Failure> {
        let lost =
            |error: io::Error| Failure::failed(format!("the command's jail failed: {error}"));
        let ((listener, authority), (stdin, stdout, stderr)) = self
            .listener
            .take()
            .zip(self.pipes.take())
            .ok_or_else(|| Failure::bug("a command was finished twice"))?;
        let closing = CancellationToken::new();
        let _closes_the_proxy = closing.clone().drop_guard();
        let proxy = Arc::new(Proxy {
            web,
            jail: self.jail.clone(),
            authority,
            before_a_request: Box::new(move |jail| jail.opened().map(&on_opened)),
            closing: closing.clone(),
        });
        let listener = listener
            .set_nonblocking(true)
            .and_then(|()| TcpListener::from_std(listener))
            .map_err(lost)?;
        task::spawn(closing.run_until_cancelled_owned(proxy.serve(listener)));

        let carrying = streams::carry(
            stdio,
            pipe::Sender::from_owned_fd(stdin.into()).map_err(lost)?,
            pipe::Receiver::from_owned_fd(stdout.into()).map_err(lost)?,
            pipe::Receiver::from_owned_fd(stderr.into()).map_err(lost)?,
        );
        let jail = self.jail.clone();
        let mut ending = std::pin::pin!(futures::future::join(
            task::spawn_blocking(move || jail.wait()),
            carrying
        ));
        let (stopped, (report, ())) = tokio::select! {
            ended = &mut ending => (None, ended),
            failure = stop => {
                self.jail.kill();
                (Some(failure), ending.await)
            }
        };
        let report = report.map_err(Failure::bug)?.map_err(lost)?;
        let exit_code = stopped.map_or_else(|| self.exit_code(report.ending), Err);
        if exit_code.is_ok() {
            self.caches.keep_additions();
        }
        Ok(Finished {
            exit_code,
            opened: report.opened,
        })
    }

    fn exit_code(&self, ending: Ending) -> Result<Option<i32>, Failure> {
        let JailLimits {
            memory,
            disk,
            processes,
            ..
        } = self.limits;
        let raise = |key| format!("to allow more, set `{key}` in config.toml");
        Err(match ending {
            Ending::Exited(code) => return Ok(Some(code)),
            Ending::Signalled => return Ok(None),
            Ending::CannotRun(why) => Failure::failed(format!("cannot run `{}`: {why}", self.program))
                .remedy("a program that is not on your PATH needs its folder under `command_folders` in config.toml"),
            Ending::Exceeded(Limit::Memory) => Failure::new(
                neo_protocol::FailureKind::OutOfMemory,
                format!("a command may use {} of memory at most", limits::size(memory)),
            )
            .remedy(raise("command_memory")),
            Ending::Exceeded(Limit::Disk) => {
                Failure::quota(format!("a command may write {} at most", limits::size(disk))).remedy(raise("command_disk"))
            }
            Ending::Exceeded(Limit::Processes) => Failure::quota(format!("a command may have {processes} processes at most")),
        })
    }
}

impl Drop for Running {
    /// The proxy's tasks may hold the jail a little longer.
    fn drop(&mut self) {
        self.jail.kill();
        let _ = self.jail.wait();
    }
}
