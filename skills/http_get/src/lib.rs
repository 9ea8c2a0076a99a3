//! `http_get`, and `download_file`, which is the one with a `path`.

mod body;
mod readable;

use neo_sdk::http::{self, Response};
use neo_sdk::{Error, Result, Value, json};
use skill_documents::Document;
use skill_files::Kind;
use url::Url;

const MAX_REDIRECTS: usize = 10;
/// Half of Neo's limit on an output, which leaves room for JSON's escapes.
const MAX_BYTES: usize = 4 << 20;

#[derive(serde::Deserialize)]
struct Input {
    url: String,
    #[serde(default)]
    readable: bool,
    page: Option<String>,
    path: Option<String>,
}

fn get(input: Input) -> Result<Value> {
    let (url, mut response) = follow(&input.url)?;
    body::decompress(&mut response)?;
    match &input.path {
        Some(path) => save(&url, &response, path),
        None => read(&url, &response, &input).map_err(|error| Error {
            message: format!(
                "cannot read {url}: {}. download_file saves it as it is",
                error.message
            ),
            ..error
        }),
    }
}

neo_sdk::neuro!(get);

fn follow(first: &str) -> Result<(Url, Response)> {
    let mut url = Url::parse(first)?;
    for _ in 0..=MAX_REDIRECTS {
        let response = http::get(url.as_str())?;
        let Some(location) = response
            .header("location")
            .filter(|_| (300..400).contains(&response.status))
        else {
            return Ok((url, response));
        };
        let next = url.join(location)?;
        // The grant covers only the host of the `url` input, so the caller must name the new one.
        if next.origin() != url.origin() {
            return Err(Error::failed(format!(
                "{url} redirects to another site; call it again on {next}"
            )));
        }
        url = next;
    }
    Err(Error::failed(format!(
        "{first} redirects more than {MAX_REDIRECTS} times"
    )))
}

fn save(url: &Url, response: &Response, path: &str) -> Result<Value> {
    if !(200..300).contains(&response.status) {
        return Err(Error::failed(format!(
            "{url} answered {}, so nothing was saved",
            response.status
        )));
    }
    skill_files::make_parent(path.as_ref())
        .and_then(|()| std::fs::write(path, &response.body))
        .map_err(|error| Error::failed(format!("cannot write `{path}`: {error}")))?;
    Ok(
        json!({ "path": path, "bytes": response.body.len(), "content_type": response.header("content-type").unwrap_or_default() }),
    )
}

fn read(url: &Url, response: &Response, input: &Input) -> Result<Value> {
    let content_type = response.header("content-type").unwrap_or_default();
    let mut output = json!({ "status": response.status, "body": "", "content_type": content_type, "url": url.as_str() });
    let text = match Kind::of(&response.body) {
        Some(Kind::Picture(media_type)) => {
            output["images"] = skill_documents::images(media_type, &response.body)?;
            return Ok(output);
        }
        Some(_) => {
            let document = Document::read(&response.body, input.page.as_deref())?;
            output["pages"] = document.pages.into();
            document.text
        }
        None => {
            let text = body::text(&response.body, content_type)?;
            let is_a_page = content_type.to_lowercase().contains("html")
                || content_type.is_empty() && text.trim_start().starts_with('<');
            if input.readable && is_a_page {
                readable::text(&text, url)
            } else {
                text
            }
        }
    };
    if text.len() > MAX_BYTES {
        return Err(Error::failed(format!(
            "its text has {} bytes, and the limit is 4 MiB",
            text.len()
        )));
    }
    output["body"] = text.into();
    Ok(output)
}
