//! Returns `count` MiB.
use guests::*;

guest!(|params| Ok(json!({ "text": "x".repeat(number(&params, "count") << 20) })));
