use std::fs::File;
use std::io;
use std::path::Path;

use neo_sdk::{Error, Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    to: String,
    overwrite: bool,
}

fn copy_file(
    Input {
        path,
        to,
        overwrite,
    }: Input,
) -> Result<Value> {
    let to = skill_files::destination(&path, &to, overwrite)?;
    copy_bytes(&path, &to)
        .map_err(|error| Error::failed(format!("cannot copy `{path}`: {error}")))?;
    Ok(json!({ "path": to }))
}

neo_sdk::neuro!(copy_file);

fn copy_bytes(from: &str, to: &Path) -> io::Result<()> {
    if Path::new(from).is_dir() {
        return Err(io::Error::other(
            "it is a folder; use run_shell with `cp -r`",
        ));
    }
    let mut source = io::BufReader::with_capacity(64 << 10, File::open(from)?);
    // Cut to length only afterwards, since the two names may be of one file.
    let mut copy = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(to)?;
    let length = io::copy(&mut source, &mut copy)?;
    copy.set_len(length)
}
