//! Fetches `url` with the header `name` set to `value`, repeated `count` times.
use guests::*;

guest!(|params| {
    let value = text(&params, "value").repeat(number(&params, "count").max(1));
    done(
        neo_sdk::http::Request::new("GET", text(&params, "url"))
            .header(text(&params, "name"), &value)
            .send()?,
    )
});
