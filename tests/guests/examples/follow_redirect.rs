//! Fetches `url`, and then wherever that redirects.
use guests::*;

guest!(|params| {
    let first = neo_sdk::http::get(text(&params, "url"))?;
    Ok(
        json!({ "first": first.status, "body": neo_sdk::http::get(first.header("location").unwrap_or_default())?.text() }),
    )
});
