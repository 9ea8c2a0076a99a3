//! Neuros in Rust.

use neo_bundled::toolchain;
use neo_protocol::Failure;
use serde_json::Value;

use super::toolchain::{MissingToolchain, first_output_line, version};
use crate::job::{BuildJob, broken_source, digest, each_line, read};

const RUSTUP: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";

pub fn check() -> Result<String, MissingToolchain> {
    let found = version("Rust", "rustc", "--version", [1, 87], RUSTUP)?;
    if toolchain::has_target() == Ok(true) {
        return Ok(found);
    }
    if first_output_line("rustup", &["--version"]).is_some() {
        return Ok(format!(
            "{found}; its first build adds the {} target",
            toolchain::TARGET
        ));
    }
    Err(MissingToolchain {
        cause: format!(
            "Rust has no {} target, and no rustup to add it",
            toolchain::TARGET
        ),
        fix: RUSTUP,
    })
}

pub fn compile(job: &BuildJob) -> Result<Vec<u8>, Failure> {
    check()?;
    job.progress.step("Compiling Rust");
    let mut cargo = toolchain::cargo().map_err(Failure::failed)?;
    cargo
        .current_dir(job.folder)
        .stdin(std::process::Stdio::null());
    cargo.args(["rustc", "--lib", "--release", "--target", toolchain::TARGET]);
    cargo
        .arg("--message-format=json-render-diagnostics")
        .arg("--target-dir")
        .arg(job.cache);
    // In a shared target folder, cargo would take two packages of one name for the same.
    cargo.args(["--", &format!("-Cmetadata={}", digest(job.folder))]);

    let mut artifact = None;
    let succeeded = each_line(&mut cargo, |line| {
        match serde_json::from_str::<Value>(line) {
            Ok(message) if message["reason"].is_string() => {
                let files = message["filenames"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str);
                artifact = files
                    .map(str::to_owned)
                    .find(|file| file.ends_with(".wasm"))
                    .or(artifact.take());
            }
            _ => job.progress.line(line),
        }
    })?;
    if !succeeded {
        return Err(broken_source());
    }
    let artifact = artifact.ok_or_else(|| {
        Failure::failed(
            "cargo made no .wasm; set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml",
        )
    })?;
    read(artifact.as_ref())
}
