//! Prints `count` KiB.
use std::io::Write;

use guests::*;

guest!(|params| done(
    (0..number(&params, "count")).try_for_each(|_| std::io::stderr().write_all(&[b'x'; 1024]))?
));
