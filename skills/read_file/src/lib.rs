use neo_sdk::{Result, Value, json};
use skill_files::TextFile;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    line: u64,
    lines: Option<u64>,
}

fn read(input: Input) -> Result<Value> {
    let (text, count) = (TextFile::read(&input.path)?.text, |number: u64| {
        usize::try_from(number).unwrap_or(usize::MAX)
    });
    let lines = text
        .split_inclusive('\n')
        .skip(count(input.line.saturating_sub(1)))
        .take(input.lines.map_or(usize::MAX, count));
    Ok(json!({ "content": lines.collect::<String>() }))
}

neo_sdk::neuro!(read);
