//! Posts a MiB to `url`, `count` times.
use guests::*;

guest!(|params| {
    let request = neo_sdk::http::Request::new("POST", text(&params, "url")).body(vec![1; 1 << 20]);
    done((0..number(&params, "count")).try_for_each(|_| request.send().map(drop))?)
});
