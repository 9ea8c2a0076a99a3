//! Write a Neo neuro in Rust: one typed function and one macro.
//!
//! ```
//! use neo_sdk::{Result, Value, json};
//!
//! #[derive(serde::Deserialize)]
//! struct Input { name: String }
//!
//! fn greet(input: Input) -> Result<Value> {
//!     Ok(json!({ "reply": format!("Hello, {}!", input.name) }))
//! }
//!
//! neo_sdk::neuro!(greet);
//! # assert_eq!(greet(Input { name: "Ada".into() }).unwrap()["reply"], "Hello, Ada!");
//! ```
//!
//! The function is ordinary Rust, so `cargo test` runs it natively. Files are `std::fs`. [`http`],
//! [`model`], [`store`], [`conversation`] and [`commands`] need Neo, and fail in a native test.

pub mod commands;
pub mod conversation;
mod error;
pub mod http;
pub mod model;
pub mod store;

pub use error::{Error, ErrorKind, Result};
pub use serde_json::{self, Value, json};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "neuro",
        pub_export_macro: true,
        default_bindings_module: "::neo_sdk::bindings",
    });
}

/// The text of the neuro's `prompt.txt`.
pub fn prompt() -> Result<String> {
    error::require_neo()?;
    bindings::neo::skill::assets::prompt().ok_or_else(|| {
        Error::failed("this neuro has no prompt; put a prompt.txt beside its neuro.toml")
    })
}

/// Runs a neuro's function on JSON params, as Neo does.
#[doc(hidden)]
pub fn run_json<I, O>(function: impl FnOnce(I) -> Result<O>, params: &str) -> Result<String>
where
    I: serde::de::DeserializeOwned,
    O: serde::Serialize,
{
    let input = serde_json::from_str(params).map_err(|error| {
        Error::invalid_input(format!("the params do not fit the input type: {error}"))
    })?;
    let output = function(input);
    // No `main` ends here, so nothing else would flush a last line that has no newline.
    let _ = std::io::Write::flush(&mut std::io::stdout());
    Ok(serde_json::to_string(&output?)?)
}

/// Makes a `fn(impl Deserialize) -> Result<impl Serialize>` the neuro's entry point.
#[macro_export]
macro_rules! neuro {
    ($function:path) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            struct Neuro;
            impl $crate::bindings::Guest for Neuro {
                fn run(
                    params: String,
                ) -> ::core::result::Result<String, $crate::bindings::Failure> {
                    $crate::run_json($function, &params).map_err(Into::into)
                }
            }
            $crate::bindings::export!(Neuro);
        };

        // A native build exports nothing, but still checks the function's type.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn(&str) -> $crate::Result<String> = |params| $crate::run_json($function, params);
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn params_of_the_wrong_type_are_invalid_input() {
        let error = run_json(|number: u8| Ok(number), "300").unwrap_err();
        assert_eq!(error.kind, ErrorKind::InvalidInput);
    }

    #[test]
    fn a_capability_fails_natively_without_a_panic() {
        assert!(
            store::get::<u8>("key")
                .unwrap_err()
                .message
                .contains("only inside Neo")
        );
    }
}
