//! Runs calls on workers, over NATS JetStream.
//!
//! The [`RemoteSandbox`] puts a ticket in a work queue. A [`Worker`] that gets it claims the call, runs it in
//! its own sandbox, and asks the origin for all that the guest wants from outside.

mod broker;
mod origin;
mod settings;
mod wire;
mod worker;

pub use origin::RemoteSandbox;
pub use settings::{Fallback, RemoteSettings};
pub use worker::Worker;
