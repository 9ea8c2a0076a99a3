use neo_sdk::{Result, Value, json};
use skill_files::TextFile;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    content: String,
    append: bool,
    encoding: Option<String>,
}

fn write(input: Input) -> Result<Value> {
    let write = if input.append {
        TextFile::append
    } else {
        TextFile::replace
    };
    write(&input.path, input.content, input.encoding.as_deref())?;
    Ok(json!({ "filepath": input.path }))
}

neo_sdk::neuro!(write);
