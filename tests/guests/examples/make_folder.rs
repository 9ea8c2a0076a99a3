//! Makes a folder at `path`.
use guests::*;

guest!(|params| done(std::fs::create_dir(text(&params, "path"))?));
