use neo_sdk::{Error, Result, Value, json, model};
use skill_files::{Found, TextFile, Walk};

const MAX_MATCHES: usize = 1_000;
const MAX_FILES: usize = 100_000;
/// A minified file is one long line.
const LINE_CHARS: usize = 500;

#[derive(serde::Deserialize)]
struct Input {
    pattern: String,
    path: String,
    glob: String,
    ignore_case: bool,
}

fn search(
    Input {
        pattern,
        path,
        glob,
        ignore_case,
    }: Input,
) -> Result<Value> {
    let pattern = regex::RegexBuilder::new(&pattern)
        .case_insensitive(ignore_case)
        .multi_line(true)
        .crlf(true)
        .build();
    let pattern = pattern.map_err(|error| Error::invalid_input(error.to_string()))?;
    let glob = if glob.contains('/') || glob == "**" {
        glob
    } else {
        format!("**/{glob}")
    };
    let found = match std::path::Path::new(&path).is_file() {
        true => Found {
            files: vec![path],
            truncated: false,
        },
        false => Walk {
            folder: &path,
            glob: &glob,
            respects_gitignore: true,
            limit: MAX_FILES,
        }
        .run()?,
    };

    let (mut matches, mut skipped) = (Vec::new(), 0);
    for path in &found.files {
        match TextFile::read(path).map(|file| file.text) {
            Ok(text) if text.contains('\0') => skipped += 1,
            Ok(text) if pattern.is_match(&text) => {
                let lines = text
                    .lines()
                    .zip(1..)
                    .filter(|(line, _)| pattern.is_match(line))
                    .take(MAX_MATCHES + 1);
                matches.extend(lines.map(|(line, number)| json!({ "path": path, "line": number, "text": model::excerpt(&line.into(), LINE_CHARS) })));
            }
            Ok(_) => {}
            Err(_) => skipped += 1,
        }
        if matches.len() > MAX_MATCHES {
            break;
        }
    }
    let truncated = found.truncated || matches.len() > MAX_MATCHES;
    matches.truncate(MAX_MATCHES);
    Ok(json!({ "matches": matches, "truncated": truncated, "skipped": skipped }))
}

neo_sdk::neuro!(search);
