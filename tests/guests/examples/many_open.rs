//! Holds `path` open `count` times.
use guests::*;

guest!(|params| done(
    (0..number(&params, "count"))
        .map(|_| std::fs::File::open(text(&params, "path")))
        .collect::<Result<Vec<_>, _>>()?
));
