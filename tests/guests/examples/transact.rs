//! Reads each object in `steps`, and then adds a record of all that it saw to each that ends in `!`.
//!
//! An object is a list of records: the lines of a file (`file/NAME`) or of a stored value (`key/NAME`), the files
//! in a folder (`folder/NAME`), or the stored values under a prefix (`prefix/NAME`).
use std::io::Write;
use std::time::Duration;

use guests::*;
use neo_sdk::store;

fn records(object: &str) -> Result<Vec<String>> {
    let lines = |text: String| text.split_inclusive('\n').map(str::to_owned).collect();
    match object.split_once('/').unwrap_or_default().0 {
        "file" => Ok(lines(std::fs::read_to_string(object)?)),
        "key" => Ok(lines(store::get(object)?.unwrap_or_default())),
        "folder" => std::fs::read_dir(object)?
            .map(|entry| Ok(std::fs::read_to_string(entry?.path())?))
            .collect(),
        _ => store::keys(object)?
            .iter()
            .map(|key| Ok(store::get(key)?.unwrap_or_default()))
            .collect(),
    }
}

/// In two halves, so that there is something half done to see.
fn add(object: &str, id: usize, earlier: &str, record: &str) -> Result<()> {
    let kind = object.split_once('/').unwrap_or_default().0;
    let (place, whole) = match kind {
        "file" | "key" => (object.to_owned(), format!("{earlier}{record}")),
        _ => (format!("{object}/{id}"), record.to_owned()),
    };
    let (first, second) = whole.split_at(whole.len() - record.len() / 2);
    let pause = || std::thread::sleep(Duration::from_millis(2));
    if matches!(kind, "key" | "prefix") {
        store::set(&place, first)?;
        pause();
        return store::set(&place, &whole);
    }
    let mut file = std::fs::File::create(place)?;
    file.write_all(first.as_bytes())?;
    pause();
    Ok(file.write_all(second.as_bytes())?)
}

guest!(|params| {
    let (id, steps) = (number(&params, "id"), text(&params, "steps"));
    let (mut seen, mut counts) = (json!({}), json!({}));
    for object in steps.split(' ').map(|step| step.trim_end_matches('!')) {
        let found = records(object)?;
        counts[object] = found.len().into();
        seen[object] = found.concat().into();
    }
    let record = format!("{}\n", json!({ "id": id, "saw": counts }));
    for object in steps.split(' ').filter_map(|step| step.strip_suffix('!')) {
        add(object, id, text(&seen, object), &record)?;
    }
    if !text(&params, "url").is_empty() {
        neo_sdk::http::get(text(&params, "url"))?;
    }
    if params["fail"] == true {
        return Err(Error::failed("it gave up"));
    }
    Ok(json!({ "saw": counts, "records": seen, "reply": "done" }))
});
