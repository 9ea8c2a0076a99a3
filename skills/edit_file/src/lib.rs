use neo_sdk::{Error, Result, Value, json};
use skill_files::TextFile;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    old: String,
    new: String,
}

fn edit(
    Input {
        path,
        mut old,
        mut new,
    }: Input,
) -> Result<Value> {
    if old.is_empty() {
        return Err(Error::invalid_input(
            "`old` is empty; give the text to replace, or use write_file",
        ));
    }
    let mut file = TextFile::read(&path)?;
    let text = &file.text;
    // People and models write `\n`, whatever the file has.
    let with_crlf = |piece: &str| piece.replace("\r\n", "\n").replace('\n', "\r\n");
    if file.has_crlf() && text.contains(&with_crlf(&old)) {
        (old, new) = (with_crlf(&old), with_crlf(&new));
    }
    let line_of = |at: usize| text[..at].matches('\n').count() + 1;
    // From both ends, so that two matches which overlap are still two.
    let (Some(first), Some(last)) = (text.find(&old), text.rfind(&old)) else {
        return Err(Error::invalid_input(format!(
            "`old` is not in `{path}`; read the file, and copy the text exactly, spaces included"
        )));
    };
    if first != last {
        let (first, last) = (line_of(first), line_of(last));
        return Err(Error::invalid_input(format!(
            "`old` is in `{path}` more than once, from line {first} to line {last}; add the text around it"
        )));
    }
    let line = line_of(first);
    file.text.replace_range(first..first + old.len(), &new);
    file.write(&path)?;
    Ok(json!({ "filepath": path, "line": line }))
}

neo_sdk::neuro!(edit);
