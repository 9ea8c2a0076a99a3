//! Fetches `url` `count` times.
use guests::*;

guest!(|params| done(
    (0..number(&params, "count"))
        .try_for_each(|_| neo_sdk::http::get(text(&params, "url")).map(drop))?
));
