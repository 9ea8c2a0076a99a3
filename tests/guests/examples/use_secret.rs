//! Sends `$TOKEN` wherever its params say, logs the answer, and searches its own memory for the value.
use guests::*;

guest!(|params| {
    let filled =
        |name| text(&params, name).replace("$TOKEN", &std::env::var("TOKEN").unwrap_or_default());
    let mut request = neo_sdk::http::Request::new("POST", &filled("url"))
        .header("authorization", &filled("value"));
    request = request
        .header("accept-encoding", "gzip")
        .header("range", "bytes=0-3")
        .body(filled("body"));
    let response = request.send()?;
    println!("{}", response.text());
    Ok(
        json!({ "body": response.text(), "header": response.header("x-echo"), "found": memory_holds(text(&params, "reversed")) }),
    )
});
