mod lines;

use std::fs::File;
use std::io::{Read, Seek};

use encoding_rs::{Encoding, UTF_8};
use neo_sdk::{Error, Result, Value, json};
use skill_documents::{DOCUMENT_BYTES, Document};
use skill_files::Kind;

use crate::lines::Range;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
    line: u64,
    lines: Option<u64>,
    page: Option<String>,
    encoding: Option<String>,
}

fn read(input: Input) -> Result<Value> {
    let path = &input.path;
    let cannot_read = |error: Error| Error {
        message: format!("cannot read `{path}`: {}", error.message),
        ..error
    };
    let (mut file, start) = open(path).map_err(cannot_read)?;
    let range = Range {
        first: input.line,
        count: input.lines,
    };
    if let Some(kind) = Kind::of(&start) {
        return document_or_picture(&mut file, kind, input.page.as_deref(), range)
            .map_err(cannot_read);
    }
    if input.page.as_ref().is_some_and(|page| page != "1") {
        return Err(cannot_read(Error::invalid_input(
            "it has no pages; use `line` and `lines`",
        )));
    }
    let named = skill_files::encoding_named(input.encoding.as_deref())?;
    let encoding = Encoding::for_bom(&start).map_or(named, |(marked, _)| marked);
    // UTF-8 passes through as it is, so that only the lines which are read must be sound.
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|encoding| *encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let lines = range.of(decoded).map_err(cannot_read)?;
    lines
        .output()
        .ok_or_else(|| skill_files::not_text(path, encoding))
}

neo_sdk::neuro!(read);

/// Also gives its first bytes.
fn open(path: &str) -> Result<(File, Vec<u8>)> {
    if std::fs::metadata(path)?.is_dir() {
        return Err(Error::failed("it is a folder; use list_files"));
    }
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(16).read_to_end(&mut start)?;
    file.rewind()?;
    Ok((file, start))
}

fn document_or_picture(
    file: &mut File,
    kind: Kind,
    page: Option<&str>,
    range: Range,
) -> Result<Value> {
    let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
    if size > DOCUMENT_BYTES {
        return Err(Error::failed(format!(
            "it has {size} bytes, and the limit for a document or a picture is 64 MiB"
        )));
    }
    file.read_to_end(&mut bytes)?;
    if let Kind::Picture(media_type) = kind {
        // With no `content`, a node that wanted text fails, and does not write an empty file.
        return Ok(json!({ "images": skill_documents::images(media_type, &bytes)? }));
    }
    let document = Document::read(&bytes, page)?;
    let mut output = range
        .of(document.text.as_bytes())?
        .output()
        .unwrap_or_default();
    output["pages"] = document.pages.into();
    Ok(output)
}
