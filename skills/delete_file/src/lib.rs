use std::fs;

use neo_sdk::{Error, Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    path: String,
}

fn delete(Input { path }: Input) -> Result<Value> {
    fs::symlink_metadata(&path)
        .and_then(|found| {
            if found.is_dir() {
                fs::remove_dir(&path)
            } else {
                fs::remove_file(&path)
            }
        })
        .map_err(|error| Error::failed(format!("cannot delete `{path}`: {error}")))?;
    Ok(json!({ "reply": format!("Deleted `{path}`.") }))
}

neo_sdk::neuro!(delete);
