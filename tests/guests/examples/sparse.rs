//! Writes one byte, `count` MiB into `path`.
use guests::*;

guest!(|params| done(
    raw::create(text(&params, "path"))?.write(b"x", (number(&params, "count") as u64) << 20)?
));
