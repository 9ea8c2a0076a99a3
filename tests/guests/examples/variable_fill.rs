//! Sets `count` conversation variables of nearly a MiB.
use guests::*;

guest!(|params| {
    let value = "x".repeat(1_000_000);
    done(
        (0..number(&params, "count"))
            .try_for_each(|n| neo_sdk::conversation::set_variable(&n.to_string(), &value))?,
    )
});
