//! What a neuro may do. No I/O happens here, and only this crate can make a [`Grant`].

mod allowance;
mod budget;
mod conf_json;
mod consent;
mod denial;
mod document;
pub mod doors;
mod field;
pub mod flow;
mod glob;
mod grant;
mod host;
mod manifest;
mod mode;
mod params;
mod profile;
mod request;
pub mod sandbox;
mod secret;
pub mod tape;
mod trail;

pub use allowance::Allowance;
pub use budget::Budget;
pub use conf_json::Implied;
pub use consent::{Consent, ConsentState};
pub use denial::Denial;
pub use document::{read_json, read_toml};
pub use field::{Field, JsonType};
pub use glob::{Access, PathGlob, fold_case, is_within};
pub use grant::{
    Ask, Capability, FileRights, Footprint, Grant, GuestRoot, NetRights, PolicyContext, Terms, command_line,
};
pub use host::HostPattern;
pub use manifest::{Build, Manifest, ManifestFormat, check_name};
pub use mode::{Action, Mode};
pub use params::Given;
pub use profile::{COMPACTOR, FINDER, Hooks, NeuroGlobs, Profile};
pub use request::{Capabilities, Limits};
pub use secret::Secret;
pub use trail::{AccessLog, Touched};
