use neo_sdk::{Result, Value, json};
use skill_files::TextFile;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
}

fn read(input: Input) -> Result<Value> {
    Ok(json!({ "content": TextFile::read(&input.path)?.text }))
}

neo_sdk::neuro!(read);
