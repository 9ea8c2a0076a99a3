//! Commands in Go.

use neo_protocol::Failure;

use super::toolchain::{MissingToolchain, install, version};
use crate::job::{BuildJob, read, stage};

pub fn check() -> Result<String, MissingToolchain> {
    // Debian's own Go may be too old to have `wasip1`.
    version(
        "Go",
        "go",
        "version",
        [1, 21],
        install("conda install -c conda-forge go-nocgo", "brew install go"),
    )
}

pub fn compile(job: &BuildJob) -> Result<Vec<u8>, Failure> {
    check()?;
    job.progress.step("Compiling Go");
    let stage = stage()?;
    let mut go = job.command("go");
    let output = stage.path().join("neuro.wasm");
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    job.compile(
        go.args(["build", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o"])
            .arg(&output),
    )?;
    read(&output)
}
