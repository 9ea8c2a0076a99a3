//! Sets the size of `path` to `count` MiB.
use guests::*;

guest!(|params| done(
    raw::create(text(&params, "path"))?.set_size((number(&params, "count") as u64) << 20)?
));
