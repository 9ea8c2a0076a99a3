//! Tells where the link at `path` leads.
use guests::*;

guest!(|params| Ok(json!({ "to": raw::root().readlink_at(text(&params, "path"))? })));
