//! Sends one HTTP request.
use guests::*;

guest!(|params| {
    let request = neo_sdk::http::Request::new(
        params["method"].as_str().unwrap_or("GET"),
        text(&params, "url"),
    );
    let response = request.body(text(&params, "body")).send()?;
    Ok(json!({ "status": response.status, "body": response.text() }))
});
