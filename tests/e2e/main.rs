//! The real binary, with real components, SQLite and sockets. Only the model is scripted, over HTTP.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a helper that fails should fail its test")]

mod harness;

mod approvals;
mod architecture;
mod authoring;
mod budgets;
mod bundled;
mod cases;
mod chat;
mod commands;
mod consent;
mod doctor;
mod durability;
mod foreign;
mod http;
mod model;
mod planner;
mod plans;
mod sandbox;
mod scripts;
mod swap;
mod undo;
mod wasi_commands;
