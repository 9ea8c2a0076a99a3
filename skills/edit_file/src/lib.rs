mod nearest;
mod replace;

use neo_sdk::{Error, Result, Value, json};
use skill_files::TextFile;

use crate::replace::Edit;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    old: Option<String>,
    new: Option<String>,
    all: bool,
    #[serde(default)]
    edits: Vec<Edit>,
    encoding: Option<String>,
}

fn edit(
    Input {
        path,
        old,
        new,
        all,
        edits,
        encoding,
    }: Input,
) -> Result<Value> {
    let edits = match (old, new, edits.is_empty()) {
        (Some(old), Some(new), true) => vec![Edit { old, new, all }],
        (None, None, false) => edits,
        _ => {
            return Err(Error::invalid_input(
                "give `old` and `new`, or else `edits`",
            ));
        }
    };
    let mut file = TextFile::read(&path, encoding.as_deref())?;
    let (mut line, mut replaced) = (None, 0);
    for (number, edit) in (1..).zip(&edits) {
        let which = if edits.len() > 1 {
            format!("nothing was changed, since in edit {number} ")
        } else {
            String::new()
        };
        let usual_end = if file.has_crlf() { "\r\n" } else { "\n" };
        let made = edit
            .apply(&file.text, usual_end, all)
            .map_err(|miss| Error::invalid_input(format!("{which}{}", miss.in_words(&path))))?;
        line.get_or_insert(made.line);
        (file.text, replaced) = (made.text, replaced + made.count);
    }
    file.write(&path)?;
    Ok(json!({ "filepath": path, "line": line, "replaced": replaced }))
}

neo_sdk::neuro!(edit);
