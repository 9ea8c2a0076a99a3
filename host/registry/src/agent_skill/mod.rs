//! Packs a folder in the Agent Skills format as a neuro.

mod front_matter;

use std::collections::BTreeMap;
use std::path::Path;

use neo_interpreters::{is_a_text, may_need_the_jail};
use neo_policy::script::{FileSet, Interpreter};
use neo_protocol::{limits, text};
use serde_json::json;

pub use self::front_matter::FrontMatter;
use crate::files::{self, AGENT_SKILL_FILE as FILE, SCRIPT_FILE};
use crate::manifest_format::ManifestFormat;
use crate::sources::PackedFiles;
use crate::{Package, Sources};

/// A skill that has only texts is a script that pages through them. Lock files pin its very bytes, so neither that
/// script nor these tables may change.
const PAGES: &str = include_str!("pages.js");
const TEXTS_FILE: &str = "texts.json";
const TEXT_TABLES: &str = r#"
[inputs]
file = { type = "string", optional = true, description = "one of its files; by default, its instructions" }
page = { type = "integer", default = 1, minimum = 1 }

[outputs]
text = { type = "string", description = "guidance to read before you plan the work" }
pages = { type = "integer" }
files = { type = "array" }
"#;
/// All of them go to the script engine at each call.
const PAGED_BYTES: usize = limits::SCRIPT_BYTES / 2;

const COMMAND_TABLES: &str = r#"
[inputs]
command = { type = "string", optional = true, description = "a shell line that its instructions give; first call it with none, to read them" }
stdin = { type = "string", optional = true }
file = { type = "string", optional = true, description = "one of its texts, in place of its instructions" }
page = { type = "integer", default = 1, minimum = 1 }

[outputs]
text = { type = "string", optional = true, description = "guidance to read before you plan the work" }
how_to_run = { type = "string", optional = true }
pages = { type = "integer", optional = true }
files = { type = "array", optional = true }
exit_code = { type = "integer", optional = true }
stdout = { type = "string", optional = true }
stderr = { type = "string", optional = true }
truncated = { type = "boolean", optional = true }
"#;
const SCRIPT_RIGHTS: &str = r#"
[capabilities]
write = ["**"]

[limits]
fuel = 100_000_000_000
memory = "512MiB"
timeout = "2m"
"#;

/// For a skill with scripts that need native packages, or the machine's programs.
const JAIL_RIGHTS: &str = r#"
[capabilities]
write = ["**"]
commands = [[]]

[limits]
fuel = 100_000_000_000
memory = "512MiB"
timeout = "10m"
"#;

pub(crate) struct AgentSkill {
    front: FrontMatter,
    instructions: String,
    files: FileSet,
}

impl AgentSkill {
    /// `default_name` is for one whose front matter gives none.
    pub fn read(folder: &Path, default_name: &str) -> Result<Self, String> {
        let (front, instructions) = Self::read_heading(folder, default_name)?;
        let files = files::read_all(folder, limits::AGENT_SKILL_FILES, limits::AGENT_SKILL_BYTES)?;
        Ok(Self {
            front,
            instructions,
            files,
        })
    }

    /// Without reading its other files.
    pub fn name_in(folder: &Path, default_name: &str) -> Result<String, String> {
        Ok(Self::read_heading(folder, default_name)?.0.name)
    }

    fn read_heading(folder: &Path, default_name: &str) -> Result<(FrontMatter, String), String> {
        files::check_inside(folder, &folder.join(FILE))?;
        let written = files::read_text(folder, FILE, limits::TEXT_FILE_BYTES)?
            .unwrap_or_default()
            .replace("\r\n", "\n");
        let (front, body) =
            FrontMatter::read(&written, default_name).map_err(|why| format!("{FILE}: {why}"))?;
        Ok((front, text::visible(body.trim())))
    }

    pub fn notes(&self) -> Vec<String> {
        let note = self
            .front
            .has_allowed_tools
            .then(|| "Its `allowed-tools` allows nothing here.".into());
        note.into_iter().collect()
    }

    pub fn package(&self) -> Result<Package, String> {
        let texts = texts_in(&self.files);
        if texts.len() + 1 == self.files.len()
            && texts.values().map(String::len).sum::<usize>() <= PAGED_BYTES
        {
            return self.package_of_its_texts();
        }
        let is_a_script = |(path, content): (&String, &bytes::Bytes)| {
            path.starts_with("scripts/") || Interpreter::of_file(path, content).is_some()
        };
        let rights = match self.files.iter().any(is_a_script) {
            false => "",
            true if may_need_the_jail(&self.files) => JAIL_RIGHTS,
            true => SCRIPT_RIGHTS,
        };
        Package::of_script(Sources {
            agent_skill: PackedFiles(self.files.clone()),
            ..self.sources(&format!("{COMMAND_TABLES}{rights}"))
        })
    }

    /// A lock file from before scripts could run pins every skill in this form.
    pub fn package_of_its_texts(&self) -> Result<Package, String> {
        let script = [
            (SCRIPT_FILE.into(), PAGES.into()),
            (TEXTS_FILE.into(), json!(texts_in(&self.files)).to_string()),
        ];
        Package::of_script(Sources {
            script: script.into(),
            ..self.sources(TEXT_TABLES)
        })
    }

    fn sources(&self, tables: &str) -> Sources {
        let heading = toml::Table::from_iter([
            ("name".into(), self.front.name.clone().into()),
            (
                "description".into(),
                text::one_line(&self.front.description).into(),
            ),
        ]);
        Sources {
            prompt: Some(self.instructions.clone()),
            ..Sources::new(ManifestFormat::NeuroToml, format!("{heading}{tables}"))
        }
    }
}

/// What a model will be given to follow, if these are an Agent Skill's sources.
pub(crate) fn instructions(sources: &Sources) -> Option<&str> {
    let has_only_texts = sources
        .script
        .get(SCRIPT_FILE)
        .is_some_and(|main| main == PAGES);
    sources
        .prompt
        .as_deref()
        .filter(|_| has_only_texts || !sources.agent_skill.is_empty())
}

/// A packed file could claim to be a skill, and have any words in its manifest.
pub(crate) fn has_neos_tables(sources: &Sources) -> bool {
    let manifest = [SCRIPT_RIGHTS, JAIL_RIGHTS]
        .iter()
        .find_map(|rights| sources.manifest.strip_suffix(rights));
    let manifest = manifest.unwrap_or(&sources.manifest);
    let heading = [TEXT_TABLES, COMMAND_TABLES]
        .iter()
        .find_map(|tables| manifest.strip_suffix(tables));
    let heading = heading.and_then(|heading| heading.parse::<toml::Table>().ok());
    instructions(sources).is_some()
        && heading.is_some_and(|heading| heading.values().all(toml::Value::is_str))
}

/// Its other texts, by path.
pub(crate) fn texts(sources: &Sources) -> BTreeMap<String, String> {
    let paged = instructions(sources).and(sources.script.get(TEXTS_FILE));
    paged
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_else(|| texts_in(&sources.agent_skill.0))
}

fn texts_in(files: &FileSet) -> BTreeMap<String, String> {
    let text = |(path, content): (&String, &bytes::Bytes)| {
        let text = text::read(content.as_ref(), limits::TEXT_FILE_BYTES).ok()?;
        Some((path.clone(), text.replace("\r\n", "\n")))
    };
    files
        .iter()
        .filter(|(path, _)| *path != FILE && is_a_text(path))
        .filter_map(text)
        .collect()
}
