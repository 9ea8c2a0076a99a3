//! What the test guests share. Each guest is one file in `examples/`.

pub use neo_sdk::{Error, Result, Value, json};

/// A whole guest: its params as a JSON value, and a body that gives its output.
#[macro_export]
macro_rules! guest {
    (|$params:pat_param| $body:expr) => {
        fn run($params: $crate::Value) -> $crate::Result<$crate::Value> {
            $body
        }
        neo_sdk::neuro!(run);
    };
}

pub fn text<'a>(params: &'a Value, name: &str) -> &'a str {
    params[name].as_str().unwrap_or_default()
}

pub fn number(params: &Value, name: &str) -> usize {
    params[name].as_u64().unwrap_or_default() as usize
}
