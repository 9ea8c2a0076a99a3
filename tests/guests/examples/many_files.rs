//! Creates `count` files in the folder at `path`.
use guests::*;

guest!(|params| done(
    (0..number(&params, "count"))
        .try_for_each(|n| std::fs::write(format!("{}/{n}", text(&params, "path")), ""))?
));
