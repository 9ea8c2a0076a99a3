//! Reads a wheel into memory.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use bytes::Bytes;
use neo_protocol::{limits, text};

const NATIVE: [&str; 3] = [".so", ".pyd", ".dylib"];

/// Its files where they would be installed, taken out of `room`. A path in it is only ever a key.
pub(super) fn unpack(wheel: &[u8], room: &mut usize) -> io::Result<BTreeMap<String, Bytes>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(wheel))?;
    let mut files = BTreeMap::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let path = path
            .split_once(".data/purelib/")
            .map_or(path.as_str(), |(_, inside)| inside)
            .to_owned();
        if path.is_empty() || path.ends_with('/') || NATIVE.iter().any(|end| path.ends_with(end)) {
            continue;
        }
        let mut content = Vec::new();
        entry.take(*room as u64 + 1).read_to_end(&mut content)?;
        let too_large = || {
            io::Error::other(format!(
                "the packages are over the limit of {}",
                limits::size(limits::PYTHON_PACKAGE_BYTES)
            ))
        };
        *room = room
            .checked_sub(content.len() + path.len())
            .ok_or_else(too_large)?;
        files.insert(path, content.into());
    }
    Ok(files)
}

/// What its metadata says that it needs.
pub(super) fn requirements(files: &BTreeMap<String, Bytes>) -> Vec<String> {
    let is_its_metadata = |path: &str| {
        path.split_once(".dist-info/")
            .is_some_and(|(name, rest)| rest == "METADATA" && !name.contains('/'))
    };
    let metadata = files.iter().find(|(path, _)| is_its_metadata(path));
    let metadata = metadata
        .map(|(_, content)| text::read_loosely(content))
        .unwrap_or_default();
    let headers = metadata.lines().take_while(|line| !line.is_empty());
    headers
        .filter_map(|line| line.strip_prefix("Requires-Dist:"))
        .map(|line| line.trim().to_owned())
        .collect()
}
