//! Returns `value` as its whole output, after printing `log`.
use guests::*;

guest!(|params| {
    print!("{}", text(&params, "log"));
    Ok(params["value"].clone())
});
