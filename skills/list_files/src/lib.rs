use neo_sdk::{Result, Value, json};
use skill_files::Walk;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    glob: String,
}

fn list(input: Input) -> Result<Value> {
    let found = Walk {
        folder: &input.path,
        glob: &input.glob,
        respects_gitignore: false,
        limit: 10_000,
    }
    .run()?;
    Ok(json!({ "files": found.files, "truncated": found.truncated }))
}

neo_sdk::neuro!(list);
