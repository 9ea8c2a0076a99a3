//! A neuro's file as it came from its source, before it is verified.

#[derive(Default)]
pub(super) struct Artifact {
    pub wasm: Vec<u8>,
    /// An Agent Skill with only its texts, which is what an older lock file pins.
    pub texts_only: Option<Vec<u8>>,
    pub resolved: Option<String>,
    pub notes: Vec<String>,
}
