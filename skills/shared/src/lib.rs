//! What the bundled planners and the project and authoring neuros share. It is a library, and not a neuro.

pub mod markdown;
pub mod signature;

pub use bindings::neo::bundled::internal_api as neo;
use neo_sdk::bindings::Failure;
use neo_sdk::{Error, Result, Value, serde_json};
use sha2::{Digest, Sha256};

mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../../wit/bundled"],
        world: "neo:bundled/bundled",
        with: { "neo:skill/types@0.1.0": neo_sdk::bindings::neo::skill::types },
    });
}

/// The conversation's variables that more than one component knows.
pub mod variable {
    /// Starts the name of each that holds a patch to a project's file.
    pub const FILE_PATCH: &str = "patch:";
    pub const FILE_PATCHES_WAIT: &str = "file_patches_wait";
    pub const DRAFT_NAME: &str = "draft_name";
    pub const DRAFT_CHANGE_WAITS: &str = "draft_change_waits";
}

/// The end of a system prompt, for a `notes` param.
pub fn notes(text: Option<&str>) -> String {
    text.map(|text| format!("\n\nThe user keeps these notes for you, in {text}"))
        .unwrap_or_default()
}

/// Whether a reply in English says that a change has been made.
pub fn claims_a_change(reply: &str) -> bool {
    const BEFORE: [&str; 9] = [
        "i",
        "ve",
        "have",
        "been",
        "was",
        "were",
        "now",
        "successfully",
        "is",
    ];
    const CHANGES: &str = "added appended changed combined copied corrected created deleted done edited fixed joined \
        merged modified moved removed renamed replaced saved set sorted swapped updated written wrote";
    let lowered = reply.to_lowercase();
    let words: Vec<&str> = lowered
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let is_a_change = |word: &str| CHANGES.split(' ').any(|change| change == word);
    words.first().is_some_and(|first| is_a_change(first))
        || words
            .windows(2)
            .any(|pair| BEFORE.contains(&pair[0]) && is_a_change(pair[1]))
}

/// For telling later whether something has changed.
pub fn digest(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    Sha256::digest(bytes).to_vec()
}

/// The result of a function in [`neo`], with the kind of its failure kept.
pub fn host<T>(result: Result<T, Failure>) -> Result<T> {
    result.map_err(|Failure { kind, message }| Error { kind, message })
}

/// Calls one of a component's neuros on its own type of input.
pub fn call<I: serde::de::DeserializeOwned>(
    neuro: fn(I) -> Result<Value>,
    params: Value,
) -> Result<Value> {
    neuro(serde_json::from_value(params)?)
}
