//! The real binary, with real components, SQLite and sockets. Only the model is scripted, over HTTP.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a helper that fails should fail its test")]

mod harness;

mod approvals;
mod architecture;
mod authoring;
mod budgets;
mod bundled;
mod chat;
mod commands;
mod consent;
mod durability;
mod http;
mod model;
mod planner;
mod plans;
mod sandbox;
mod swap;
mod undo;
