//! Neuros in Rust.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Stdio;

use neo_bundled::toolchain;
use neo_protocol::Failure;
use serde_json::Value;

use crate::write_if_changed;

const SDK_FOLDER: &str = ".neo";

/// Each file's path and text.
pub fn template(name: &str) -> impl Iterator<Item = (&'static str, String)> {
    // The prefix keeps a name such as `serde` or `match` from troubling cargo.
    let package = format!("neuro-{}", name.to_lowercase().replace('_', "-"));
    let files = [
        ("Cargo.toml", include_str!("../templates/rust/Cargo.toml.template")),
        ("src/lib.rs", include_str!("../templates/rust/lib.rs")),
        (".gitignore", "/.neo\n/target\n/neuro.wasm\n"),
        ("neuro.toml", include_str!("../templates/rust/neuro.toml.template")),
    ];
    files
        .into_iter()
        .map(move |(path, text)| (path, text.replace("{{name}}", name).replace("{{package}}", &package)))
}

/// Copies the SDK and the WIT into the folder, so that it builds and tests wherever it is moved.
pub fn provide_sdk(folder: &Path) -> Result<(), Failure> {
    neo_bundled::RUST_SDK
        .iter()
        .try_for_each(|(path, text)| write_if_changed(&folder.join(SDK_FOLDER).join(path), text))
}

pub fn compile(folder: &Path, cache: &Path) -> Result<Vec<u8>, Failure> {
    if std::fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|manifest| manifest.contains(".neo/sdk"))
    {
        provide_sdk(folder)?;
    }
    // In a shared target folder, cargo would take two packages of one name for the same.
    let mut place = DefaultHasher::new();
    folder.hash(&mut place);

    let mut cargo = toolchain::cargo().map_err(Failure::failed)?;
    cargo.current_dir(folder).args(["rustc", "--lib", "--release", "--target", toolchain::TARGET]);
    cargo.arg("--message-format=json-render-diagnostics").arg("--target-dir").arg(cache);
    cargo.args(["--", &format!("-Cmetadata={:x}", place.finish())]);
    let output = cargo.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| {
        Failure::failed(format!("cannot run cargo ({error}); install Rust from https://rustup.rs"))
    })?;
    if !output.status.success() {
        return Err(Failure::failed("the build failed, so nothing was replaced; mend the errors above"));
    }

    let messages = String::from_utf8_lossy(&output.stdout);
    let artifact =
        messages.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find_map(
            |message| {
                message["filenames"]
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str)
                    .find(|file| file.ends_with(".wasm"))
                    .map(str::to_owned)
            },
        );
    let artifact = artifact.ok_or_else(|| {
        Failure::failed("cargo made no .wasm; set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")
    })?;
    std::fs::read(&artifact).map_err(|error| Failure::failed(format!("cannot read {artifact}: {error}")))
}
