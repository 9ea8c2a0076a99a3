//! Gives the size of the file at `path`.
use guests::*;

guest!(|params| Ok(json!({ "size": std::fs::metadata(text(&params, "path"))?.len() })));
