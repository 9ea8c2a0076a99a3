//! Takes secrets' values out of what a server sends back.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue};
use neo_policy::Secret;
use neo_protocol::Failure;

pub(crate) struct Scrubber {
    finder: AhoCorasick,
    /// What stands in for each of the finder's patterns.
    replacements: Vec<String>,
    /// The end of the body so far, where a value may have begun.
    held: Vec<u8>,
}

impl Scrubber {
    /// `also` has further pairs of a text and its replacement.
    pub fn new(secrets: &[&Secret], also: Vec<(String, String)>) -> Result<Self, Failure> {
        let forms = secrets.iter().flat_map(|secret| {
            forms(&secret.value).map(|form| (form, Secret::placeholder(&secret.name)))
        });
        let (patterns, replacements): (Vec<_>, _) = also.into_iter().chain(forms).unzip();
        // Servers change the case of header names and of percent escapes.
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .ascii_case_insensitive(true)
            .build(patterns);
        Ok(Self {
            finder: finder.map_err(|error| Failure::failed(error.to_string()))?,
            replacements,
            held: Vec::new(),
        })
    }

    pub fn headers(&self, headers: &HeaderMap) -> Result<HeaderMap, Failure> {
        let codings = [CONTENT_ENCODING, TRANSFER_ENCODING]
            .into_iter()
            .flat_map(|name| headers.get_all(name));
        if codings.into_iter().any(|coding| {
            !["identity", "chunked"]
                .iter()
                .any(|plain| coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
        }) {
            return Err(Failure::denied(
                "a host with a secret sent a compressed answer, which Neo cannot search for that secret",
            ));
        }
        // The body's length changes with each value that is replaced.
        let kept = headers
            .iter()
            .filter(|(name, _)| *name != CONTENT_LENGTH && !self.finder.is_match(name.as_str()));
        let clean = |value: &HeaderValue| {
            HeaderValue::try_from(
                self.finder
                    .replace_all_bytes(value.as_bytes(), &self.replacements),
            )
            .ok()
        };
        Ok(kept
            .filter_map(|(name, value)| Some((name.clone(), clean(value)?)))
            .collect())
    }

    /// The part of the body that is safe to pass on, given its next chunk, or `None` at its end. It holds
    /// back the same number of bytes whatever they are, so what is held tells nothing of a value.
    pub fn body(&mut self, chunk: Option<&[u8]>) -> Vec<u8> {
        self.held.extend_from_slice(chunk.unwrap_or_default());
        let undecided = if chunk.is_some() {
            self.finder.max_pattern_len() - 1
        } else {
            0
        };
        let decided = self.held.len().saturating_sub(undecided);
        let mut clean = Vec::new();
        let mut copied = 0;
        for found in self
            .finder
            .find_iter(&self.held)
            .take_while(|found| found.start() < decided)
        {
            clean.extend_from_slice(&self.held[copied..found.start()]);
            clean.extend_from_slice(self.replacements[found.pattern().as_usize()].as_bytes());
            copied = found.end();
        }
        clean.extend(self.held.drain(..decided.max(copied)).skip(copied));
        clean
    }
}

/// The ways that a server commonly writes a value back.
fn forms(value: &str) -> impl Iterator<Item = String> {
    let json = serde_json::Value::from(value).to_string();
    let json = json[1..json.len() - 1].to_owned();
    let html = value
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;");
    let percent = percent_encoded(value);
    let plain = [
        json.replace('/', "\\/"),
        json,
        html,
        percent.replace("%20", "+"),
        percent.replace("%2F", "/"),
        percent,
    ];
    // Base64 of longer text holds the value at one of three offsets. The characters at each end also
    // depend on its neighbours, so they are left out.
    let base64 = [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
        .into_iter()
        .flat_map(move |engine| {
            (0..3usize).map(move |offset| {
                let encoded = engine.encode([&[0; 2][..offset], value.as_bytes()].concat());
                encoded[(offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3].to_owned()
            })
        });
    plain
        .into_iter()
        .chain([value.to_owned(), hex::encode(value)])
        .chain(base64)
}

pub(crate) fn percent_encoded(value: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    percent_encoding::utf8_percent_encode(value, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "s3cr3t/+ \"value\"";

    fn scrubbed(body: &str, chunk: usize) -> String {
        let secret = Secret::new("T", VALUE, &["a.test".into()], false).unwrap();
        let mut scrubber = Scrubber::new(&[&secret], Vec::new()).unwrap();
        let chunks = body.as_bytes().chunks(chunk).map(Some).chain([None]);
        String::from_utf8(chunks.flat_map(|chunk| scrubber.body(chunk)).collect()).unwrap()
    }

    #[test]
    fn a_value_is_found_wherever_the_chunks_end() {
        let body = format!(
            "{VALUE}{VALUE} s3cr3t/ é {} {} s3",
            percent_encoded(VALUE).to_lowercase(),
            serde_json::json!(VALUE)
        );
        let expected = "@@ s3cr3t/ é @ \"@\" s3".replace('@', &Secret::placeholder("T"));
        for chunk in 1..=body.len() {
            assert_eq!(scrubbed(&body, chunk), expected, "{chunk}");
        }
    }

    #[test]
    fn a_value_is_found_at_each_offset_in_base64() {
        for before in ["", "a", "ab", "Bearer "] {
            let body = STANDARD_NO_PAD.encode(format!("{before}{VALUE}!"));
            assert!(scrubbed(&body, 7).contains("placeholder"), "{before}");
        }
    }
}
