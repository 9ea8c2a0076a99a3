//! Compiles, caches and calls components. Wasmtime's types stay inside this crate.

mod bindings;
mod bridge;
mod cache;
mod call;
mod capabilities;
mod commands;
mod compile;
mod connections;
mod engine;
mod entry;
mod fairness;
mod filesystem;
mod http;
mod internal_api;
mod linker;
mod loader;
mod logs;
mod memory;
mod outcome;
mod preview1;
mod recording;
mod request_limits;
mod script;
mod sleep;
mod slots;
mod state;
mod stdin;
mod tiers;
mod values;

pub use bridge::BridgeRequest;
pub use compile::{Compiler, serve_compile};
pub use loader::Wasmtime;
