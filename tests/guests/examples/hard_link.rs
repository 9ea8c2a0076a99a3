//! Makes `to` another name for the file at `path`.
use guests::*;

guest!(|params| done(std::fs::hard_link(
    text(&params, "path"),
    text(&params, "to")
)?));
