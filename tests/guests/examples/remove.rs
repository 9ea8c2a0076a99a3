//! Deletes the file at `path`.
use guests::*;

guest!(|params| done(raw::root().unlink_file_at(text(&params, "path"))?));
