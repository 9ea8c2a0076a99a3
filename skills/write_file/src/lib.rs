use std::path::Path;

use neo_sdk::{Error, Result, Value, json};
use skill_files::TextFile;

#[derive(serde::Deserialize)]
struct Input {
    filename: String,
    content: String,
}

fn write(Input { filename, content }: Input) -> Result<Value> {
    let folder = Path::new(&filename).parent().unwrap_or(Path::new(""));
    std::fs::create_dir_all(folder)
        .and_then(|()| TextFile::replace(&filename, content))
        .map_err(|error| Error::failed(format!("cannot write `{filename}`: {error}")))?;
    Ok(json!({ "filepath": filename }))
}

neo_sdk::neuro!(write);
