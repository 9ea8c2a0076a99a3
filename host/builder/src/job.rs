//! One build, and running the tools for it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use neo_bundled::TextFiles;
use neo_policy::{Manifest, Secret};
use neo_protocol::{Failure, Object};
use tempfile::TempDir;

/// How a build tells the person what it is doing.
pub trait Progress: Sync {
    /// What is happening from now on.
    fn step(&self, what: &str);
    /// A line that a tool wrote.
    fn line(&self, text: &str);
}

pub(crate) struct BuildJob<'a> {
    pub folder: &'a Path,
    pub cache: &'a Path,
    pub manifest: &'a Manifest,
    pub progress: &'a dyn Progress,
}

impl BuildJob<'_> {
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder).stdin(Stdio::null());
        command
    }

    /// Runs a compiler, and shows what it writes as it goes.
    pub fn compile(&self, command: &mut Command) -> Result<(), Failure> {
        match each_line(command, |line| self.progress.line(line))? {
            true => Ok(()),
            false => Err(broken_source()),
        }
    }

    /// Runs an installer. What it writes is shown only if it fails, and then `failure` is the error.
    pub fn quietly(&self, command: &mut Command, failure: &str) -> Result<(), Failure> {
        let mut lines = Vec::new();
        if each_line(command, |line| lines.push(line.to_owned()))? {
            return Ok(());
        }
        lines.iter().for_each(|line| self.progress.line(line));
        Err(Failure::failed(failure))
    }

    /// A folder in the cache that `install` has filled, now or earlier. Other builds wait meanwhile.
    pub fn installed(
        &self,
        name: &str,
        install: impl FnOnce(&Path) -> Result<(), Failure>,
    ) -> Result<PathBuf, Failure> {
        // Installers write their own place into what they install, and a link to it may not last.
        let cache = fs::create_dir_all(self.cache).and_then(|()| self.cache.canonicalize());
        let cache = cache.map_err(|error| cannot_write(self.cache, &error))?;
        let folder = cache.join(name);
        let ready = folder.join(".ready");
        let cannot = |error| cannot_write(&folder, &error);
        let lock = File::create(cache.join(format!("{name}.lock"))).map_err(cannot)?;
        if lock.try_lock().is_err() {
            self.progress
                .step("Waiting for another build's installation");
            lock.lock().map_err(cannot)?;
        }
        if !ready.exists() {
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir(&folder).map_err(cannot)?;
            install(&folder)?;
            File::create(ready).map_err(cannot)?;
        }
        Ok(folder)
    }

    /// A folder for this build alone, with a `wit/` whose world is the one in `sdk`.
    pub fn stage_with_world(&self, sdk: TextFiles) -> Result<TempDir, Failure> {
        // The parser in componentize-js trips over this.
        const UNSTABLE: &str =
            "@unstable(feature = clocks-timezone)\n  import wasi:clocks/timezone@0.2.12;";
        let stage = stage()?;
        let world = sdk.iter().filter(|(path, _)| path.ends_with("/world.wit"));
        let packages = neo_bundled::WIT_PACKAGES
            .iter()
            .map(|(name, text)| (format!("deps/{name}.wit"), text));
        for (path, text) in world
            .map(|(_, text)| ("world.wit".to_owned(), text))
            .chain(packages)
        {
            write_if_changed(
                &stage.path().join("wit").join(path),
                &text.replace(UNSTABLE, ""),
            )?;
        }
        Ok(stage)
    }

    /// The variables that a call will have, for code that runs while it is built.
    pub fn environment(&self) -> Object {
        let secrets = self
            .manifest
            .capabilities
            .secrets
            .iter()
            .map(|name| (name.clone(), Secret::placeholder(name).into()));
        secrets.chain([("PWD".to_owned(), "/".into())]).collect()
    }
}

/// Hands over stdout and stderr together, and returns whether it succeeded.
pub(crate) fn each_line(
    command: &mut Command,
    mut on_line: impl FnMut(&str),
) -> Result<bool, Failure> {
    let program = Path::new(command.get_program()).display().to_string();
    let mut run = || {
        let (reader, writer) = io::pipe()?;
        let child = command.stdout(writer.try_clone()?).stderr(writer).spawn();
        // Otherwise this process would keep the pipe open.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = child?;
        for line in BufReader::new(reader).split(b'\n') {
            on_line(&String::from_utf8_lossy(&line?));
        }
        child.wait()
    };
    run().map(|status| status.success()).map_err(|error| {
        Failure::failed(format!(
            "cannot run `{program}` ({error}); install it, or put its folder on your PATH"
        ))
    })
}

pub(crate) fn broken_source() -> Failure {
    Failure::failed("the build failed, so nothing was replaced; fix the errors above")
}

pub(crate) fn stage() -> Result<TempDir, Failure> {
    let stage = tempfile::Builder::new().prefix("neo-build-").tempdir();
    stage.map_err(|error| cannot_write(&std::env::temp_dir(), &error))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path)
        .map_err(|error| Failure::failed(format!("cannot read {}: {error}", path.display())))
}

/// Writes an SDK's files into a folder, each without `prefix`.
pub(crate) fn unpack(sdk: TextFiles, prefix: &str, folder: &Path) -> Result<(), Failure> {
    let mut files = sdk
        .iter()
        .filter_map(|(path, text)| Some((path.strip_prefix(prefix)?, text)));
    files.try_for_each(|(path, text)| write_if_changed(&folder.join(path), text))
}

/// An untouched file keeps its time, so cargo does not rebuild it.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<(), Failure> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(|error| cannot_write(path, &error))
}

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!("cannot write {}: {error}", path.display()))
}

/// Names a folder in the cache after what goes into it.
pub(crate) fn digest(value: impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    format!(
        "{:016x}",
        BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
    )
}
