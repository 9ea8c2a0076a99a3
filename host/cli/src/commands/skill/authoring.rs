//! `neo skill new`, `build` and `test`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use neo_builder::{Language, Progress, SourceFingerprint};
use neo_protocol::{Failure, limits, text};
use neo_runtime::{CaseResult, Runtime, has_manifest};
use serde_json::json;

use crate::args::Global;
use crate::exit::Exit;
use crate::progress::Spinner;
use crate::{output, signals};

const WATCH_PERIOD: Duration = Duration::from_millis(100);

pub fn create(
    global: &Global,
    runtime: &Runtime,
    name: &str,
    language: Language,
    dir: Option<PathBuf>,
) -> Result<(), Failure> {
    let folder = neo_builder::create(
        &dir.clone().unwrap_or_else(|| runtime.home().skills()),
        name,
        language,
    )?;
    let place = text::shell_word(&folder.display().to_string());
    let next = match (language, dir.is_some()) {
        (Language::Script, false) => format!("Each save is live. Try: neo skill run {name}"),
        (Language::Script, true) => {
            format!("Each save is live. Try: neo --skills {place} skill run {name}")
        }
        (_, false) => format!("Then run: neo skill build {name}"),
        (_, true) => format!("Then run: neo skill build {place}"),
    };
    global.report(
        &json!({ "name": name, "folder": folder.display().to_string() }),
        || {
            format!(
                "Made {}\nEdit {} and neuro.toml there. {next}",
                folder.display(),
                language.main_file()
            )
        },
    );
    Ok(())
}

pub fn folder(runtime: &Runtime, target: &Path) -> Result<PathBuf, Failure> {
    match target
        .to_str()
        .filter(|name| neo_policy::check_name(name).is_ok())
    {
        Some(name) if !has_manifest(target) => runtime.folder_of(name),
        _ => target.canonicalize().map_err(|error| {
            Failure::invalid_input(format!("cannot use {}: {error}", target.display()))
        }),
    }
}

pub struct Built {
    name: String,
    bytes: usize,
    is_live: bool,
    pub granted: bool,
}

pub async fn compile(runtime: &Runtime, folder: &Path) -> Result<Built, Failure> {
    let spinner = Spinner::new();
    let package = tokio::task::block_in_place(|| {
        neo_builder::build(folder, &runtime.home().build_cache(), &spinner)
    })?;
    // This proves that it links before it replaces anything, and leaves it compiled for whoever calls it next.
    spinner.step("Compiling it for this machine");
    let tried = runtime.try_package(&package, folder).await;
    let neuros =
        tried.map_err(|failure| Failure::failed(format!("nothing was replaced: {failure}")))?;
    let bytes = neo_builder::put_in_place(&package, folder)?;

    let name = neuros[0].manifest.name.clone();
    // Loading it also makes it the last good version.
    let is_live = runtime
        .load(&name)
        .await
        .is_ok_and(|neuro| neuro.origin == neuros[0].origin);
    let granted = is_live && runtime.describe(&name).await?.granted;
    Ok(Built {
        name,
        bytes,
        is_live,
        granted,
    })
}

pub async fn build(global: &Global, runtime: &Runtime, target: &Path) -> Result<(), Failure> {
    let folder = folder(runtime, target)?;
    let started = Instant::now();
    let Built {
        name,
        bytes,
        is_live,
        granted,
    } = compile(runtime, &folder).await?;
    let file = folder.join("neuro.wasm");
    let next = match (is_live, granted) {
        (true, true) => format!("It is live. Try: neo skill run {name}"),
        (true, false) => {
            format!(
                "It needs your consent. See `neo skill show {name}`, then run: neo skill grant {name}"
            )
        }
        (false, _) => {
            format!(
                "To use it, give Neo --skills {}",
                text::shell_word(&folder.display().to_string())
            )
        }
    };
    global.report(
        &json!({ "name": name, "file": file.display().to_string(), "live": is_live, "granted": granted }),
        || {
            let kib = bytes.div_ceil(limits::KIB);
let seconds = started.elapsed().as_secs_f64();
            format!("Built {} ({kib} KiB, {seconds:.1} s)\n{next}", file.display())
        },
    );
    Ok(())
}

/// Runs until a signal ends the process, and with it any compiler.
pub async fn watch(global: &Global, runtime: &Runtime, target: &Path) -> Result<(), Failure> {
    let folder = folder(runtime, target)?;
    let mut sources = SourceFingerprint::default();
    sources.update(&folder);
    loop {
        match build(global, runtime, &folder).await {
            Ok(()) => {}
            Err(failure) if global.json => output::json(&failure),
            Err(failure) => output::error(&failure.to_string()),
        }
        output::note(&format!("Watching {}. Ctrl-C stops.", folder.display()));
        // A save is often several writes, so after a change this waits for a still moment.
        for awaited in [true, false] {
            tokio::time::sleep(WATCH_PERIOD).await;
            while sources.update(&folder) != awaited {
                tokio::time::sleep(WATCH_PERIOD).await;
            }
        }
    }
}

pub async fn test(global: &Global, runtime: &Runtime, target: &Path) -> Result<Exit, Failure> {
    let folder = folder(runtime, target)?;
    let compiling = Spinner::if_slow("Compiling it for this machine");
    let suite = runtime.suite(&folder).await?;
    drop(compiling);
    if let Some(file) = neo_builder::changed_since_build(&folder) {
        output::warning(&format!(
            "{} is newer than what is tested; run `neo skill build` first",
            file.display()
        ));
    }
    let stop = signals::stop_token()?;
    let mut results = Vec::new();
    for case in &suite.cases {
        let result = runtime.run_case(&suite, case, stop.clone()).await?;
        if stop.is_cancelled() {
            return Err(Failure::cancelled());
        }
        if !global.json {
            output::line(&describe(&result));
        }
        results.push(result);
    }
    let failed = results
        .iter()
        .filter(|result| !result.faults.is_empty())
        .count();
    let passed = results.len() - failed;
    global.report(
        &json!({ "passed": passed, "failed": failed, "cases": results }),
        || format!("{passed} passed, {failed} failed"),
    );
    Ok(if failed == 0 {
        Exit::Done
    } else {
        Exit::Failed
    })
}

fn describe(result: &CaseResult) -> String {
    let name = text::one_line(&result.name);
    let cost = output::cost(result.milliseconds, result.fuel);
    if result.faults.is_empty() {
        return format!("✓ {name}  {cost}");
    }
    let faults = result
        .faults
        .iter()
        .flat_map(|fault| fault.lines())
        .map(|line| format!("\n    {line}"));
    let logs = result.logs.lines().map(|line| format!("\n    │ {line}"));
    format!("✗ {name}  {cost}{}", faults.chain(logs).collect::<String>())
}
