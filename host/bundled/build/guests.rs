//! Runs cargo for the components. One run builds them all, so that they share their dependencies.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;

use crate::{Result, clang, toolchain};

const PROFILE: &str = "guest";

pub struct BuiltGuests {
    pub components: PathBuf,
    /// WASI's own WIT, which comes with the Rust SDK's bindings to it.
    pub wasi_wit: PathBuf,
}

pub fn build(
    root: &Path,
    target: &Path,
    packages: impl Iterator<Item = String>,
) -> Result<BuiltGuests> {
    let mut cargo = toolchain::cargo()?;
    clang::provide(&mut cargo, target)?;
    let output = cargo
        .current_dir(root)
        // Searches and JSON parsers are several times faster with it.
        .env("RUSTFLAGS", "-Ctarget-feature=+simd128")
        .args(["build", "--locked", "--profile", PROFILE])
        .args(["--message-format", "json-render-diagnostics"])
        .args(["--target", toolchain::TARGET])
        .arg("--target-dir")
        .arg(target)
        .args(packages.map(|package| format!("--package={package}")))
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("the components did not build".into());
    }
    let bindings = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
        .find(|message| message["target"]["name"] == "wasip2");
    let manifest = bindings
        .as_ref()
        .and_then(|message| message["manifest_path"].as_str())
        .ok_or("wasip2 is missing")?;
    Ok(BuiltGuests {
        components: target.join(toolchain::TARGET).join(PROFILE),
        wasi_wit: Path::new(manifest).with_file_name("wit/deps"),
    })
}
