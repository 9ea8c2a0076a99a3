//! Text files, which are written back as they were encoded.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use neo_sdk::{Error, Result};

/// Half of Neo's limit on an output, which leaves room for JSON's escapes.
const MAX_BYTES: u64 = 4 << 20;

pub struct TextFile {
    pub text: String,
    /// What its byte order mark named, if it had one.
    mark: Option<&'static Encoding>,
}

impl TextFile {
    pub fn read(path: &str) -> Result<Self> {
        let cannot_read = |cause: String| Error::failed(format!("cannot read `{path}`: {cause}"));
        let metadata = std::fs::metadata(path).map_err(|error| cannot_read(error.to_string()))?;
        if metadata.is_dir() {
            return Err(cannot_read("it is a folder; use list_files".into()));
        }
        if metadata.len() > MAX_BYTES {
            return Err(cannot_read(format!(
                "it has {} bytes, and the limit is 4 MiB",
                metadata.len()
            )));
        }
        let bytes = std::fs::read(path).map_err(|error| cannot_read(error.to_string()))?;
        Self::decode(&bytes).ok_or_else(|| cannot_read("it is not UTF-8 or UTF-16 text".into()))
    }

    pub fn write(&self, path: &str) -> Result<()> {
        std::fs::write(path, self.encode())
            .map_err(|error| Error::failed(format!("cannot write `{path}`: {error}")))
    }

    /// Creates or replaces a file. One that held text keeps its encoding, and its Windows line ends unless
    /// `content` has some of its own.
    pub fn replace(path: &str, content: String) -> io::Result<()> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let mut start = Vec::new();
        (&file).take(MAX_BYTES).read_to_end(&mut start)?;
        let bytes = match Self::decode(&start) {
            Some(old) => old.with_text(content).encode(),
            None => content.into_bytes(),
        };
        file.rewind()?;
        file.set_len(0)?;
        file.write_all(&bytes)
    }

    /// Whether most of its lines end as on Windows.
    pub fn has_crlf(&self) -> bool {
        self.text.matches("\r\n").count() * 2 > self.text.matches('\n').count()
    }

    fn with_text(self, mut text: String) -> Self {
        if self.has_crlf() && !text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if self.mark.is_some() && text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Self { text, ..self }
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        let mark = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        (!is_malformed).then(|| Self {
            text: text.into_owned(),
            mark,
        })
    }

    fn encode(&self) -> Vec<u8> {
        let marked = || format!("\u{feff}{}", self.text);
        // The library decodes UTF-16, but does not encode it.
        match self.mark {
            None => self.text.clone().into_bytes(),
            Some(mark) if mark == UTF_16LE => {
                marked().encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(mark) if mark == UTF_16BE => {
                marked().encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Some(_) => marked().into_bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TextFile;

    #[test]
    fn a_byte_order_mark_picks_the_encoding_and_comes_back() {
        for bytes in [
            &b"\xC3\xA4\r\n"[..],
            b"\xEF\xBB\xBF\xC3\xA4\r\n",
            b"\xFF\xFE\xE4\0\r\0\n\0",
            b"\xFE\xFF\0\xE4\0\r\0\n",
        ] {
            let file = TextFile::decode(bytes).unwrap();
            assert_eq!((file.text.as_str(), &file.encode()[..]), ("ä\r\n", bytes));
        }
        assert!(TextFile::decode(b"\x89PNG").is_none());
    }
}
