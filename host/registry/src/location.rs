//! Where neuros are on disk, and reading what is there.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_protocol::limits;
use rustix::fs::{Mode, OFlags};

use crate::agent_skill::AgentSkill;
use crate::files::{self, CODE_FILE, PROMPT_FILE, SCRIPT_FILE, SPARE_FILE, has_manifest};
use crate::manifest_format::ManifestFormat;
use crate::package::{Kind, Package};
use crate::pin::{PIN_FILE, Pin};
use crate::sections::Outline;
use crate::sources::PackedFiles;
use crate::stamp::{FolderStamp, Stamp};
use crate::{Sources, verify};

/// How far under a skills folder to look.
const MAX_DEPTH: usize = 6;

/// A neuro's folder, or a lone `.wasm` file.
#[derive(Debug, Clone)]
pub(crate) struct Location {
    pub path: PathBuf,
    is_folder: bool,
    /// What a foreign component is called if no manifest names it.
    pub default_name: String,
}

/// How much of a package to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Listing,
    Loading,
}

impl Location {
    pub fn of_folder(path: PathBuf) -> Self {
        Self {
            is_folder: true,
            ..Self::of_file(path)
        }
    }

    pub fn of_file(path: PathBuf) -> Self {
        Self {
            default_name: default_name(&path),
            path,
            is_folder: false,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.is_folder.then_some(&self.path)
    }

    pub fn is_installed(&self) -> bool {
        self.folder().is_some_and(Pin::is_in)
    }

    /// Its code, then the other files that it is made from, some of which may not be there.
    fn files(&self) -> Vec<PathBuf> {
        let Some(folder) = self.folder() else {
            return vec![self.path.clone(), self.path.with_extension("wit")];
        };
        let built = folder.join(CODE_FILE);
        if self.is_installed() {
            return vec![built, folder.join(PIN_FILE)];
        }
        let whole_folder = |first, most| {
            [
                vec![folder.join(first)],
                files::all_files(folder, most).unwrap_or_default(),
            ]
            .concat()
        };
        let mut found = if files::is_agent_skill(folder) {
            whole_folder(files::AGENT_SKILL_FILE, limits::AGENT_SKILL_FILES)
        } else if files::is_script(folder) {
            [
                vec![folder.join(SCRIPT_FILE)],
                files::script_files(folder).unwrap_or_default(),
            ]
            .concat()
        } else if built.exists() {
            vec![built]
        } else if files::is_python_script(folder) {
            whole_folder(files::PYTHON_FILE, limits::SCRIPT_FILES)
        } else if files::is_workflow(folder) {
            vec![folder.join(files::PLAN_FILE)]
        } else if folder.join(SPARE_FILE).exists() {
            vec![folder.join(SPARE_FILE)]
        } else if folder.join(SCRIPT_FILE).exists() {
            // A script that has gained a package.json is not gone, only not built yet.
            vec![folder.join(SCRIPT_FILE)]
        } else {
            match files::with_extension(folder, "wasm") {
                others if others.is_empty() => vec![built],
                others => [others, files::wit_files(folder)].concat(),
            }
        };
        let beside = [PROMPT_FILE]
            .into_iter()
            .chain(ManifestFormat::ALL.map(ManifestFormat::file_name));
        found.extend(beside.map(|name| folder.join(name)));
        found
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::of(self.files())
    }

    /// Where its files really are, since any may be a link.
    pub fn real_paths(&self) -> Vec<PathBuf> {
        let linked = self.files().into_iter().filter(|file| file.is_symlink());
        linked
            .filter_map(|file| file.canonicalize().ok())
            .chain([self.path.clone()])
            .collect()
    }

    /// The code is read once, so that the same bytes are checked and compiled.
    pub fn read(&self, purpose: Purpose) -> Result<Package, String> {
        if let Some(pin) = self.folder().map(Pin::of).transpose()?.flatten() {
            return verify::read_installed(pin, &self.path);
        }
        if let Some(folder) = self.folder().filter(|folder| files::is_agent_skill(folder)) {
            return AgentSkill::read(folder, &self.default_name)?.package();
        }
        let beside = self
            .folder()
            .map(files::read_sources)
            .transpose()?
            .flatten();
        match beside {
            Some(sources) if !sources.script.is_empty() => return Package::of_script(sources),
            Some(sources) if files::is_python_script(&self.path) => {
                let python = PackedFiles(files::read_all(
                    &self.path,
                    limits::SCRIPT_FILES,
                    limits::SCRIPT_BYTES,
                )?);
                return Package::of_script(Sources {
                    python,
                    plan: None,
                    wit: Vec::new(),
                    ..sources
                });
            }
            Some(sources) if sources.plan.is_some() => return Package::of_plan(sources),
            None if self.folder().is_some_and(files::is_script) => {
                return Err(format!(
                    "its {SCRIPT_FILE} has no neuro.toml beside it; `neo skill new` shows one"
                ));
            }
            _ => {}
        }
        let (path, name) = self.code()?;
        let in_code = |why: String| format!("{name} {why}");
        let unreadable = |error: io::Error| in_code(format!("cannot be read: {error}"));
        let unbuilt = || format!("it has no {CODE_FILE} yet; make one with `neo skill build`");
        let (mut file, length) = files::open(&path)
            .map_err(unreadable)?
            .filter(|_| name != SCRIPT_FILE)
            .ok_or_else(unbuilt)?;

        let mut outline = Outline::read(&file, length).map_err(in_code)?;
        let mut wasm = Vec::new();
        if purpose == Purpose::Loading || Kind::of(&outline) == Ok(Kind::Foreign) {
            file.rewind().map_err(unreadable)?;
            file.take(limits::COMPONENT_BYTES as u64 + 1)
                .read_to_end(&mut wasm)
                .map_err(unreadable)?;
            outline = Outline::read(io::Cursor::new(&wasm), wasm.len() as u64).map_err(in_code)?;
        }
        let kind = Kind::of(&outline).map_err(in_code)?;
        let sources = self
            .sources(beside, outline.sources.take(), kind)?
            .ok_or_else(|| {
                in_code(format!(
                    "carries no manifest; put it in a folder as {CODE_FILE}, beside a neuro.toml"
                ))
            })?;
        Package::new(kind, sources, wasm, &outline, &self.default_name)
    }

    pub fn code_name(&self) -> String {
        self.code()
            .map_or_else(|_| CODE_FILE.to_owned(), |(_, name)| name)
    }

    fn code(&self) -> Result<(PathBuf, String), String> {
        let mut found = self.files();
        if files::has_extension(&found[1], "wasm") {
            return Err(format!(
                "it holds several .wasm files; give each a folder, or call one {CODE_FILE}"
            ));
        }
        let name = found[0]
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok((found.swap_remove(0), name))
    }

    /// Files beside the code win over what it carries.
    fn sources(
        &self,
        beside: Option<Sources>,
        carried: Option<Sources>,
        kind: Kind,
    ) -> Result<Option<Sources>, String> {
        let blank = || {
            (kind == Kind::Foreign).then(|| Sources::new(ManifestFormat::NeuroToml, String::new()))
        };
        let Some(mut sources) = carried.or_else(|| beside.clone()).or_else(blank) else {
            return Ok(None);
        };
        let (prompt, wit) = match (beside, self.folder()) {
            (Some(beside), _) => {
                (sources.format, sources.manifest) = (beside.format, beside.manifest);
                (beside.prompt, beside.wit)
            }
            (None, Some(folder)) => (
                files::read_prompt(folder)?,
                files::read_wit(&files::wit_files(folder)),
            ),
            (None, None) => (None, files::read_wit(&[self.path.with_extension("wit")])),
        };
        sources.prompt = prompt.or(sources.prompt);
        if !wit.is_empty() {
            sources.wit = wit;
        }
        Ok(Some(sources))
    }
}

/// A registry's `time-server.v2.wasm` should need no renaming.
pub fn default_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Whether its manifest or pin opens with a name that rules this one out. In doubt, it does not.
fn is_plainly_not(name: &str, folder: &Path) -> bool {
    // A foreign component's neuros start with its name.
    let rules_it_out = |own: &str| !name.starts_with(own);
    let opening = |file: &str| {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder.join(file), flags, Mode::empty()).ok()?;
        let mut start = [0; 512];
        let length = rustix::io::read(file, &mut start).ok()?;
        Some(neo_protocol::text::read_loosely(&start[..length]))
    };
    let written = |opening: &str| {
        let line = opening
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty() && !line.starts_with('#'))?;
        let value = line
            .strip_prefix("name")?
            .trim_start()
            .strip_prefix('=')?
            .trim_start();
        let (own, _) = value.strip_prefix(['"', '\''])?.split_once(['"', '\''])?;
        Some(neo_policy::check_name(own).is_ok() && rules_it_out(own))
    };
    rules_it_out(&default_name(folder))
        && opening(ManifestFormat::NeuroToml.file_name())
            .or_else(|| opening(PIN_FILE))
            .as_deref()
            .and_then(written)
            == Some(true)
}

/// The folders of one search for neuros.
#[derive(Default, Clone)]
pub(crate) struct Searched {
    pub folders: Vec<PathBuf>,
    /// Those in which a new neuro could appear, as they were before they were read. A root may not exist yet.
    pub stamps: Arc<[FolderStamp]>,
}

/// Every neuro under the roots, or those that may have `only` that name, in order of precedence.
pub(crate) fn discover(roots: &[PathBuf], only: Option<&str>) -> (Vec<Location>, Searched) {
    let mut locations = Vec::new();
    let mut folders = Vec::new();
    let mut seen = HashSet::new();
    let mut stamps: Vec<_> = roots.iter().map(|root| FolderStamp::of(root)).collect();
    let mut ahead: Vec<(PathBuf, usize)> =
        roots.iter().rev().map(|root| (root.clone(), 0)).collect();
    while let Some((path, depth)) = ahead.pop() {
        let Some(path) = path
            .canonicalize()
            .ok()
            .filter(|path| seen.insert(path.clone()))
        else {
            continue;
        };
        if !path.is_dir() {
            locations.push(Location::of_file(path));
            continue;
        }
        folders.push(path.clone());
        let stamp = FolderStamp::of(&path);
        let is_neuro = has_manifest(&path)
            || files::is_agent_skill(&path)
            || depth > 0 && path.join(CODE_FILE).exists()
            || depth == 1 && files::is_script(&path);
        stamps.extend((depth > 0 && !is_neuro).then_some(stamp));
        // A neuro.toml that was put straight into a skills folder must not hide the neuros under it.
        if depth == 0 || !is_neuro && depth < MAX_DEPTH {
            let wanted = |path: &PathBuf| match is_neuro {
                true => has_manifest(path),
                false => files::has_extension(path, "wasm") || path.is_dir(),
            };
            let entries = fs::read_dir(&path)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            let entries =
                entries.filter(|path| !only.is_some_and(|name| is_plainly_not(name, path)));
            let mut inside: Vec<PathBuf> = entries
                .filter(|path| !files::is_clutter(path) && wanted(path))
                .collect();
            inside.sort();
            ahead.extend(inside.into_iter().rev().map(|path| (path, depth + 1)));
        }
        locations.extend(is_neuro.then(|| Location::of_folder(path)));
    }
    let stamps = stamps.into();
    (locations, Searched { folders, stamps })
}
