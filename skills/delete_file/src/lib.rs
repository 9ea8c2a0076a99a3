use std::fs;

use neo_sdk::{Error, Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    filepath: String,
}

fn delete(Input { filepath }: Input) -> Result<Value> {
    fs::symlink_metadata(&filepath)
        .and_then(|found| {
            if found.is_dir() {
                fs::remove_dir(&filepath)
            } else {
                fs::remove_file(&filepath)
            }
        })
        .map_err(|error| Error::failed(format!("cannot delete `{filepath}`: {error}")))?;
    Ok(json!({ "reply": format!("Deleted `{filepath}`.") }))
}

neo_sdk::neuro!(delete);
