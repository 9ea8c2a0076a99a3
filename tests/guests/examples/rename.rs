//! Renames `path` to `to`.
use guests::*;

guest!(|params| done(raw::root().rename_at(
    text(&params, "path"),
    &raw::root(),
    text(&params, "to")
)?));
