//! The text of a PDF's pages.

mod simplify;

use neo_sdk::{Error, Result};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};

use crate::Part;

/// A page that is not wanted has no text.
pub(crate) fn pages(bytes: &[u8], is_wanted: impl Fn(usize) -> bool) -> Result<Vec<Part>> {
    let mut document = Document::load_mem(bytes).map_err(|error| {
        Error::failed(format!("it is a PDF that is damaged or locked: {error}"))
    })?;
    // Many are encrypted only to mark what a viewer should allow.
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Err(Error::failed(
            "it is a PDF with a password; save a copy without one",
        ));
    }
    let mut wanted = document.get_pages();
    wanted.retain(|number, _| is_wanted(*number as usize));
    simplify::keep_only_text(&mut document, &Vec::from_iter(wanted.into_values()));
    let text_of = |number| {
        let mut text = String::new();
        match output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number) {
            Err(error) => format!("{text}\n[The rest of this page cannot be read: {error}]"),
            Ok(()) if text.trim().is_empty() => "[This page has no text. It may be a scan.]".into(),
            Ok(()) => text,
        }
    };
    let part = |number: u32| Part {
        name: number.to_string(),
        text: if is_wanted(number as usize) {
            text_of(number)
        } else {
            String::new()
        },
    };
    Ok(document.get_pages().into_keys().map(part).collect())
}
