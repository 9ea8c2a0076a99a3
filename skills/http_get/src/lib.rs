mod readable;

use encoding_rs::{Encoding, UTF_8};
use neo_sdk::http::{self, Response};
use neo_sdk::{Error, Result, Value, json};
use url::Url;

const MAX_REDIRECTS: usize = 10;
/// Half of Neo's limit on an output, which leaves room for JSON's escapes.
const MAX_BYTES: usize = 4 << 20;

#[derive(serde::Deserialize)]
struct Input {
    url: String,
    readable: bool,
}

fn get(input: Input) -> Result<Value> {
    let mut url = Url::parse(&input.url)?;
    for _ in 0..=MAX_REDIRECTS {
        let response = http::get(url.as_str())?;
        let Some(location) = response
            .header("location")
            .filter(|_| (300..400).contains(&response.status))
        else {
            return output(&url, &response, input.readable);
        };
        let next = url.join(location)?;
        // The grant covers only the host of the `url` input, so the caller must name the new one.
        if next.origin() != url.origin() {
            return Err(Error::failed(format!(
                "{url} redirects to another site; call http_get on {next}"
            )));
        }
        url = next;
    }
    Err(Error::failed(format!(
        "{} redirects more than {MAX_REDIRECTS} times",
        input.url
    )))
}

neo_sdk::neuro!(get);

fn output(url: &Url, response: &Response, readable: bool) -> Result<Value> {
    if response.body.len() > MAX_BYTES {
        return Err(Error::failed(format!(
            "{url} has {} bytes, and the limit is 4 MiB",
            response.body.len()
        )));
    }
    let content_type = response.header("content-type").unwrap_or_default();
    let charset = content_type.split(';').find_map(|part| {
        let (name, label) = part.split_once('=')?;
        let label = label.trim().trim_matches('"');
        name.trim()
            .eq_ignore_ascii_case("charset")
            .then(|| Encoding::for_label(label.as_bytes()))?
    });
    let (body, ..) = charset.unwrap_or(UTF_8).decode(&response.body);
    let is_a_page = content_type.to_lowercase().contains("html")
        || content_type.is_empty() && body.trim_start().starts_with('<');
    let body = if readable && is_a_page {
        readable::text(&body, url).into()
    } else {
        body
    };
    Ok(
        json!({ "status": response.status, "body": body, "content_type": content_type, "url": url.as_str() }),
    )
}
