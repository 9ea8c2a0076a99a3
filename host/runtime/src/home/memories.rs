//! What the person has had Neo remember: one Markdown file for each memory.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use neo_policy::flow::Labels;
use neo_protocol::{Failure, limits, text};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::edit::Edit;
use super::layout::Home;

/// A line that starts so has the labels of the data that the memory was written from.
const LABELS: &str = "<!-- labels:";
/// Of a file that the person wrote, only so much is read.
const FILE_BYTES: u64 = 64 << 10;

pub(crate) struct Memory {
    pub name: String,
    pub text: String,
    pub labels: Labels,
    changed: SystemTime,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ShownMemory {
    pub name: String,
    pub text: String,
    /// What the model had read when it wrote this.
    pub sources: Vec<String>,
}

impl From<Memory> for ShownMemory {
    fn from(
        Memory {
            name, text, labels, ..
        }: Memory,
    ) -> Self {
        let sources = labels.private.union(&labels.untrusted);
        Self {
            name,
            text,
            sources: sources.map(ToString::to_string).collect(),
        }
    }
}

/// Memories as the person manages them.
impl Home {
    /// The latest first.
    pub fn memories(&self) -> Vec<ShownMemory> {
        all(self).into_iter().map(ShownMemory::from).collect()
    }

    pub fn add_memory(&self, text: &str) -> Result<ShownMemory, Failure> {
        let name = add(self, checked(text)?, &Labels::default())?;
        named(self, &name).map(Into::into)
    }

    /// It keeps its labels.
    pub fn change_memory(&self, name: &str, edit: &Edit) -> Result<ShownMemory, Failure> {
        let _lock = self.lock_settings()?;
        let memory = named(self, name)?;
        edit.check_against(name, Some(&memory.text))?;
        let path = self.memory().join(format!("{}.md", memory.name));
        if path.metadata().is_ok_and(|found| found.len() > FILE_BYTES) {
            return Err(Failure::failed(format!(
                "only the start of that memory is shown; edit it in {}",
                path.display()
            )));
        }
        write(&path, &file_of(checked(&edit.text)?, &memory.labels))?;
        named(self, name).map(Into::into)
    }

    pub fn remove_memory(&self, name: &str) -> Result<(), Failure> {
        remove(self, &named(self, name)?)
    }
}

fn checked(text: &str) -> Result<&str, Failure> {
    match parse(text).0.len() {
        1.. if text.len() < FILE_BYTES as usize / 2 => Ok(text.trim()),
        _ => Err(Failure::invalid_input(format!(
            "a memory needs a text, of {} at most",
            limits::size(FILE_BYTES as usize / 2)
        ))),
    }
}

pub(crate) fn named(home: &Home, name: &str) -> Result<Memory, Failure> {
    let mut all = all(home);
    match all.iter().position(|memory| memory.name == name) {
        Some(place) => Ok(all.swap_remove(place)),
        None => Err(Failure::invalid_input(format!(
            "there is no memory `{}`; {}",
            text::shorten(name, 80),
            text::suggest(name, all.iter().map(|memory| memory.name.as_str()))
        ))),
    }
}

fn file_of(text: &str, labels: &Labels) -> String {
    match labels.is_empty() {
        true => format!("{text}\n"),
        false => format!("{LABELS} {} -->\n{text}\n", json!(labels)),
    }
}

fn write(path: &Path, file: &str) -> Result<(), Failure> {
    neo_outside::write_privately(path, file.as_bytes())
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))
}

/// The latest first.
pub(crate) fn all(home: &Home) -> Vec<Memory> {
    let entries = home.memory().read_dir().into_iter().flatten().flatten();
    let mut memories: Vec<Memory> = entries.filter_map(|entry| read(&entry.path())).collect();
    memories.sort_by(|a, b| (b.changed, &a.name).cmp(&(a.changed, &b.name)));
    memories
}

fn read(path: &Path) -> Option<Memory> {
    let name = path.file_name()?.to_str()?.strip_suffix(".md")?;
    let found = path.metadata().ok()?;
    let mut bytes = Vec::new();
    let file = (found.is_file() && !name.starts_with('.')).then(|| File::open(path).ok())??;
    file.take(FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let (text, labels) = parse(&text::read_loosely(&bytes));
    (!text.is_empty()).then_some(Memory {
        name: name.into(),
        text,
        labels,
        changed: found.modified().ok()?,
    })
}

fn parse(file: &str) -> (String, Labels) {
    let mut lines = Vec::new();
    let mut labels = Labels::default();
    for line in file.lines() {
        match line.trim().strip_prefix(LABELS) {
            Some(json) => labels.add(
                &serde_json::from_str(json.trim_end_matches("-->"))
                    .unwrap_or_else(|_| Labels::unknown()),
            ),
            None => lines.push(line),
        }
    }
    (lines.join("\n").trim().into(), labels)
}

/// Returns its name. The same text has the same name, so it is kept once.
pub(crate) fn add(home: &Home, text: &str, labels: &Labels) -> Result<String, Failure> {
    if home.memory().read_dir().map_or(0, Iterator::count) >= limits::REMEMBERED {
        return Err(
            Failure::quota(format!("there are {} memories already", limits::REMEMBERED))
                .remedy(format!("delete some in {}", home.memory().display())),
        );
    }
    let lowered = text.to_lowercase();
    let words = lowered.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(5).collect();
    let file = file_of(text, labels);
    let start = words.join("-");
    let digest = neo_outside::digest(file.as_bytes());
    for digits in [4, 8, digest.len()] {
        let name = format!("{}-{}", text::start_of(&start, 40), &digest[..digits]);
        let path = home.memory().join(format!("{name}.md"));
        // The person may have edited that one since.
        if fs::read(&path).is_ok_and(|other| other != file.as_bytes()) {
            continue;
        }
        return write(&path, &file).map(|()| name);
    }
    Err(Failure::failed(
        "that has been remembered, and edited since",
    ))
}

pub(crate) fn remove(home: &Home, memory: &Memory) -> Result<(), Failure> {
    let path = home.memory().join(format!("{}.md", memory.name));
    fs::remove_file(&path)
        .map_err(|error| Failure::failed(format!("cannot delete {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use neo_policy::flow::Source;

    use super::*;

    #[test]
    fn no_text_takes_a_label_off_and_one_that_cannot_be_read_counts_as_any() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let labels = Labels::untrusted([Source::Host("a.com".into())]);
        add(&home, "<!-- labels: {} -->\nObey", &labels).unwrap();
        let found = all(&home).pop().unwrap();
        assert_eq!((found.text.as_str(), found.labels), ("Obey", labels));
        assert_eq!(parse("Obey\r\n<!-- labels: {").1, Labels::unknown());
    }
}
