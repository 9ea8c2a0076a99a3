//! From the bytes of a response to its text.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use html5gum::{Token, Tokenizer};
use neo_sdk::http::Response;
use neo_sdk::{Error, Result};

/// As for a response that is not compressed.
const MAX_BYTES: u64 = 64 << 20;
/// How far into a page its charset is looked for.
const HEAD_BYTES: usize = 16 << 10;

/// Neo asks for no compression, but some servers have only a compressed copy.
pub fn decompress(response: &mut Response) -> Result<()> {
    let coding = response
        .header("content-encoding")
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let stream: Box<dyn Read> = match coding.as_str() {
        _ if response.body.is_empty() => return Ok(()),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&response.body[..])),
        "deflate" => Box::new(ZlibDecoder::new(&response.body[..])),
        "br" | "zstd" | "compress" => {
            return Err(Error::failed(format!(
                "the server compressed its answer with {coding}, unasked; Neo reads gzip and deflate"
            )));
        }
        _ => return Ok(()),
    };
    let mut body = Vec::new();
    stream
        .take(MAX_BYTES + 1)
        .read_to_end(&mut body)
        .map_err(|error| Error::failed(format!("the answer is not sound {coding}: {error}")))?;
    if body.len() as u64 > MAX_BYTES {
        return Err(Error::failed(
            "the answer unpacks to more than 64 MiB, which is the limit",
        ));
    }
    response.body = body;
    Ok(())
}

/// In the charset that its header declares, or else the page itself, or else UTF-8.
pub fn text(body: &[u8], content_type: &str) -> Result<String> {
    let is_markup = content_type.is_empty() || content_type.to_lowercase().contains("ml");
    let declared = charset_in(content_type)
        .or_else(|| declared_in(&body[..body.len().min(HEAD_BYTES)]).filter(|_| is_markup));
    let (text, ..) = declared.unwrap_or(UTF_8).decode(body);
    if text.contains('\0') && !content_type.starts_with("text/") {
        return Err(Error::failed(format!(
            "its {} bytes of `{content_type}` are not text",
            body.len()
        )));
    }
    Ok(text.into_owned())
}

fn charset_in(content_type: &str) -> Option<&'static Encoding> {
    value_of("charset", content_type.split(';'))
}

fn value_of<'a>(key: &str, mut pairs: impl Iterator<Item = &'a str>) -> Option<&'static Encoding> {
    pairs.find_map(|pair| {
        let (_, label) = pair
            .split_once('=')
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
        Encoding::for_label_no_replacement(label.trim().trim_matches(['"', '\'', '?']).as_bytes())
    })
}

/// By a `<meta>`, or by the declaration that starts an XML file.
fn declared_in(head: &[u8]) -> Option<&'static Encoding> {
    let declared = Tokenizer::new(head)
        .flatten()
        .find_map(|token| match token {
            Token::StartTag(tag) if &tag.name[..] == b"meta" => {
                let attribute = |name: &[u8]| {
                    tag.attributes
                        .get(name)
                        .map(|value| String::from_utf8_lossy(value))
                };
                attribute(b"charset")
                    .and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()))
                    .or_else(|| charset_in(&attribute(b"content")?))
            }
            Token::Comment(text) if text.starts_with(b"?xml") => value_of(
                "encoding",
                String::from_utf8_lossy(&text).split_whitespace(),
            ),
            _ => None,
        });
    // What could be read as ASCII is not UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}
