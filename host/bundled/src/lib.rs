//! What the binary carries: the bundled neuros, the script engine, the shell, the profiles, the WIT and the SDKs.

pub mod toolchain;

pub struct BundledNeuro {
    /// The text of its `neuro.toml`.
    pub manifest: &'static str,
    pub prompt: Option<&'static str>,
    pub code: &'static BundledCode,
}

pub enum BundledCode {
    Component(&'static [u8]),
    /// The text of its `main.js`.
    Script(&'static str),
    /// The text of its `argv.txt`: an interpreter and its arguments, a line each. `$NAME` stands for that input.
    Command(&'static str),
}

/// Names and texts. In an SDK, a name is the file's path in Neo's source.
pub type TextFiles = &'static [(&'static str, &'static str)];

pub const ROLES: &str = include_str!("../../../skills/roles.toml");

include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// Those of Node's modules that the script engine has, one to a line.
pub const NODE_MODULES: &str = include_str!("../../../sdk/js/engine/node/modules.txt");
