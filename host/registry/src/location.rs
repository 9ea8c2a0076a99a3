//! Where neuros are on disk, and reading what is there.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use neo_policy::ManifestFormat;
use neo_protocol::{limits, text};

use crate::package::{self, Sources};

const CODE_FILE: &str = "neuro.wasm";
const PROMPT_FILE: &str = "prompt.txt";
/// How far under a skills folder to look.
const MAX_DEPTH: usize = 6;

/// A neuro's folder, or a lone `.wasm` file that carries its manifest.
#[derive(Debug, Clone)]
pub(crate) struct Location {
    pub path: PathBuf,
    /// The code, then the files that may lie beside it.
    files: Vec<PathBuf>,
}

/// Changes whenever one of a neuro's files does.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stamp(Vec<Option<FileStamp>>);

#[derive(Debug, Clone, PartialEq)]
struct FileStamp {
    inode: u64,
    length: u64,
    /// The inode's change time, which no tool can set back.
    changed: Duration,
}

impl Stamp {
    pub fn has_code(&self) -> bool {
        matches!(self.0.first(), Some(Some(_)))
    }

    /// How long ago the latest change was. `None` if the clocks disagree.
    pub fn age(&self) -> Option<Duration> {
        (SystemTime::UNIX_EPOCH + self.0.iter().flatten().map(|file| file.changed).max()?).elapsed().ok()
    }
}

impl Location {
    fn of_folder(path: PathBuf) -> Self {
        let names =
            [CODE_FILE, PROMPT_FILE].into_iter().chain(ManifestFormat::ALL.map(ManifestFormat::file_name));
        Self { files: names.map(|name| path.join(name)).collect(), path }
    }

    pub fn of_file(path: PathBuf) -> Self {
        Self { files: vec![path.clone()], path }
    }

    pub fn folder(&self) -> Option<&Path> {
        (self.files.len() > 1).then_some(&self.path)
    }

    pub fn stamp(&self) -> Stamp {
        let stamp = |file: &PathBuf| {
            let metadata = fs::metadata(file).ok()?;
            let changed =
                Duration::new(metadata.ctime().try_into().unwrap_or(0), metadata.ctime_nsec() as u32);
            Some(FileStamp { inode: metadata.ino(), length: metadata.len(), changed })
        };
        Stamp(self.files.iter().map(stamp).collect())
    }

    /// Where its files really are, since any may be a link.
    pub fn real_paths(&self) -> Vec<PathBuf> {
        let linked =
            self.files.iter().filter(|file| file.is_symlink()).filter_map(|file| file.canonicalize().ok());
        linked.chain([self.path.clone()]).collect()
    }

    /// The sources, having checked the code's outline but not read it.
    pub fn read_outline(&self) -> Result<Sources, String> {
        let (file, length) = self.open_code()?;
        self.sources(package::unpack(file, length))
    }

    /// The sources and the code, read once so that the same bytes are checked and compiled.
    pub fn read_whole(&self) -> Result<(Sources, Vec<u8>), String> {
        let mut wasm = Vec::new();
        let read = self.open_code()?.0.take(limits::COMPONENT_BYTES as u64 + 1).read_to_end(&mut wasm);
        read.map_err(|error| format!("{} cannot be read: {error}", self.code_name()))?;
        Ok((self.sources(package::unpack(io::Cursor::new(&wasm), wasm.len() as u64))?, wasm))
    }

    pub fn code_name(&self) -> String {
        self.files[0].file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn open_code(&self) -> Result<(File, u64), String> {
        match open(&self.files[0]) {
            Ok(Some(opened)) => Ok(opened),
            Ok(None) => Err(format!("it has no {CODE_FILE} yet; make one with `neo skill build`")),
            Err(error) => Err(format!("{} cannot be read: {error}", self.code_name())),
        }
    }

    /// Files beside the code win over what it carries.
    fn sources(&self, embedded: Result<Option<Sources>, String>) -> Result<Sources, String> {
        let embedded = embedded.map_err(|why| format!("{} {why}", self.code_name()))?;
        let (beside, prompt) = match self.folder() {
            Some(folder) => (read_sources(folder)?, read_text(folder, PROMPT_FILE)?),
            None => (None, None),
        };
        let prompt = prompt.or_else(|| embedded.as_ref()?.prompt.clone());
        let lacking = || {
            format!(
                "{} carries no manifest; put it in a folder as {CODE_FILE}, beside a neuro.toml",
                self.code_name()
            )
        };
        Ok(Sources { prompt, ..beside.or(embedded).ok_or_else(lacking)? })
    }
}

/// The manifest and prompt in a folder. `None` if it has no manifest.
pub fn read_sources(folder: &Path) -> Result<Option<Sources>, String> {
    for format in ManifestFormat::ALL {
        if let Some(manifest) = read_text(folder, format.file_name())? {
            return Ok(Some(Sources { format, manifest, prompt: read_text(folder, PROMPT_FILE)? }));
        }
    }
    Ok(None)
}

fn read_text(folder: &Path, name: &str) -> Result<Option<String>, String> {
    let read =
        || open(&folder.join(name))?.map(|(file, _)| text::read(file, limits::TEXT_FILE_BYTES)).transpose();
    read().map_err(|error: io::Error| format!("{name}: {error}"))
}

/// Only a regular file, since opening a FIFO would wait for ever.
fn open(path: &Path) -> io::Result<Option<(File, u64)>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a file")),
        _ => {
            let file = File::open(path)?;
            let length = file.metadata()?.len();
            Ok(Some((file, length)))
        }
    }
}

/// Every neuro under the roots, in order of precedence, and every folder that was looked in.
pub(crate) fn discover(roots: &[PathBuf]) -> (Vec<Location>, Vec<PathBuf>) {
    let (mut locations, mut folders, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut ahead: Vec<(PathBuf, usize)> = roots.iter().rev().map(|root| (root.clone(), 0)).collect();
    while let Some((path, depth)) = ahead.pop() {
        let Some(path) = path.canonicalize().ok().filter(|path| seen.insert(path.clone())) else { continue };
        if !path.is_dir() {
            locations.push(Location::of_file(path));
            continue;
        }
        folders.push(path.clone());
        let marks = ManifestFormat::ALL
            .map(ManifestFormat::file_name)
            .into_iter()
            .chain([CODE_FILE].into_iter().filter(|_| depth > 0));
        if marks.into_iter().any(|name| path.join(name).exists()) {
            locations.push(Location::of_folder(path));
        } else if depth < MAX_DEPTH {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
            let mut inside: Vec<PathBuf> = entries.filter(|path| may_hold_a_neuro(path)).collect();
            inside.sort();
            ahead.extend(inside.into_iter().rev().map(|path| (path, depth + 1)));
        }
    }
    (locations, folders)
}

fn may_hold_a_neuro(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_clutter =
        name.starts_with('.') || name.ends_with('~') || matches!(&*name, "node_modules" | "__pycache__");
    // Cargo marks its output folder, and a neuro may well be called `target`.
    !is_clutter
        && (name.ends_with(".wasm")
            || path.is_dir() && !(name == "target" && path.join("CACHEDIR.TAG").exists()))
}
