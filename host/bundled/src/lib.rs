//! What the binary carries: the bundled neuros, the profiles, the WIT and the Rust SDK.

pub mod toolchain;

pub struct Neuro {
    /// The text of its `neuro.toml`.
    pub manifest: &'static str,
    pub prompt: Option<&'static str>,
    pub wasm: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
