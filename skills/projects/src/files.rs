//! Writes, reads and lists a project's files.

use std::path::Path;

use neo_sdk::{Error, Result, Value, json};
use similar::{ChangeTag, TextDiff};
use skill_files::{Query, TextFile, Walk};
use skill_shared::markdown;

const LISTED: usize = 1_000;
/// A reply holds no more of a file than this. Its `content` is whole.
const SHOWN_BYTES: usize = 100_000;

#[derive(serde::Deserialize)]
pub struct Write {
    #[serde(rename = "path")]
    filepath: String,
    content: String,
}

#[derive(serde::Deserialize)]
pub struct Read {
    #[serde(rename = "path")]
    filepath: String,
}

#[derive(serde::Deserialize)]
pub struct List {
    glob: String,
}

pub fn write(Write { filepath, content }: Write) -> Result<Value> {
    store(&filepath, &content)?;
    let reply = format!("📝 Wrote `{filepath}` ({} lines).", content.lines().count());
    Ok(json!({ "reply": reply, "file_path": filepath }))
}

pub fn read(Read { filepath }: Read) -> Result<Value> {
    let content = TextFile::read(&filepath, None)?.text;
    let (shown, rest) = content.split_at(content.floor_char_boundary(SHOWN_BYTES));
    let cut = if rest.is_empty() {
        String::new()
    } else {
        format!("\n\n{} more bytes are not shown.", rest.len())
    };
    Ok(
        json!({ "reply": markdown::file(&filepath, shown) + &cut, "file_path": filepath, "content": content }),
    )
}

pub fn list(List { glob }: List) -> Result<Value> {
    let mut walk = Walk::new(&Query {
        path: ".",
        glob: &glob,
        ignored: false,
    })?;
    let mut files: Vec<String> = walk.by_ref().take(LISTED).collect();
    files.sort();
    let lines: String = files
        .iter()
        .map(|path| format!("\n- {}", as_text(path)))
        .collect();
    let reply = match (files.is_empty(), walk.next().is_some()) {
        (true, _) if glob == "**/*" => "📂 Project is empty.".to_owned(),
        (true, _) => format!("No file matches `{glob}`."),
        (false, false) => format!("Files:{lines}"),
        (false, true) => {
            format!("Files:{lines}\n\nThere are more than these {LISTED}; give a narrower `glob`.")
        }
    };
    Ok(json!({ "reply": reply, "files": files }))
}

/// Bare, as the original had it, unless Markdown would make something of it, as of `__init__.py`.
fn as_text(path: &str) -> String {
    let is_bare = !path.contains(['*', '[', '<', '~', '&', '#', '\\'])
        && !path.starts_with('_')
        && !path.contains("/_");
    if is_bare {
        path.to_owned()
    } else {
        format!("`{path}`")
    }
}

/// A text file that is there already keeps its encoding and its line ends.
pub fn store(path: &str, content: &str) -> Result<()> {
    if Path::new(path).is_file() {
        let mut file = TextFile::read(path, None).map_err(|error| {
            Error::failed(format!(
                "nothing was written, since its encoding would be lost: {error}"
            ))
        })?;
        file.text = with_line_ends_of(&file.text, content);
        return file.write(path);
    }
    std::fs::create_dir_all(Path::new(path).parent().unwrap_or(Path::new("")))
        .and_then(|()| std::fs::write(path, content))
        .map_err(|error| Error::failed(format!("cannot write `{path}`: {error}")))
}

/// A line that stays keeps its own end, and a new one gets the end that most have.
fn with_line_ends_of(old: &str, new: &str) -> String {
    let (all, with_return) = (old.matches('\n').count(), old.matches("\r\n").count());
    let end = if with_return * 2 > all { "\r\n" } else { "\n" };
    let [old_plain, new_plain] = [old, new].map(|text| text.replace("\r\n", "\n"));
    if all == 0 {
        return new.to_owned();
    } else if with_return == 0 || with_return == all {
        return new_plain.replace('\n', end);
    }
    let [as_saved, before, after] =
        [old, &old_plain, &new_plain].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::from_slices(&before, &after);
    let kept = diff
        .iter_all_changes()
        .filter(|change| change.tag() != ChangeTag::Delete);
    kept.map(|change| {
        change.old_index().map_or_else(
            || change.value().replace('\n', end),
            |index| as_saved[index].to_owned(),
        )
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::with_line_ends_of;

    #[test]
    fn line_ends_follow_the_file_line_by_line() {
        assert_eq!(with_line_ends_of("a\r\nb\r\n", "a\nc\n"), "a\r\nc\r\n");
        assert_eq!(with_line_ends_of("a\n", "a\r\nb"), "a\nb");
        assert_eq!(
            with_line_ends_of("a\r\nb\nc\r\n", "a\nb\nnew\nc\n"),
            "a\r\nb\nnew\r\nc\r\n"
        );
    }
}
