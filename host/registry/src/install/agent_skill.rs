//! Packs a folder in the Agent Skills format as a neuro with no rights, which gives its text when it is called.

use std::collections::BTreeMap;
use std::path::Path;

use neo_policy::ManifestFormat;
use neo_protocol::{limits, text};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::artifact::Artifact;
use crate::files::{self, SCRIPT_FILE};
use crate::{Package, Sources};

pub(super) const FILE: &str = "SKILL.md";
const CODE: &str = include_str!("agent_skill.js");
const TEXTS_FILE: &str = "texts.json";
const TEXTS: [&str; 7] = ["md", "txt", "json", "yaml", "yml", "csv", "xml"];
const TABLES: &str = r#"
[inputs]
file = { type = "string", optional = true, description = "one of its files; by default, its instructions" }
page = { type = "integer", default = 1, minimum = 1 }

[outputs]
text = { type = "string", description = "guidance to read before you plan the work" }
pages = { type = "integer" }
files = { type = "array" }
"#;

#[derive(Deserialize)]
struct FrontMatter {
    name: String,
    description: String,
    #[serde(rename = "allowed-tools")]
    allowed_tools: Option<IgnoredAny>,
}

pub(super) fn instructions(sources: &Sources) -> Option<&str> {
    sources.prompt.as_deref().filter(|_| {
        sources
            .script
            .get(SCRIPT_FILE)
            .is_some_and(|main| main == CODE)
    })
}

/// Its other texts, by path.
pub(super) fn texts(sources: &Sources) -> BTreeMap<String, String> {
    instructions(sources)
        .and(sources.script.get(TEXTS_FILE))
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

pub(super) fn pack(folder: &Path) -> Result<Artifact, String> {
    files::check_inside(folder, &folder.join(FILE))?;
    let written = files::read_text(folder, FILE, limits::TEXT_FILE_BYTES)?
        .unwrap_or_default()
        .replace("\r\n", "\n");
    let (mut front, body) = split(&written).map_err(|why| format!("{FILE}: {why}"))?;
    // That format allows it, and some providers do not in a tool's name.
    if front.name.starts_with(|c: char| c.is_ascii_digit()) {
        front.name.insert_str(0, "skill-");
    }
    neo_policy::check_name(&front.name).map_err(|why| format!("{FILE}: {why}"))?;
    let (texts, left_out) = texts_in(folder)?;

    let heading = toml::Table::from_iter([
        ("name".into(), front.name.into()),
        (
            "description".into(),
            text::one_line(&front.description).into(),
        ),
    ]);
    let mut sources = Sources::new(ManifestFormat::NeuroToml, format!("{heading}{TABLES}"));
    sources.prompt = Some(text::visible(body.trim()));
    sources.script = [
        (SCRIPT_FILE.into(), CODE.into()),
        (TEXTS_FILE.into(), json!(texts).to_string()),
    ]
    .into();
    let notes = [
        (!left_out.is_empty()).then(|| {
            format!(
                "Its scripts and other files that are not text are left out: {}",
                text::some_of(&left_out)
            )
        }),
        front
            .allowed_tools
            .map(|_| "Its `allowed-tools` allows nothing here.".into()),
    ];
    Ok(Artifact {
        wasm: Package::of_script(sources)?.pack(),
        resolved: None,
        notes: notes.into_iter().flatten().collect(),
    })
}

fn split(written: &str) -> Result<(FrontMatter, &str), String> {
    let lacks = "it must start with `name:` and `description:` between two lines of `---`";
    let mut lines = written.split_inclusive('\n').scan(0, |start, line| {
        Some((std::mem::replace(start, *start + line.len()), line))
    });
    lines
        .find(|(_, line)| !line.trim().is_empty())
        .filter(|(_, line)| line.trim_end() == "---")
        .ok_or(lacks)?;
    let (end, line) = lines
        .find(|(_, line)| line.trim_end() == "---")
        .ok_or(lacks)?;
    // With its opening line, so that the lines in an error are the file's.
    let front = serde_saphyr::from_str(&written[..end]).map_err(|error| {
        let cause = error.to_string();
        let cause = cause
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        if cause.contains("missing field") {
            cause.to_owned()
        } else {
            format!("{cause}; a value with `: ` in it needs quotes")
        }
    })?;
    Ok((front, &written[end + line.len()..]))
}

/// The text files by path, and the paths of the rest.
fn texts_in(folder: &Path) -> Result<(BTreeMap<String, String>, Vec<String>), String> {
    let (mut texts, mut left_out, mut ahead, mut seen, mut bytes) =
        (BTreeMap::new(), Vec::new(), vec![folder.to_owned()], 0, 0);
    while let Some(inner) = ahead.pop() {
        let entries = inner
            .read_dir()
            .map_err(|error| format!("cannot read {}: {error}", inner.display()))?;
        for path in entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| !files::is_clutter(path) && *path != folder.join(FILE))
        {
            files::check_inside(folder, &path)?;
            let name = path
                .strip_prefix(folder)
                .unwrap_or(&path)
                .to_string_lossy()
                .into_owned();
            let is_text = !name.starts_with("scripts/")
                && TEXTS.iter().any(|end| files::has_extension(&path, end));
            if path.is_dir() && !path.is_symlink() {
                ahead.push(path);
            } else if let Some(content) = is_text
                .then(|| files::read_text(folder, &name, limits::TEXT_FILE_BYTES).ok()?)
                .flatten()
            {
                bytes += content.len();
                texts.insert(name, content.replace("\r\n", "\n"));
            } else {
                left_out.push(name);
            }
            seen += 1;
            if seen > limits::AGENT_SKILL_FILES || bytes > limits::AGENT_SKILL_BYTES {
                let (most, size) = (
                    limits::AGENT_SKILL_FILES,
                    limits::size(limits::AGENT_SKILL_BYTES),
                );
                return Err(format!(
                    "an Agent Skill may have {most} files and {size} of text at most"
                ));
            }
        }
    }
    left_out.sort();
    Ok((texts, left_out))
}
