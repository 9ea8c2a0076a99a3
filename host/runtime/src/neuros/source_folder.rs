//! A script's files, to and from a folder.

use std::path::Path;
use std::{fs, io};

use neo_policy::sandbox::DraftFiles;
use neo_protocol::{limits, text};
use neo_registry::files::{self, PROMPT_FILE, SCRIPT_FILE, write_atomically};

const TESTS_FILE: &str = "tests.toml";
const MANIFEST_FILE: &str = "neuro.toml";

/// Only what a script is made of, so that nothing in a draft is ever for a compiler or a build script.
pub(crate) fn check(draft: &DraftFiles) -> Result<(), String> {
    let bytes: usize = draft
        .iter()
        .map(|(name, text)| name.len() + text.len())
        .sum();
    if draft.len() > limits::DRAFT_FILES || bytes > limits::DRAFT_BYTES {
        let size = limits::size(limits::DRAFT_BYTES);
        return Err(format!(
            "a draft may have {} files and {size} at most",
            limits::DRAFT_FILES
        ));
    }
    for (name, _) in draft {
        let is_plain = |part: &str| {
            !part.is_empty()
                && !part.contains(char::is_control)
                && !part.starts_with('.')
                && !files::is_clutter(part.as_ref())
        };
        let is_module = [".js", ".mjs", ".json"]
            .iter()
            .any(|end| name.ends_with(end))
            && !name.to_lowercase().ends_with("package.json");
        if !name.split('/').all(is_plain)
            || !(is_module || [MANIFEST_FILE, PROMPT_FILE, TESTS_FILE].contains(&&**name))
        {
            return Err(format!(
                "a script cannot have the file `{}`; it has {MANIFEST_FILE}, {SCRIPT_FILE}, tests, {PROMPT_FILE}, and \
                 the .js and .json files that it imports",
                text::shorten(name, 80)
            ));
        }
    }
    let has = |wanted: &str| draft.iter().any(|(name, _)| name == wanted);
    if has(SCRIPT_FILE) {
        Ok(())
    } else {
        Err(format!("it has no {SCRIPT_FILE}"))
    }
}

/// With `\n` for every line end.
pub(crate) fn read(folder: &Path) -> Result<DraftFiles, String> {
    let sources = files::read_sources(folder)?.ok_or("it has no neuro.toml")?;
    files::check_link(folder, TESTS_FILE.as_ref())?;
    let mut all = sources.script;
    all.insert(sources.format.file_name().into(), sources.manifest);
    all.extend(sources.prompt.map(|prompt| (PROMPT_FILE.into(), prompt)));
    all.extend(
        files::read_text(folder, TESTS_FILE, limits::DRAFT_BYTES)?
            .map(|tests| (TESTS_FILE.into(), tests)),
    );
    Ok(all
        .into_iter()
        .map(|(name, text)| (name, text.replace("\r\n", "\n")))
        .collect())
}

/// A file that is there already keeps its encoding and its line ends.
pub(crate) fn write(folder: &Path, draft: &DraftFiles) -> io::Result<()> {
    for (name, text) in draft {
        let path = folder.join(name);
        let earlier = fs::read(&path).unwrap_or_default();
        let bytes = text::encode_like(&earlier, text);
        if bytes != earlier || !path.exists() {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            write_atomically(&path, &bytes)?;
        }
    }
    Ok(())
}

/// Makes a new folder appear whole, with what `fill` put in it.
pub(crate) fn create(folder: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let stage = tempfile::tempdir_in(folder.parent().unwrap_or(folder))?;
    fill(stage.path())?;
    fs::rename(stage.path(), folder)
}

/// Makes the draft a folder's source, having copied what was there to `copy`.
pub(crate) fn replace(folder: &Path, draft: &DraftFiles, copy: &Path) -> io::Result<()> {
    let earlier = read(folder).map_err(io::Error::other)?;
    write(copy, &earlier)?;
    write(folder, draft)?;
    let mut gone = earlier
        .iter()
        .filter(|(name, _)| draft.iter().all(|(kept, _)| kept != name));
    gone.try_for_each(|(name, _)| fs::remove_file(folder.join(name)))
}
