//! Sleeps for `ms`, or for ever.
use guests::*;

guest!(|params| {
    std::thread::sleep(std::time::Duration::from_millis(
        params["ms"].as_u64().unwrap_or(u64::MAX >> 24),
    ));
    Ok(json!({}))
});
