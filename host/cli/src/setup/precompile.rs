//! Compiles the interpreters and the large neuros in the background at first start, so that their first calls need not wait.
//! That is a process of its own, since most commands end long before it does.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use super::sandbox::local_sandbox;

/// Starts this program to do only that, with the cache's folder after it.
pub const ARGUMENT: &str = "__warm";

/// If anything goes wrong, each is compiled when it is first needed.
pub fn start_once(cache: &Path) {
    let mark = cache.join(format!(
        "interpreters-{:016x}.started",
        neo_runtime::INTERPRETERS_ID
    ));
    let is_first = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(cache)
        .and_then(|()| fs::File::create_new(mark));
    let _ = is_first
        .and_then(|_| std::env::current_exe())
        .and_then(|program| {
            let mut child = tokio::process::Command::new(program);
            child
                .arg(ARGUMENT)
                .arg(cache)
                .env_clear()
                .current_dir("/")
                .process_group(0);
            child
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        });
}

pub fn run(cache: PathBuf) -> ExitCode {
    // The first message has neuros of its own to compile.
    let _ = rustix::process::nice(19);
    let (Ok(tasks), Ok(sandbox)) = (tokio::runtime::Runtime::new(), local_sandbox(cache)) else {
        return ExitCode::FAILURE;
    };
    let compiling = async {
        neo_runtime::load_script_engine(&sandbox).await?;
        neo_runtime::load_large_neuros(&sandbox).await?;
        neo_runtime::load_shell(&sandbox).await
    };
    tasks
        .block_on(compiling)
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
