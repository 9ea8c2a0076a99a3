//! Adds two integers.
use guests::*;

guest!(|params| Ok(json!({ "sum": number(&params, "a") + number(&params, "b") })));
