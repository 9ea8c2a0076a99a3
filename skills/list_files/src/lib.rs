use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use neo_sdk::{Error, Result, Value, json};

const MAX_FILES: usize = 10_000;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    glob: String,
}

fn list(Input { path, glob }: Input) -> Result<Value> {
    let wanted = globset::GlobBuilder::new(&glob)
        .literal_separator(true)
        .build()
        .map_err(|error| Error::invalid_input(error.to_string()))?
        .compile_matcher();
    let deepest = if glob.contains("**") { usize::MAX } else { glob.matches('/').count() };

    let mut files = Vec::new();
    // Breadth first, so that a cut listing still has the top of the tree.
    let mut folders = VecDeque::from([PathBuf::new()]);
    while let Some(folder) = folders.pop_front()
        && files.len() <= MAX_FILES
    {
        let listed = Path::new(&path).join(&folder);
        let entries = std::fs::read_dir(&listed)
            .map_err(|error| Error::failed(format!("cannot list `{}`: {error}", listed.display())))?;
        for entry in entries {
            let entry = entry?;
            let relative = folder.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                if entry.file_name() != ".git" && relative.components().count() <= deepest {
                    folders.push_back(relative);
                }
            } else if wanted.is_match(&relative) && (entry.file_type()?.is_file() || entry.path().is_file()) {
                let file = entry.path();
                files.push(file.strip_prefix(".").unwrap_or(&file).display().to_string());
            }
        }
    }
    let truncated = files.len() > MAX_FILES;
    files.truncate(MAX_FILES);
    files.sort();
    Ok(json!({ "files": files, "truncated": truncated }))
}

neo_sdk::neuro!(list);
