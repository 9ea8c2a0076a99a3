//! What the person chose: the caller's options first, then `config.toml`, then the defaults.

mod config_file;
mod launch;
mod live;
mod options;
mod profiles;
mod resolved;

pub(crate) use launch::{Delivery, JobRun, Notifier, StateOverrides, TurnSettings};
pub(crate) use live::LiveSettings;
pub use options::{Approver, Authority, Options};
pub(crate) use profiles::{CODE_DEV, GENERAL, NEURO_DEV};
pub(crate) use resolved::{McpServer, Settings};
