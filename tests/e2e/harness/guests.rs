//! Builds `tests/guests`, once.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use neo_bundled::toolchain;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap()
}

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests");
    let mut cargo = toolchain::cargo().unwrap();
    cargo.current_dir(repository().join("tests/guests"));
    cargo.args([
        "build",
        "--locked",
        "--release",
        "--examples",
        "--target",
        toolchain::TARGET,
        "--target-dir",
    ]);
    let output = cargo.arg(&target).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    target.join(toolchain::TARGET).join("release/examples")
});

pub fn wasm(guest: &str) -> Vec<u8> {
    std::fs::read(BUILT.join(format!("{guest}.wasm")))
        .unwrap_or_else(|_| panic!("no guest `{guest}`"))
}

/// A guest from `tests/guests/wat`, for what Rust cannot say, with its `$COUNT` filled in.
pub fn wat(guest: &str, count: i64) -> Vec<u8> {
    let read = |name| {
        std::fs::read_to_string(repository().join(format!("tests/guests/wat/{name}.wat"))).unwrap()
    };
    wat::parse_str(
        read("frame").replace("$BODY", &read(guest).replace("$COUNT", &count.to_string())),
    )
    .unwrap()
}
