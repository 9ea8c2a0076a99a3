//! A neuro's file as it came from its source, before it is verified.

#[derive(Default)]
pub(super) struct Artifact {
    pub wasm: Vec<u8>,
    pub resolved: Option<String>,
    pub notes: Vec<String>,
}
