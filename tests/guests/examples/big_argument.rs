//! Hands the host `count` MiB in one call.
use guests::*;

guest!(|params| done(wasip2::cli::stdout::get_stdout().write(&vec![
    b'x';
    number(&params, "count")
        << 20
])?));
