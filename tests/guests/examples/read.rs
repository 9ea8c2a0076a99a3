//! Reads the file at `path`.
use guests::*;

guest!(|params| Ok(json!({ "content": std::fs::read_to_string(text(&params, "path"))? })));
