//! Empties `path` by opening it, without asking to write.
use guests::*;

guest!(|params| done(raw::open(
    text(&params, "path"),
    raw::OpenFlags::TRUNCATE,
    raw::DescriptorFlags::READ
)?));
