//! Appends to the file at `path`.
use guests::*;
use std::io::Write;

guest!(|params| done(
    std::fs::File::options()
        .append(true)
        .open(text(&params, "path"))?
        .write_all(b"+")?
));
