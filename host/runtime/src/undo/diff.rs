//! Changes as a unified diff.

use std::time::Duration;

use neo_policy::Access;
use neo_protocol::{Failure, FileChange, FileState, display_name, limits, text};
use neo_workspace::UndoStore;
use similar::TextDiff;

/// Past this, the diff of one file is correct but not the shortest.
pub(crate) const DIFF_TIME: Duration = Duration::from_millis(500);

pub(crate) fn unified(store: &UndoStore, changes: &[FileChange]) -> Result<String, Failure> {
    let mut diff = String::new();
    for (shown, change) in changes.iter().enumerate() {
        if diff.len() > limits::DIFF_BYTES {
            diff += &format!("[{} more files are not shown]\n", changes.len() - shown);
            break;
        }
        diff += &one(store, change)?;
    }
    Ok(diff)
}

/// The start of the changes to files that a person works on, to show as they are made.
pub(crate) fn preview(store: &UndoStore, changes: &[FileChange]) -> String {
    const FILES: usize = 5;
    const LINES: usize = 40;
    let is_of_interest = |change: &&FileChange| {
        let is_a_file = |state: &FileState| matches!(state, FileState::File { .. });
        change.before != change.after
            && (is_a_file(&change.before) || is_a_file(&change.after))
            && !Access::is_secret(&change.path)
    };
    let changes: Vec<&FileChange> = changes.iter().filter(is_of_interest).collect();
    let mut preview = String::new();
    for diff in changes
        .iter()
        .take(FILES)
        .filter_map(|change| one(store, change).ok())
    {
        preview.extend(
            diff.lines()
                .take(LINES)
                .map(|line| format!("{}\n", text::shorten(line, 300))),
        );
        preview.extend(
            diff.lines()
                .count()
                .checked_sub(LINES + 1)
                .map(|more| format!("[{} more lines; /diff shows all]\n", more + 1)),
        );
    }
    preview.extend(
        (changes.len() > FILES)
            .then(|| format!("[{} more files; /diff shows all]\n", changes.len() - FILES)),
    );
    preview
}

fn one(
    store: &UndoStore,
    FileChange {
        path,
        before,
        after,
        ..
    }: &FileChange,
) -> Result<String, Failure> {
    let path = display_name(path);
    let path = if path.contains('\n') {
        format!("{path:?}")
    } else {
        path
    };
    let read = |state| -> Result<_, Failure> {
        let bytes = store.content(state, limits::DIFFED_FILE_BYTES)?;
        Ok(bytes
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.contains('\0')))
    };
    let summary = format!("{path}: {} → {}\n", describe(before), describe(after));
    let (Some(old), Some(new)) = (read(before)?, read(after)?) else {
        return Ok(summary);
    };
    if old == new {
        return Ok(summary);
    }
    let label = |side: &str, state: &FileState| {
        if matches!(state, FileState::File { .. }) {
            format!("{side}/{path}")
        } else {
            "/dev/null".into()
        }
    };
    Ok(TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(&old, &new)
        .unified_diff()
        .header(&label("a", before), &label("b", after))
        .to_string())
}

fn describe(state: &FileState) -> String {
    match state {
        FileState::Absent => "nothing".into(),
        FileState::File { size, mode, .. } => format!("a file of {size} bytes, mode {mode:o}"),
        FileState::Folder { mode, .. } => format!("a folder, mode {mode:o}"),
        FileState::Link { target } => {
            format!("a link to {}", text::one_line(&display_name(target)))
        }
        FileState::Other => "something that Neo cannot read".into(),
    }
}
