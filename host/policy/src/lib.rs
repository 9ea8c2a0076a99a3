//! What a neuro may do. No I/O happens here, and only this crate can make a [`Grant`].

mod access_log;
mod agreement;
mod budget;
mod call_usage;
mod clock;
mod command_line;
mod confinement;
mod consent;
mod denial;
mod document;
mod field;
pub mod flow;
mod glob;
mod grant;
mod host;
pub mod host_api;
mod manifest;
mod mode;
mod name;
mod params;
mod profile;
pub mod recorder;
mod request;
mod requested_right;
mod roles;
pub mod sandbox;
pub mod script;
mod secret;

pub use access_log::{AccessLog, Touched};
pub use agreement::{Agreement, Right};
pub use budget::Budget;
pub use call_usage::CallUsage;
pub use clock::Clock;
pub use command_line::{SHELL, command_line};
pub use confinement::{CommandSettings, Confinement, JailSupport};
pub use consent::{Consent, ConsentState};
pub use denial::Denial;
pub use document::{read_json, read_toml};
pub use field::{Field, JsonType};
pub use glob::{Access, PathGlob, fold_case, is_within};
pub use grant::{
    Ask, Capability, FileRights, Footprint, Grant, GrantSpec, GuestRoot, HostAccess, NetRights,
    PolicyContext,
};
pub use host::HostPattern;
pub use manifest::{Build, Manifest};
pub use mode::{Action, Mode};
pub use name::{check_name, deserialize_name};
pub use params::Given;
pub use profile::{Hooks, NeuroGlobs, Profile};
pub use request::{Capabilities, Limits, read_size};
pub use requested_right::RequestedRight;
pub use roles::{ExampleCalls, Roles};
pub use secret::Secret;
