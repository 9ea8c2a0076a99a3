//! Suites that need other programs. `tests/external/run` installs those, and runs this on an installed `neo`.
//! A missing program fails its tests.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a helper that fails should fail its test"
)]

#[path = "../e2e/harness/mod.rs"]
#[allow(unused, reason = "the other tests use the rest of it")]
mod harness;

mod clients;
mod compilers;
mod conformance;
mod gallery;
mod guides;
mod mcp_conformance;
mod models;
mod original;
mod python;
mod registry;
mod release;
mod scripts;
mod users;
mod workers;
