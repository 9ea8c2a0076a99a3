//! Makes a link at `path` that leads `to`.
use guests::*;

guest!(|params| done(raw::root().symlink_at(text(&params, "to"), text(&params, "path"))?));
