use neo_sdk::{Error, Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    to: String,
    overwrite: bool,
}

fn move_file(
    Input {
        path,
        to,
        overwrite,
    }: Input,
) -> Result<Value> {
    let to = skill_files::destination(&path, &to, overwrite)?;
    std::fs::rename(&path, &to)
        .map_err(|error| Error::failed(format!("cannot move `{path}`: {error}")))?;
    Ok(json!({ "path": to }))
}

neo_sdk::neuro!(move_file);
