//! One of two versions of a neuro. It fetches `url` first, if given one, so that a test can hold it.
use guests::*;

guest!(|params| {
    params["url"].as_str().map(neo_sdk::http::get).transpose()?;
    Ok(json!({ "version": "two", "prompt": neo_sdk::prompt().ok() }))
});
