//! The real binary, with real components, SQLite and sockets. Only the model is scripted, over HTTP.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a helper that fails should fail its test"
)]

mod harness;

mod agent;
#[cfg(target_os = "linux")]
mod answers;
mod approvals;
mod architecture;
mod authoring;
mod away;
mod budgets;
mod bundled;
mod cases;
mod chat;
#[cfg(target_os = "linux")]
mod commands;
mod consent;
mod contexts;
mod crowds;
#[cfg(target_os = "linux")]
mod daily;
mod doctor;
mod drafts;
#[cfg(target_os = "linux")]
mod flows;
mod foreign;
mod fronts;
mod hooks;
mod http;
mod import;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod integrity;
#[cfg(target_os = "linux")]
mod interpreters;
mod lasting;
mod managing;
mod mcp_servers;
mod memory;
mod model;
mod open_webui;
mod original;
mod planner;
mod planning;
mod plans;
mod profiles;
mod projects;
mod properties;
mod providers;
mod registries;
mod remote;
mod sandbox;
mod scenarios;
mod scripts;
mod spending;
mod sub_agents;
mod swap;
#[cfg(target_os = "linux")]
mod terminal;
mod trial;
mod tutorial;
mod undo;
mod wasi_commands;
mod worker_settings;
