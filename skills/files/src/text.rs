//! Text files, which are written back as they were encoded.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use neo_sdk::{Error, Result};

use crate::Kind;

/// An edit holds a few copies of the text.
const MAX_BYTES: u64 = 32 << 20;
/// How much of a file shows its encoding and its line ends.
const SAMPLE_BYTES: u64 = 1 << 20;

pub struct TextFile {
    pub text: String,
    encoding: &'static Encoding,
    /// It starts with a byte order mark.
    is_marked: bool,
}

/// The encoding that an `encoding` input names.
pub fn encoding_named(label: Option<&str>) -> Result<&'static Encoding> {
    let Some(label) = label else { return Ok(UTF_8) };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::invalid_input(format!(
            "`{label}` is no encoding; use a name such as utf-8, windows-1252, shift_jis or gbk"
        ))
    })
}

pub fn not_text(path: &str, encoding: &'static Encoding) -> Error {
    Error::invalid_input(format!(
        "`{path}` is not {} text; if it is text, name its `encoding`, such as windows-1252 for a CSV from Excel",
        encoding.name()
    ))
}

impl TextFile {
    pub fn read(path: &str, encoding: Option<&str>) -> Result<Self> {
        let cannot_read = |cause: String| Error::failed(format!("cannot read `{path}`: {cause}"));
        let metadata = std::fs::metadata(path).map_err(|error| cannot_read(error.to_string()))?;
        if metadata.is_dir() {
            return Err(cannot_read("it is a folder; use list_files".into()));
        }
        if metadata.len() > MAX_BYTES {
            return Err(cannot_read(format!(
                "it has {} bytes, and the limit is 32 MiB",
                metadata.len()
            )));
        }
        let bytes = std::fs::read(path).map_err(|error| cannot_read(error.to_string()))?;
        match Self::decode(&bytes, encoding_named(encoding)?) {
            (file, true) => Ok(file),
            (file, false) => Err(not_text(path, file.encoding)),
        }
    }

    pub fn write(&self, path: &str) -> Result<()> {
        std::fs::write(path, self.encode()?).map_err(|error| cannot_write(path, error))
    }

    /// Creates or replaces a file. One that held text keeps its encoding, unless one is named, and its Windows line ends
    /// unless `content` has some of its own.
    pub fn replace(path: &str, content: String, encoding: Option<&str>) -> Result<()> {
        let named = encoding_named(encoding)?;
        let (mut file, sample) = open(path)?;
        let mut new = Self::decode(&sample, named).0.with_text(content);
        if encoding.is_some() && new.encoding != named || sample.is_empty() {
            (new.encoding, new.is_marked) = (named, [UTF_16LE, UTF_16BE].contains(&named));
        }
        let bytes = new.encode()?;
        file.rewind()
            .and_then(|()| file.set_len(0))
            .and_then(|()| file.write_all(&bytes))
            .map_err(|error| cannot_write(path, error))
    }

    /// Adds to the end of a file, in its encoding and with its line ends.
    pub fn append(path: &str, content: String, encoding: Option<&str>) -> Result<()> {
        let (mut file, sample) = open(path)?;
        if sample.is_empty() {
            return Self::replace(path, content, encoding);
        }
        let (old, is_sound) = Self::decode(&sample, encoding_named(encoding)?);
        // A sample may end inside a character.
        let is_sound = is_sound
            || sample.len() as u64 == SAMPLE_BYTES
                && !old.text.trim_end_matches('\u{fffd}').contains('\u{fffd}');
        if !is_sound && !content.is_ascii() {
            return Err(not_text(path, old.encoding));
        }
        let bytes = Self {
            is_marked: false,
            ..old.with_text(content)
        }
        .encode()?;
        file.seek(SeekFrom::End(0))
            .and_then(|_| file.write_all(&bytes))
            .map_err(|error| cannot_write(path, error))
    }

    /// Whether most of its lines end as on Windows.
    pub fn has_crlf(&self) -> bool {
        self.text.matches("\r\n").count() * 2 > self.text.matches('\n').count()
    }

    fn with_text(self, mut text: String) -> Self {
        if self.has_crlf() && !text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if self.is_marked && text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Self { text, ..self }
    }

    /// Also whether all of the bytes were of that encoding. A byte order mark overrides it.
    fn decode(bytes: &[u8], encoding: &'static Encoding) -> (Self, bool) {
        let (text, encoding, is_malformed) = encoding.decode(bytes);
        let is_marked = Encoding::for_bom(bytes).is_some();
        (
            Self {
                text: text.into_owned(),
                encoding,
                is_marked,
            },
            !is_malformed,
        )
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let text = [if self.is_marked { "\u{feff}" } else { "" }, &self.text].concat();
        // The library decodes UTF-16, but does not encode it.
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        } else if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, _, has_strays) = self.encoding.encode(&text);
        let is_stray = |c: &char| self.encoding.encode(c.encode_utf8(&mut [0; 4])).2;
        match has_strays.then(|| text.chars().find(is_stray)).flatten() {
            Some(stray) => Err(Error::invalid_input(format!(
                "{} has no `{stray}`; leave that out, or write the whole file as utf-8",
                self.encoding.name()
            ))),
            None => Ok(bytes.into_owned()),
        }
    }
}

/// Also gives the start of what it holds.
fn open(path: &str) -> Result<(File, Vec<u8>)> {
    let mut sample = Vec::new();
    let file = crate::make_parent(path.as_ref())
        .and_then(|()| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)
        })
        .and_then(|file| {
            (&file)
                .take(SAMPLE_BYTES)
                .read_to_end(&mut sample)
                .map(|_| file)
        })
        .map_err(|error| cannot_write(path, error))?;
    // `read_file` gives such a file as text, which is not how it is stored.
    if Kind::of(&sample).is_some() {
        return Err(Error::invalid_input(format!(
            "`{path}` is a document or a picture, which text would destroy; write to another name"
        )));
    }
    Ok((file, sample))
}

fn cannot_write(path: &str, error: std::io::Error) -> Error {
    Error::failed(format!("cannot write `{path}`: {error}"))
}

#[cfg(test)]
mod tests {
    use encoding_rs::{UTF_8, WINDOWS_1252};

    use super::TextFile;

    #[test]
    fn a_file_is_encoded_again_as_it_was() {
        for (bytes, named) in [
            (&b"\xC3\xA4\r\n"[..], UTF_8),
            (b"\xEF\xBB\xBF\xC3\xA4\r\n", WINDOWS_1252),
            (b"\xFF\xFE\xE4\0\r\0\n\0", UTF_8),
            (b"\xFE\xFF\0\xE4\0\r\0\n", UTF_8),
            (b"\xE4\r\n", WINDOWS_1252),
        ] {
            let (file, is_sound) = TextFile::decode(bytes, named);
            assert!(is_sound);
            assert_eq!(
                (file.text.as_str(), &file.encode().unwrap()[..]),
                ("ä\r\n", bytes)
            );
        }
        assert!(!TextFile::decode(b"\x89PNG", UTF_8).1);
    }
}
