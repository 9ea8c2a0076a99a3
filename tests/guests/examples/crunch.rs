//! Computes for a while.
use guests::*;

#[path = "../src/crunch.rs"]
mod crunch;

guest!(|params| {
    Ok(
        json!({ "sum": crunch::run(params["work"].as_str().unwrap(), params["size"].as_u64().unwrap()) }),
    )
});
