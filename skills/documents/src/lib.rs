//! Reads documents and pictures for the bundled neuros. It is a library, and not a neuro.

mod office;
mod pdf;
mod sheets;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use neo_sdk::{Error, Result, Value, json};
use skill_files::Kind;

pub const DOCUMENT_BYTES: u64 = 64 << 20;
/// The most that fits in an output.
const PICTURE_BYTES: usize = 5 << 20;

/// One page, slide or sheet.
struct Part {
    /// Its number, or a sheet's name.
    name: String,
    text: String,
}

pub struct Document {
    pub text: String,
    /// How many the whole document has.
    pub pages: usize,
}

/// The value of an `images` output.
pub fn images(media_type: &str, bytes: &[u8]) -> Result<Value> {
    if bytes.len() > PICTURE_BYTES {
        return Err(Error::failed(format!(
            "it has {} bytes, and the limit for a picture is 5 MiB; make a smaller copy",
            bytes.len()
        )));
    }
    Ok(json!([{ "media_type": media_type, "data": BASE64_STANDARD.encode(bytes) }]))
}

impl Document {
    /// `page` is a number, a range such as `2-5`, or a sheet's name.
    pub fn read(bytes: &[u8], page: Option<&str>) -> Result<Self> {
        let is_wanted =
            |number: usize, name: &str| page.is_none_or(|page| names(page, number, name));
        let (word, all) = match Kind::of(bytes) {
            Some(Kind::Pdf) => ("page", pdf::pages(bytes, |number| is_wanted(number, ""))?),
            _ => match office::read(bytes)? {
                Some(found) => found,
                None => ("sheet", sheets::read(bytes, is_wanted)?),
            },
        };
        let wanted: Vec<&Part> = (1..)
            .zip(&all)
            .filter(|(number, part)| is_wanted(*number, &part.name))
            .map(|(_, part)| part)
            .collect();
        let text = match wanted[..] {
            [] if page.is_some() => {
                let known: Vec<&str> = all.iter().take(30).map(|part| &*part.name).collect();
                return Err(Error::invalid_input(format!(
                    "it has no such {word}; it has {}: {}",
                    all.len(),
                    known.join(", ")
                )));
            }
            [only] => format!("{}\n", only.text.trim_matches('\n')),
            _ => wanted
                .iter()
                .map(|part| format!("[{word} {}]\n{}\n", part.name, part.text.trim_matches('\n')))
                .collect(),
        };
        Ok(Self {
            text,
            pages: all.len(),
        })
    }
}

fn names(page: &str, number: usize, name: &str) -> bool {
    let (first, last) = page.split_once('-').unwrap_or((page, page));
    let range = first.trim().parse().ok().zip(last.trim().parse().ok());
    name.eq_ignore_ascii_case(page)
        || range.is_some_and(|(first, last)| (first..=last).contains(&number))
}
