//! Reads the files `data/0` up to `count`.
use guests::*;

guest!(|params| {
    let sizes =
        (0..number(&params, "count")).map(|n| Ok(std::fs::read(format!("data/{n}"))?.len()));
    Ok(json!({ "bytes": sizes.sum::<Result<usize>>()? }))
});
