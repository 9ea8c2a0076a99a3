//! Stores `count` values of `bytes` bytes.
use guests::*;

guest!(|params| {
    let value = "x".repeat(number(&params, "bytes"));
    done(
        (0..number(&params, "count"))
            .try_for_each(|n| neo_sdk::store::set(&n.to_string(), &value))?,
    )
});
