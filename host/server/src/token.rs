//! The bearer token: the one given, or else one kept in the home for this user alone.

use std::io::{self, Write};
use std::path::Path;

use neo_protocol::{Failure, random_hex};

pub(crate) fn resolve(given: Option<String>, file: &Path) -> Result<String, Failure> {
    let (token, source) = match given {
        Some(token) => (token, "NEO_TOKEN".to_owned()),
        None => {
            let cannot_keep = |error| {
                Failure::failed(format!(
                    "cannot keep a token in {}: {error}; set NEO_TOKEN",
                    file.display()
                ))
            };
            (
                stored(file, &random_hex::<32>()?).map_err(cannot_keep)?,
                file.display().to_string(),
            )
        }
    };
    // A WebSocket sends it as a subprotocol, which allows few characters.
    if token.is_empty()
        || !token
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._~+".contains(c))
    {
        return Err(Failure::invalid_input(format!(
            "the token in {source} must be letters, digits and `-._~+` only, and not empty"
        )));
    }
    Ok(token)
}

fn stored(file: &Path, fresh: &str) -> io::Result<String> {
    if !file.exists() {
        // A temporary file has mode 0600 from the start.
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        writeln!(draft, "{fresh}")?;
        // Another process may have been quicker, and then its token stands.
        let _ = draft.persist_noclobber(file);
    }
    Ok(std::fs::read_to_string(file)?.trim().to_owned())
}
