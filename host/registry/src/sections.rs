//! The outline of a `.wasm` file, read without its code, and the one section that Neo adds.

use std::io::{self, BufReader, Read, Seek};

use neo_protocol::limits;
use wasmparser::{BinaryReader, ComponentExportSectionReader, ComponentImportSectionReader};

use crate::Sources;

const OWN_SECTION: &[u8] = b"neo:neuro";
const DOCS_SECTION: &[u8] = b"package-docs";
pub(crate) const SIGNATURE_SECTION: &[u8] = b"neo:signature";
pub(crate) const CUSTOM: u8 = 0;
const IMPORTS: u8 = 10;
const EXPORTS: u8 = 11;
/// A component with nothing in it, which is what carries a script.
pub(crate) const EMPTY_COMPONENT: [u8; 8] = *b"\0asm\x0d\0\x01\0";
const EMPTY_MODULE: [u8; 8] = *b"\0asm\x01\0\0\0";
/// Listing seeks past each one. Real components have a few hundred.
const MAX_SECTIONS: usize = 100_000;
/// For the sections that are read: a script and its manifest, with room for JSON's escapes.
const MAX_READ_BYTES: u64 = 4 * limits::SCRIPT_BYTES as u64;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outline {
    pub is_module: bool,
    /// It has a signature somewhere, which may not be sound.
    pub has_a_signature: bool,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub sources: Option<Sources>,
    /// WIT doc comments, as JSON after a version byte.
    pub docs: Vec<u8>,
}

/// The file with `sources` added. They win over any that it held before.
pub(crate) fn pack(wasm: &[u8], sources: &Sources) -> Vec<u8> {
    let payload = [
        &[OWN_SECTION.len() as u8],
        OWN_SECTION,
        serde_json::json!(sources).to_string().as_bytes(),
    ]
    .concat();
    let mut section = vec![CUSTOM];
    let mut size = payload.len();
    while size >= 0x80 {
        section.push(size as u8 | 0x80);
        size >>= 7;
    }
    section.push(size as u8);
    section.extend(payload);
    [
        wasm.strip_suffix(section.as_slice()).unwrap_or(wasm),
        &section,
    ]
    .concat()
}

impl Outline {
    /// Also checks that the file is whole. The error reads on from the file's name.
    pub fn read(file: impl Read + Seek, length: u64) -> Result<Self, String> {
        let mut file = BufReader::new(file);
        let mut header = [0; 8];
        let is_module = match file.read_exact(&mut header).map(|()| header) {
            _ if length > limits::COMPONENT_BYTES as u64 => {
                return Err(format!(
                    "is larger than the limit of {}",
                    limits::size(limits::COMPONENT_BYTES)
                ));
            }
            Ok(EMPTY_COMPONENT) => false,
            Ok(EMPTY_MODULE) => true,
            Ok([0, b'a', b's', b'm', ..]) => {
                return Err(
                    "is in a binary format that Neo does not know; build it for WASI 0.2".into(),
                );
            }
            _ if length == 0 => {
                return Err("is empty; build it again with `neo skill build`".into());
            }
            _ => return Err("is not WebAssembly; build it with `neo skill build`".into()),
        };
        let mut outline = Self {
            is_module,
            ..Self::default()
        };
        // A file that is being saved may have grown since its length was taken.
        let own = (length.checked_sub(header.len() as u64))
            .ok_or_else(|| io::Error::from(io::ErrorKind::UnexpectedEof))
            .and_then(|left| outline.scan(&mut file, left))
            .map_err(
                |_| "is cut short or damaged; copy it again, or build it with `neo skill build`",
            )?;
        outline.sources = own
            .map(|json| serde_json::from_slice(&json))
            .transpose()
            .map_err(|error| {
                format!(
                    "has a damaged manifest inside ({error}); build it again with `neo skill build`"
                )
            })?;
        Ok(outline)
    }

    /// Returns the last of Neo's own sections.
    fn scan(
        &mut self,
        file: &mut BufReader<impl Read + Seek>,
        mut left: u64,
    ) -> io::Result<Option<Vec<u8>>> {
        let damaged = || io::Error::from(io::ErrorKind::InvalidData);
        let mut own = None;
        let mut call_usage = MAX_READ_BYTES;
        for _ in 0..MAX_SECTIONS {
            if left == 0 {
                return Ok(own);
            }
            let id = byte(file)?;
            let (size, size_bytes) = leb128(file)?;
            left = left
                .checked_sub(1 + size_bytes + size)
                .ok_or_else(damaged)?;
            let mut section = file.by_ref().take(size);
            let mut name = Vec::new();
            if id == CUSTOM {
                let length = leb128(&mut section)?.0;
                section
                    .by_ref()
                    .take(length.min(64))
                    .read_to_end(&mut name)?;
            }
            let mut content = || {
                call_usage = call_usage.checked_sub(size).ok_or_else(damaged)?;
                let mut content = Vec::new();
                section.read_to_end(&mut content).map(|_| content)
            };
            match (id, name.as_slice()) {
                (CUSTOM, OWN_SECTION) => own = Some(content()?),
                (CUSTOM, SIGNATURE_SECTION) => self.has_a_signature = true,
                (CUSTOM, DOCS_SECTION) => self.docs = content()?,
                (IMPORTS | EXPORTS, _) if !self.is_module => {
                    self.note_names(id, &content()?).map_err(|_| damaged())?
                }
                _ => {}
            }
            let unread = section.limit();
            file.seek_relative(unread as i64)?;
        }
        Err(damaged())
    }

    fn note_names(&mut self, id: u8, section: &[u8]) -> wasmparser::Result<()> {
        let reader = BinaryReader::new(section, 0);
        if id == IMPORTS {
            for import in ComponentImportSectionReader::new(reader)? {
                self.imports.push(import?.name.name.to_owned());
            }
        } else {
            for export in ComponentExportSectionReader::new(reader)? {
                self.exports.push(export?.name.name.to_owned());
            }
        }
        Ok(())
    }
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

#[cfg(test)]
mod tests {
    use crate::ManifestFormat;

    use super::*;

    fn read(wasm: &[u8]) -> Result<Option<Sources>, String> {
        Outline::read(io::Cursor::new(wasm), wasm.len() as u64).map(|outline| outline.sources)
    }

    #[test]
    fn the_last_sources_win_and_no_prefix_passes_for_them() {
        let sources = |text: &str| Sources::new(ManifestFormat::NeuroToml, text.repeat(99));
        let once = pack(&EMPTY_COMPONENT, &sources("old"));
        assert_eq!(
            read(&pack(&once, &sources("new ü"))),
            Ok(Some(sources("new ü")))
        );
        assert_eq!(pack(&once, &sources("old")), once);
        for length in 0..once.len() {
            assert_eq!(
                read(&once[..length]).is_ok(),
                length == EMPTY_COMPONENT.len(),
                "{length}"
            );
        }
    }

    #[test]
    fn a_file_that_grew_since_its_length_was_taken_counts_as_cut_short() {
        for length in 0..8 {
            let read = Outline::read(io::Cursor::new(EMPTY_COMPONENT), length);
            assert!(read.unwrap_err().starts_with("is cut short"), "{length}");
        }
    }
}
