//! `[build] command`, for any other language.

use std::fs;

use neo_policy::{Build, command_line};
use neo_protocol::Failure;
use neo_registry::files::{CODE_FILE, SPARE_FILE, write_atomically};

use crate::job::{BuildJob, cannot_write};

/// The command may write or remove `neuro.wasm` itself, so what was there is put back until the new one has loaded.
pub(crate) fn build(job: &BuildJob, build: &Build) -> Result<Vec<u8>, Failure> {
    let live = job.folder.join(CODE_FILE);
    let spare = job.folder.join(SPARE_FILE);
    let earlier = fs::read(&live).or_else(|_| fs::read(&spare)).ok();
    if let Some(earlier) = &earlier {
        write_atomically(&spare, earlier).map_err(|error| cannot_write(&spare, &error))?;
    }
    let built = run(job, build);
    let restored = match earlier {
        Some(earlier) if fs::read(&live).is_ok_and(|now| now == earlier) => fs::remove_file(spare),
        Some(_) => fs::rename(spare, &live),
        None if live.exists() => fs::remove_file(&live),
        None => Ok(()),
    };
    restored
        .map_err(|error| cannot_write(&live, &error))
        .and(built)
}

fn run(job: &BuildJob, build: &Build) -> Result<Vec<u8>, Failure> {
    const ADVICE: &str = "set `output` under [build] to the file that the command writes";
    let Some((program, arguments)) = build.command.split_first() else {
        return Err(Failure::invalid_input(
            "neuro.toml: `command` under [build] names no program",
        ));
    };
    let output = build.output.as_deref().unwrap_or(CODE_FILE);
    let written = || {
        job.folder
            .join(output)
            .metadata()
            .and_then(|file| file.modified())
            .ok()
    };
    let before = written();

    job.progress
        .step(&format!("Running {}", command_line(&build.command)));
    let program = if program.contains('/') {
        job.folder.join(program)
    } else {
        program.into()
    };
    job.compile(job.command(program).args(arguments))?;
    if before.is_some() && before == written() {
        job.progress.line(&format!(
            "warning: the command left {output} as it was; if that is not up to date, {ADVICE}"
        ));
    }
    fs::read(job.folder.join(output))
        .map_err(|error| Failure::failed(format!("cannot read {output} ({error}); {ADVICE}")))
}
