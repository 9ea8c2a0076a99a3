//! Commands in C.

use std::path::{Path, PathBuf};
use std::process::Command;

use neo_protocol::Failure;

use super::toolchain::{MissingToolchain, first_output_line, install};
use crate::job::{BuildJob, read, stage, unpack};

/// Debian's libc goes by the first name, and newer SDKs by the second.
const TARGETS: [&str; 2] = ["--target=wasm32-wasi", "--target=wasm32-wasip1"];
const FIX: &str = install(
    "sudo apt install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32",
    "brew install llvm lld wasi-libc wasi-runtimes",
);

pub struct Clang {
    program: PathBuf,
    target: &'static str,
    pub version: String,
}

/// The `.c` files in a folder and in its `src/`.
pub fn sources(folder: &Path) -> Vec<PathBuf> {
    let all = [folder, &folder.join("src")]
        .map(|place| neo_registry::files::with_extension(place, "c"))
        .concat();
    // With `./` before it, no name can pass for an option.
    all.iter()
        .filter_map(|file| Some(Path::new(".").join(file.strip_prefix(folder).ok()?)))
        .collect()
}

/// The first clang that can link a WASI program.
pub fn find() -> Result<Clang, MissingToolchain> {
    let sdks = std::env::var_os("WASI_SDK_PATH")
        .map(PathBuf::from)
        .into_iter()
        .chain(["/opt/wasi-sdk", "/opt/homebrew/opt/llvm"].map(PathBuf::from));
    let numbered = (14..=30)
        .rev()
        .map(|number| format!("clang-{number}").into());
    let mut cause = "`clang` was not found".to_owned();
    for program in sdks
        .map(|sdk| sdk.join("bin/clang"))
        .chain(["clang".into()])
        .chain(numbered)
    {
        let Some(version) = first_output_line(&program, &["--version"]) else {
            continue;
        };
        match TARGETS.into_iter().find(|target| links(&program, target)) {
            Some(target) => {
                return Ok(Clang {
                    program,
                    target,
                    version,
                });
            }
            None => cause = format!("{} has no linker or C library for WASI", program.display()),
        }
    }
    Err(MissingToolchain { cause, fix: FIX })
}

fn links(program: &Path, target: &str) -> bool {
    let Ok(stage) = stage() else { return false };
    let mut clang = Command::new(program);
    clang.current_dir(stage.path()).args([target, "probe.c"]);
    std::fs::write(
        stage.path().join("probe.c"),
        "#include <stdio.h>\nint main(void) { return getchar(); }",
    )
    .is_ok()
        && clang.output().is_ok_and(|output| output.status.success())
}

pub fn compile(job: &BuildJob) -> Result<Vec<u8>, Failure> {
    job.progress.step("Compiling C");
    let found = find()?;
    let stage = stage()?;
    unpack(neo_bundled::C_SDK, "sdk/c/", stage.path())?;
    let mut clang = job.command(found.program);
    let output = stage.path().join("neuro.wasm");
    // The default stack has only 64 KiB, and lies where an overflow would overwrite the program's data.
    clang.args([
        found.target,
        "-O2",
        "-Wall",
        "-Wl,-z,stack-size=1048576,--stack-first,--strip-all",
        "-I",
    ]);
    job.compile(
        clang
            .arg(stage.path())
            .args(sources(job.folder))
            .arg("-o")
            .arg(&output),
    )?;
    read(&output)
}
