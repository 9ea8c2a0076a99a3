//! A cargo that can build components. The build script and `neo skill build` both use this file.

use std::path::Path;
use std::process::Command;
use std::{env, io};

pub const TARGET: &str = "wasm32-wasip2";

/// Adds the wasm target if it is missing.
pub fn cargo() -> Result<Command, String> {
    if !has_target()? {
        let added = Command::new("rustup")
            .args(["target", "add", TARGET])
            .stdout(io::stderr())
            .status();
        if !added.is_ok_and(|status| status.success()) || !has_target()? {
            return Err(format!(
                "Rust has no {TARGET} target; install it with `rustup target add {TARGET}`"
            ));
        }
    }
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // These are meant for the host's build: flags for its processor, or clippy in place of rustc.
    for variable in [
        "RUSTFLAGS",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_BUILD_BUILD_DIR",
    ] {
        cargo.env_remove(variable);
    }
    Ok(cargo)
}

/// Goes by the library's folder, since not every Rust comes from rustup.
pub fn has_target() -> Result<bool, String> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    let output = rustc
        .args(["--print", "target-libdir", "--target", TARGET])
        .output();
    let output = output.map_err(|error| {
        format!("cannot run rustc ({error}); install Rust from https://rustup.rs")
    })?;
    let folder = String::from_utf8_lossy(&output.stdout);
    Ok(Path::new(folder.trim())
        .read_dir()
        .is_ok_and(|mut files| files.next().is_some()))
}
