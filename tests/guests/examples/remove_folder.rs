//! Deletes the empty folder at `path`.
use guests::*;

guest!(|params| done(raw::root().remove_directory_at(text(&params, "path"))?));
