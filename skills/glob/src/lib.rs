use neo_sdk::{Result, Value, json};
use skill_files::Walk;

#[derive(serde::Deserialize)]
struct Input {
    pattern: String,
    path: String,
}

fn find(input: Input) -> Result<Value> {
    let found = Walk {
        folder: &input.path,
        glob: &input.pattern,
        respects_gitignore: true,
        limit: 10_000,
    }
    .run()?;
    Ok(json!({ "files": found.files, "truncated": found.truncated }))
}

neo_sdk::neuro!(find);
