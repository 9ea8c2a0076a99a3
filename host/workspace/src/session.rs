//! Serves one call's file operations, wherever they lead. Whoever uses it need not be trusted.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use neo_policy::host_api::{
    FileAnswer, FileError, FileHost, FileOp, GuestPath, OpenId, OpenOp, PathOp,
};
use neo_policy::sandbox::{Call, LockMode};
use neo_policy::script::{Interpreter, Mount, SKILL, TMP};
use neo_policy::{Access, AccessLog, Grant};
use neo_protocol::{Failure, FailureKind};
use parking_lot::Mutex;
use rustix::io::Errno;

use crate::error::{Error, Result};
use crate::mounts::{Mounts, Route};
use crate::operations::OpenWorkspace;
use crate::overlay::{CommandChanges, Overlay};
use crate::quota::Quota;
use crate::resolve::{RelativePath, join, lexical};
use crate::undo::CommandSnapshot;
use crate::view::Files;

const SCRIPTS: &str = "scripts/";

pub struct FileSession {
    grant: Arc<Grant>,
    access_log: Arc<AccessLog>,
    /// `None` if it was granted no files, or has been shut.
    workspace: Mutex<Option<Box<OpenWorkspace>>>,
    mounts: Mutex<Mounts>,
}

impl FileSession {
    pub fn new(
        Call { grant, env, .. }: &Call,
        access_log: Arc<AccessLog>,
    ) -> Result<Self, Failure> {
        let quota = Arc::new(Quota::new(access_log.clone()));
        let workspace = env.workspace.as_ref().filter(|_| grant.touches_files());
        let files = workspace
            .map(|path| Files::new(path, env, grant.clone(), access_log.clone(), quota.clone()))
            .transpose()?;
        Ok(Self::over(files, grant.clone(), access_log, quota))
    }

    /// For a call that was granted no files. It still has its scratch space.
    pub fn with_no_workspace(grant: Arc<Grant>, access_log: Arc<AccessLog>) -> Self {
        let quota = Arc::new(Quota::new(access_log.clone()));
        Self::over(None, grant, access_log, quota)
    }

    fn over(
        files: Option<Files>,
        grant: Arc<Grant>,
        access_log: Arc<AccessLog>,
        quota: Arc<Quota>,
    ) -> Self {
        Self {
            workspace: files.map(OpenWorkspace::new).map(Box::new).into(),
            mounts: Mounts::new(grant.root().into(), quota).into(),
            grant,
            access_log,
        }
    }

    /// Gives the guest a `/` of its own, with the workspace as one folder in it. Call it before any mount.
    pub fn lay_out_for_a_command(&self) {
        self.mounts.lock().lay_out_for_a_command();
    }

    pub fn mount(&self, mount: Mount) {
        self.mounts.lock().mount(mount);
    }

    /// The bytes at an absolute path, if no guest can change them.
    pub fn read_only_content(&self, path: &str) -> Option<Bytes> {
        self.mounts.lock().fixed_content(path)
    }

    /// Makes ready for an unconfined command, which is `what` in the log. Hold the result until the command has ended.
    pub fn command_snapshot(&self, what: &str) -> Result<Option<CommandSnapshot>, Failure> {
        self.for_a_command(|files| files.snapshot(what))
    }

    /// Makes a jailed command's layers in the empty `folder`. `index` is a file that this workspace may keep notes in.
    pub fn overlay(&self, folder: &Path, index: &Path) -> Result<Overlay, Failure> {
        self.for_a_command(|files| {
            // Neo does not see what it reads.
            files.lock(files.rights.command_root(), LockMode::ReadTree)?;
            Overlay::new(files, folder, index).map_err(|error| {
                Failure::failed(format!(
                    "cannot make the command's view of the workspace: {error}"
                ))
            })
        })
    }

    /// Call it once nothing runs on the overlay any more.
    pub fn changes_in(&self, overlay: &Overlay) -> Result<CommandChanges, Failure> {
        self.for_a_command(|files| {
            CommandChanges::read(files, overlay).map_err(|error| {
                Failure::failed(format!("none of the command's changes were kept: {error}"))
            })
        })
    }

    pub fn commit(&self, overlay: &Overlay, changes: &CommandChanges) -> Result<(), Failure> {
        self.for_a_command(|files| changes.commit(files, overlay))
    }

    fn for_a_command<T>(
        &self,
        work: impl FnOnce(&Files) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let workspace = self.workspace.lock();
        work(
            &workspace
                .as_ref()
                .ok_or_else(|| Failure::failed("a command needs a workspace"))?
                .files,
        )
    }

    /// Waits for an operation that is under way. After it, nothing more is changed.
    pub fn shut(&self) {
        self.workspace.lock().take();
    }

    fn route(&self, at: GuestPath) -> Result<Route> {
        self.mounts
            .lock()
            .route(at, |scratch| self.means_the_workspaces(scratch))
    }

    /// A neuro's `tmp/a` and `/tmp/a` are one path. Scratch must not swallow what is meant for the workspace.
    fn means_the_workspaces(&self, scratch: &str) -> bool {
        self.workspace.lock().as_ref().is_some_and(|workspace| {
            let Files { rights, root, .. } = &workspace.files;
            let folder = join(self.grant.root(), &scratch[1..]);
            let exists = || {
                root.locate(&folder, false)
                    .is_ok_and(|place| place.metadata.is_some())
            };
            rights.params_name_a_path_in(&folder)
                || scratch == TMP
                    && (self.grant.is_bundled() || rights.could_write_in(&folder) || exists())
        })
    }

    fn at(&self, at: GuestPath, operation: PathOp) -> Result<FileAnswer> {
        let done = |()| FileAnswer::Done;
        let from = self.route(at)?;
        let (to, is_a_rename) = match operation {
            PathOp::RenameTo(to) => (self.route(to)?, true),
            PathOp::HardLinkAs(to) => (self.route(to)?, false),
            operation => {
                return match from {
                    Route::Workspace(at) => self.in_the_workspace_or_the_skill(&at, operation),
                    Route::Mounted(path) => self.mounts.lock().at(path, operation),
                };
            }
        };
        // Or else a script that had read the skill's file would replace the workspace's.
        let [from, to] = [from, to].map(|route| match &route {
            Route::Workspace(at) => self
                .skills_own(at)
                .filter(|(path, _)| path.starts_with(SCRIPTS))
                .map_or(route, |(path, _)| Route::Mounted(format!("{SKILL}/{path}"))),
            Route::Mounted(_) => route,
        });
        match (from, to) {
            (Route::Workspace(from), Route::Workspace(to)) if is_a_rename => {
                self.in_the_workspace(&from, PathOp::RenameTo(to))
            }
            (Route::Workspace(from), Route::Workspace(to)) => {
                self.in_the_workspace(&from, PathOp::HardLinkAs(to))
            }
            (Route::Mounted(from), Route::Mounted(to)) if is_a_rename => {
                self.mounts.lock().rename(&from, &to).map(done)
            }
            (Route::Mounted(from), Route::Mounted(to)) => {
                self.mounts.lock().hard_link(&from, &to).map(done)
            }
            _ => Err(Errno::XDEV.into()),
        }
    }

    /// A skill's instructions give its files' paths from its own folder, though its commands run in the workspace.
    /// Under `scripts/` its own file wins. Elsewhere it stands in only for a file that the workspace lacks.
    fn in_the_workspace_or_the_skill(
        &self,
        at: &GuestPath,
        operation: PathOp,
    ) -> Result<FileAnswer> {
        let Some((path, content)) = self.skills_own(at) else {
            return self.in_the_workspace(at, operation);
        };
        let in_the_skill = |operation| self.mounts.lock().at(format!("{SKILL}/{path}"), operation);
        if path.starts_with(SCRIPTS) {
            return in_the_skill(operation);
        }
        // Its README.md must not pass for the workspace's.
        let stands_in = access(&operation) == Access::Read
            && (path.contains('/') || Interpreter::of_file(&path, &content).is_some());
        match self.in_the_workspace(at, operation.clone()) {
            Err(Error::Io(error)) if stands_in && error.kind() == ErrorKind::NotFound => {
                in_the_skill(operation)
            }
            result => result,
        }
    }

    /// The path and content of the skill's file that a path in the workspace could also mean.
    fn skills_own(&self, at: &GuestPath) -> Option<(String, Bytes)> {
        if !self.grant.is_an_agent_skill() || *at.base != *self.grant.root() {
            return None;
        }
        let path = lexical(RelativePath {
            base: "",
            path: &at.path,
        })?;
        self.read_only_content(&format!("{SKILL}/{path}"))
            .map(|content| (path, content))
    }

    fn in_the_workspace(&self, at: &GuestPath, operation: PathOp) -> Result<FileAnswer> {
        match self.workspace.lock().as_mut() {
            Some(workspace) => workspace.at(at, operation),
            None => {
                let refusal = self.grant.refuse_file(&at.path, access(&operation));
                Err(Error::Refused(self.access_log.refuse(refusal).kind))
            }
        }
    }

    fn on(&self, id: OpenId, operation: OpenOp) -> Result<FileAnswer> {
        if Mounts::holds(id) {
            return self.mounts.lock().on(id, operation);
        }
        self.workspace
            .lock()
            .as_mut()
            .ok_or(Errno::BADF)?
            .on(id, operation)
    }

    /// A guest's library may pass on only "I/O error", so a fault of the machine's is also noted here.
    fn report(&self, error: Error) -> FileError {
        if let Error::Io(error) = &error
            && let Some(remedy) = Errno::from_io_error(error).and_then(remedy)
        {
            self.access_log
                .refuse(Failure::failed(format!("the workspace failed: {error}")).remedy(remedy));
        }
        named(error)
    }
}

impl FileHost for FileSession {
    fn apply(&self, operation: FileOp) -> Result<FileAnswer, FileError> {
        match operation {
            FileOp::At(at, operation) => self.at(at, operation),
            FileOp::On(id, operation) => self.on(id, operation),
        }
        .map_err(|error| self.report(error))
    }

    fn close(&self, id: OpenId) {
        if Mounts::holds(id) {
            self.mounts.lock().close(id);
        } else if let Some(workspace) = self.workspace.lock().as_mut() {
            workspace.close(id);
        }
    }
}

fn access(operation: &PathOp) -> Access {
    match operation {
        PathOp::Open(options) if !(options.write || options.create) => Access::Read,
        PathOp::Stat { .. }
        | PathOp::Permissions
        | PathOp::ReadLink
        | PathOp::List
        | PathOp::SyncFolder => Access::Read,
        _ => Access::Write,
    }
}

fn remedy(error: Errno) -> Option<&'static str> {
    match error {
        Errno::NOSPC | Errno::DQUOT => Some("free some space on its disk"),
        Errno::MFILE | Errno::NFILE => Some("raise the limit on open files with `ulimit -n`"),
        Errno::FBIG => {
            Some("raise the limit on a file's size with `ulimit -f`, or use another file system")
        }
        Errno::ROFS => Some("mount it for writing"),
        Errno::IO => Some("check its disk"),
        _ => None,
    }
}

fn named(error: Error) -> FileError {
    let error = match error {
        Error::Refused(FailureKind::Quota) => return FileError::Quota,
        Error::Refused(FailureKind::Denied) => return FileError::Access,
        Error::Refused(_) => return FileError::Io,
        Error::Io(error) => error,
    };
    match (Errno::from_io_error(&error), error.kind()) {
        (Some(Errno::ACCESS), _) => FileError::Access,
        (Some(Errno::LOOP), _) => FileError::Loop,
        (Some(Errno::BADF), _) => FileError::BadHandle,
        (Some(Errno::MFILE | Errno::NFILE), _) => FileError::Quota,
        (Some(Errno::ILSEQ), _) => FileError::NotUnicode,
        (_, ErrorKind::PermissionDenied) => FileError::NotPermitted,
        (_, ErrorKind::QuotaExceeded) => FileError::Quota,
        (_, ErrorKind::NotFound) => FileError::NotFound,
        (_, ErrorKind::AlreadyExists) => FileError::Exists,
        (_, ErrorKind::IsADirectory) => FileError::IsFolder,
        (_, ErrorKind::NotADirectory) => FileError::NotFolder,
        (_, ErrorKind::DirectoryNotEmpty) => FileError::NotEmpty,
        (_, ErrorKind::InvalidFilename) => FileError::NameTooLong,
        (_, ErrorKind::InvalidInput) => FileError::Invalid,
        (_, ErrorKind::StorageFull) => FileError::NoSpace,
        (_, ErrorKind::ReadOnlyFilesystem) => FileError::ReadOnly,
        (_, ErrorKind::CrossesDevices) => FileError::CrossDevice,
        (_, ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy) => FileError::Busy,
        (_, ErrorKind::FileTooLarge) => FileError::TooLarge,
        (_, ErrorKind::TooManyLinks) => FileError::TooManyLinks,
        (_, ErrorKind::Unsupported) => FileError::Unsupported,
        _ => FileError::Io,
    }
}
