//! The files in a neuro's folder, other than its compiled code.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use neo_policy::script::FileSet;
use neo_protocol::{limits, text};

use crate::Sources;
use crate::manifest_format::ManifestFormat;

pub const CODE_FILE: &str = "neuro.wasm";
/// A copy that stands in for it while a `[build]` command has removed it.
pub const SPARE_FILE: &str = ".neuro.wasm.spare";
pub const SCRIPT_FILE: &str = "main.js";
pub const PYTHON_FILE: &str = "main.py";
pub const AGENT_SKILL_FILE: &str = "SKILL.md";
pub const PLAN_FILE: &str = "plan.json";
pub const PROMPT_FILE: &str = "prompt.txt";

/// With a `package.json`, `main.js` is only the source of what is built.
pub fn is_script(folder: &Path) -> bool {
    folder.join(SCRIPT_FILE).exists() && !folder.join("package.json").exists()
}

/// Once it has been built, what was built runs.
pub fn is_python_script(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    has(PYTHON_FILE)
        && has(ManifestFormat::NeuroToml.file_name())
        && ![
            CODE_FILE,
            SPARE_FILE,
            SCRIPT_FILE,
            "Cargo.toml",
            "package.json",
        ]
        .into_iter()
        .any(has)
        && with_extension(folder, "wasm").is_empty()
}

pub(crate) fn is_agent_skill(folder: &Path) -> bool {
    folder.join(AGENT_SKILL_FILE).exists()
        && !has_manifest(folder)
        && !folder.join(CODE_FILE).exists()
}

pub fn is_workflow(folder: &Path) -> bool {
    folder.join(PLAN_FILE).exists()
        && !folder.join(SCRIPT_FILE).exists()
        && !folder.join(CODE_FILE).exists()
}

pub fn has_manifest(folder: &Path) -> bool {
    ManifestFormat::ALL
        .iter()
        .any(|format| folder.join(format.file_name()).exists())
}

/// The manifest in a folder, with its prompt and any script. `None` if it has no manifest.
pub fn read_sources(folder: &Path) -> Result<Option<Sources>, String> {
    let Some(mut sources) = read_manifest(folder)? else {
        return Ok(None);
    };
    sources.prompt = read_prompt(folder)?;
    if is_script(folder) {
        sources.script = read_script(folder)?;
    } else if is_workflow(folder) {
        sources.plan = read_for_guest(folder, PLAN_FILE, limits::REQUEST_BYTES)?;
    } else {
        sources.wit = read_wit(&wit_files(folder));
    }
    Ok(Some(sources))
}

pub(crate) fn read_manifest(folder: &Path) -> Result<Option<Sources>, String> {
    for format in ManifestFormat::ALL {
        if let Some(manifest) = read_text(folder, format.file_name(), limits::TEXT_FILE_BYTES)? {
            return Ok(Some(Sources::new(format, manifest)));
        }
    }
    Ok(None)
}

pub(crate) fn read_prompt(folder: &Path) -> Result<Option<String>, String> {
    read_for_guest(folder, PROMPT_FILE, limits::TEXT_FILE_BYTES)
}

fn read_script(folder: &Path) -> Result<BTreeMap<String, String>, String> {
    let mut script = BTreeMap::new();
    let mut bytes = 0;
    for path in script_files(folder)? {
        let name = path
            .strip_prefix(folder)
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned();
        let Some(module) = read_for_guest(folder, &name, limits::SCRIPT_BYTES)? else {
            continue;
        };
        bytes += module.len();
        if bytes > limits::SCRIPT_BYTES {
            return Err(format!(
                "its .js and .json files are over the limit of {}; move what it does not import out of its folder",
                limits::size(limits::SCRIPT_BYTES)
            ));
        }
        script.insert(name, module);
    }
    Ok(script)
}

/// Each file that a script could import.
pub(crate) fn script_files(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let mut files = all_files(folder, limits::SCRIPT_FILES)?;
    files.retain(|path| {
        ["js", "mjs", "json"]
            .iter()
            .any(|extension| has_extension(path, extension))
    });
    Ok(files)
}

/// Leaves out clutter and virtual environments, and does not follow links to folders.
pub(crate) fn all_files(folder: &Path, most: usize) -> Result<Vec<PathBuf>, String> {
    let mut found = Vec::new();
    let mut ahead = vec![folder.to_owned()];
    let mut seen = 0;
    while let Some(folder) = ahead.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            if seen > most {
                return Err(format!(
                    "its folder may hold {most} files at most; move the rest out"
                ));
            }
            let path = entry.path();
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                _ if is_clutter(&path) => {}
                true if path.join("pyvenv.cfg").exists() => {}
                true => ahead.push(path),
                false => found.push(path),
            }
        }
    }
    found.sort();
    Ok(found)
}

/// [`all_files`], for a guest that gets them as they are.
pub(crate) fn read_all(
    folder: &Path,
    most_files: usize,
    most_bytes: usize,
) -> Result<FileSet, String> {
    let mut files = BTreeMap::new();
    let mut room = most_bytes as u64;
    for path in all_files(folder, most_files)? {
        let name = path.strip_prefix(folder).unwrap_or(&path);
        check_link(folder, name)?;
        if !path.is_file() {
            continue;
        }
        let mut content = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(room + 1).read_to_end(&mut content))
            .map_err(|error| format!("{}: {error}", name.display()))?;
        room = room.checked_sub(content.len() as u64).ok_or_else(|| {
            format!(
                "its files are over the limit of {}; move what it does not need out of its folder",
                limits::size(most_bytes)
            )
        })?;
        files.insert(name.to_string_lossy().into_owned(), content.into());
    }
    Ok(files.into())
}

/// A folder's own `.wit` files, and those in its `wit/`.
pub(crate) fn wit_files(folder: &Path) -> Vec<PathBuf> {
    const MOST: usize = 32;
    [folder, &folder.join("wit")]
        .into_iter()
        .flat_map(|folder| with_extension(folder, "wit"))
        .take(MOST)
        .collect()
}

/// They only add descriptions, so one that cannot be read is left out.
pub(crate) fn read_wit(files: &[PathBuf]) -> Vec<String> {
    let read = |path: &PathBuf| text::read(open(path).ok()??.0, limits::TEXT_FILE_BYTES).ok();
    files.iter().filter_map(read).collect()
}

pub fn with_extension(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut found: Vec<PathBuf> = paths
        .filter(|path| has_extension(path, extension) && !is_clutter(path))
        .collect();
    found.sort();
    found
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

/// What editors and build tools leave behind.
pub fn is_clutter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Cargo marks its output folder, and a neuro may well be called `target`.
    name.starts_with('.')
        || name.ends_with('~')
        || matches!(&*name, "node_modules" | "__pycache__")
        || name == "target" && path.join("CACHEDIR.TAG").exists()
}

fn read_for_guest(folder: &Path, name: &str, limit: usize) -> Result<Option<String>, String> {
    check_link(folder, Path::new(name))?;
    read_text(folder, name, limit)
}

/// For a file that the guest will get, so a stranger's link must not lead it to one of the person's. A link may
/// still lead to a folder that mirrors this one, manifest and all, as a dotfiles manager's do.
pub fn check_link(folder: &Path, name: &Path) -> Result<(), String> {
    let path = folder.join(name);
    let Some(real) = path
        .is_symlink()
        .then(|| path.canonicalize().ok())
        .flatten()
    else {
        return Ok(());
    };
    let is_mirrored = ManifestFormat::ALL
        .map(ManifestFormat::file_name)
        .iter()
        .any(|manifest| {
            folder.join(manifest).canonicalize().is_ok_and(|mirror| {
                mirror.ends_with(manifest) && mirror.with_file_name(name) == real
            })
        });
    if is_mirrored
        || folder
            .canonicalize()
            .is_ok_and(|folder| real.starts_with(folder))
    {
        return Ok(());
    }
    Err(format!(
        "{} is a link that leads out of the neuro's folder; put a copy there",
        name.display()
    ))
}

/// Refuses a link that leads out of the folder, with no exception.
pub(crate) fn check_inside(folder: &Path, path: &Path) -> Result<(), String> {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(real), Ok(root)) if !real.starts_with(&root) => Err(format!(
            "{} is a link that leads out of its folder; put a copy there",
            path.strip_prefix(folder).unwrap_or(path).display()
        )),
        _ => Ok(()),
    }
}

/// `None` if it is not there.
pub fn read_text(folder: &Path, name: &str, limit: usize) -> Result<Option<String>, String> {
    let read = || {
        open(&folder.join(name))?
            .map(|(file, _)| text::read(file, limit))
            .transpose()
    };
    read().map_err(|error: io::Error| format!("{name}: {error}"))
}

/// One byte past the limit is enough for its reader to refuse it.
pub(crate) fn read_code(path: &Path) -> io::Result<Vec<u8>> {
    let (file, _) = open(path)?.ok_or(io::ErrorKind::NotFound)?;
    let mut wasm = Vec::new();
    file.take(limits::COMPONENT_BYTES as u64 + 1)
        .read_to_end(&mut wasm)
        .map(|_| wasm)
}

/// Only a regular file, since opening a FIFO would wait for ever.
pub(crate) fn open(path: &Path) -> io::Result<Option<(File, u64)>> {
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

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Copies a folder without what was built in it, links to folders, or a Python virtual environment.
pub fn copy_source(from: &Path, to: &Path) -> io::Result<()> {
    let mut ahead = vec![PathBuf::new()];
    while let Some(inner) = ahead.pop() {
        fs::create_dir_all(to.join(&inner))?;
        for entry in fs::read_dir(from.join(&inner))? {
            let entry = entry?;
            let path = entry.path();
            let name = inner.join(entry.file_name());
            if is_clutter(&path) || path.ends_with(CODE_FILE) || path.join("pyvenv.cfg").exists() {
                continue;
            } else if entry.file_type()?.is_dir() {
                ahead.push(name);
            } else if path.is_file() {
                check_link(from, &name).map_err(io::Error::other)?;
                fs::copy(path, to.join(name))?;
            }
        }
    }
    Ok(())
}
