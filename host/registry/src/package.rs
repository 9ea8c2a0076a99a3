//! `neuro.wasm`: a component whose custom section `neo:neuro` holds its manifest and prompt.

use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use neo_policy::{Manifest, ManifestFormat};
use neo_protocol::limits;
use serde::{Deserialize, Serialize};

const SECTION: &[u8] = b"neo:neuro";
const COMPONENT_HEADER: [u8; 8] = *b"\0asm\x0d\0\x01\0";
/// Listing seeks past each one. Real components have a few hundred.
const MAX_SECTIONS: usize = 100_000;

/// The section's JSON. It is a released format: add only optional keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    pub format: ManifestFormat,
    pub manifest: String,
    pub prompt: Option<String>,
}

impl Sources {
    pub fn parse_manifest(&self) -> Result<Manifest, String> {
        Manifest::parse(self.format, &self.manifest)
            .map_err(|why| format!("{}: {why}", self.format.file_name()))
    }

    /// Also does the checks that are too slow for a listing.
    pub fn verified_manifest(&self) -> Result<Manifest, String> {
        let manifest = self.parse_manifest()?;
        manifest.verify().map_err(|why| format!("{}: {why}", self.format.file_name()))?;
        Ok(manifest)
    }
}

/// The component with `sources` added. They win over any that it held before.
pub fn pack(wasm: &[u8], sources: &Sources) -> Vec<u8> {
    let payload =
        [&[SECTION.len() as u8], SECTION, serde_json::json!(sources).to_string().as_bytes()].concat();
    let mut section = vec![0];
    let mut size = payload.len();
    while size >= 0x80 {
        section.push(size as u8 | 0x80);
        size >>= 7;
    }
    section.push(size as u8);
    section.extend(payload);
    [wasm.strip_suffix(section.as_slice()).unwrap_or(wasm), &section].concat()
}

/// Checks that a file is a whole component, and finds its sources, without reading its code.
/// The error reads on from the file's name.
pub(crate) fn unpack(file: impl Read + Seek, length: u64) -> Result<Option<Sources>, String> {
    let mut file = BufReader::new(file);
    let mut header = [0; 8];
    match file.read_exact(&mut header).map(|()| header) {
        _ if length > limits::COMPONENT_BYTES as u64 => {
            return Err(format!("is larger than the limit of {}", limits::size(limits::COMPONENT_BYTES)));
        }
        Ok(COMPONENT_HEADER) => {}
        Ok([0, b'a', b's', b'm', ..]) => {
            return Err("is a core module, not a component; build it for wasm32-wasip2".into());
        }
        _ if length == 0 => return Err("is empty; build it again with `neo skill build`".into()),
        _ => return Err("is not WebAssembly; build it with `neo skill build`".into()),
    }
    let section = last_section(&mut file, length - header.len() as u64)
        .map_err(|_| "is cut short or damaged; build it again with `neo skill build`")?;
    let sources = section.map(|json| serde_json::from_slice(&json)).transpose();
    sources.map_err(|error| {
        format!("has a damaged manifest inside ({error}); build it again with `neo skill build`")
    })
}

fn last_section(file: &mut BufReader<impl Read + Seek>, mut left: u64) -> io::Result<Option<Vec<u8>>> {
    let damaged = || io::Error::from(io::ErrorKind::InvalidData);
    let mut found = None;
    for _ in 0..MAX_SECTIONS {
        if left == 0 {
            return Ok(found);
        }
        let id = byte(file)?;
        let (size, size_bytes) = leb128(file)?;
        left = left.checked_sub(1 + size_bytes + size).ok_or_else(damaged)?;
        let mut section = file.by_ref().take(size);
        if id == 0 && leb128(&mut section)?.0 == SECTION.len() as u64 {
            let mut name = [0; SECTION.len()];
            section.read_exact(&mut name)?;
            if name == SECTION {
                // A manifest and a prompt, with room for JSON's escapes.
                section
                    .by_ref()
                    .take(4 * limits::TEXT_FILE_BYTES as u64)
                    .read_to_end(found.insert(Vec::new()))?;
            }
        }
        let unread = section.limit();
        file.seek_relative(unread as i64)?;
    }
    Err(damaged())
}

fn byte(file: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact(&mut byte).map(|()| byte[0])
}

/// A 32-bit number, and the bytes that it took.
fn leb128(file: &mut impl Read) -> io::Result<(u64, u64)> {
    let mut value = 0;
    for position in 0..5 {
        let byte = byte(file)?;
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Ok((value, position + 1));
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(wasm: &[u8]) -> Result<Option<Sources>, String> {
        unpack(io::Cursor::new(wasm), wasm.len() as u64)
    }

    #[test]
    fn the_last_sources_win_and_no_prefix_passes_for_them() {
        let sources = |text: &str| Sources {
            format: ManifestFormat::NeuroToml,
            manifest: text.repeat(99),
            prompt: None,
        };
        let once = pack(&COMPONENT_HEADER, &sources("old"));
        assert_eq!(read(&pack(&once, &sources("new ü"))), Ok(Some(sources("new ü"))));
        assert_eq!(pack(&once, &sources("old")), once);
        for length in 0..once.len() {
            assert_eq!(read(&once[..length]).is_ok(), length == COMPONENT_HEADER.len(), "{length}");
        }
    }
}
