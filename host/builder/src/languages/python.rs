//! Python, through componentize-py. `sdk/python/neo_entry.py` is the other half of this.

use std::fs;
use std::path::{Path, PathBuf};

use neo_bundled::PYTHON_SDK;
use neo_protocol::{Failure, limits};
use neo_python_neo::conf::Implied;
use neo_registry::files::{copy_source, read_text};
use serde::Deserialize;
use serde_json::json;

use super::toolchain::{MissingToolchain, first_output_line, install, version};
use crate::job::{BuildJob, broken_source, digest, each_line, read, unpack, write_if_changed};

const COMPONENTIZE_PY: &str = "0.25.1";
/// Only wheels of pure Python, for the Python inside that release. A source package would run its own code here.
const PURE_WHEELS: &str =
    "--only-binary=:all: --platform=any --implementation=py --abi=none --python-version=3.14";
const FIX: &str = install(
    "sudo apt install python3 python3-venv",
    "brew install python",
);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    error: Option<String>,
    implied: Option<Implied>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    project: Project,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    dependencies: Vec<String>,
}

pub fn check() -> Result<String, MissingToolchain> {
    let found = version("Python", "python3", "--version", [3, 9], FIX)?;
    let has_venv = first_output_line("python3", &["-c", "import ensurepip, venv"]).map(|_| found);
    has_venv.ok_or(MissingToolchain {
        cause: "Python's `venv` was not found".into(),
        fix: FIX,
    })
}

pub fn compile(
    job: &BuildJob,
    is_for_the_python_neo: bool,
) -> Result<(Vec<u8>, Option<Implied>), Failure> {
    let tools = toolchain(job)?;
    let packages = packages(job, &tools)?;

    job.progress.step("Compiling Python");
    // The neuro's top level runs during the build, and can write to whatever it is shown. So it gets copies.
    let stage = job.stage_with_world(PYTHON_SDK)?;
    let shown = stage.path().join("shown");
    let empty = stage.path().join("empty");
    unpack(PYTHON_SDK, "sdk/python/", &shown)?;
    let copied = copy_source(job.folder, &shown.join("app"))
        .and_then(|()| copy_source(&packages, &shown.join("packages")));
    copied
        .and_then(|()| fs::create_dir_all(empty.join("site-packages")))
        .map_err(|error| Failure::failed(format!("cannot copy its source: {error}")))?;
    let inputs: Vec<&String> = job.manifest.inputs.keys().collect();
    let settings = json!({ "original": is_for_the_python_neo, "inputs": inputs, "environment": job.environment() });
    write_if_changed(&shown.join("settings.json"), &settings.to_string())?;

    let mut componentize = job.command(tools.join("bin/componentize-py"));
    // Without a VIRTUAL_ENV, it would add every package that this machine's Python has.
    componentize
        .current_dir(stage.path())
        .env("VIRTUAL_ENV", empty)
        .env("RUST_BACKTRACE", "0");
    componentize
        .args("--quiet -d wit -w python componentize -p shown neo_entry -o neuro.wasm".split(' '));
    let mut said = Vec::new();
    let succeeded = each_line(&mut componentize, |line| said.push(line.to_owned()))?;

    let report = fs::read(shown.join("report.json"))
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok());
    let Report { error, implied } = report.unwrap_or_default();
    if !succeeded {
        error
            .unwrap_or_else(|| said.join("\n"))
            .lines()
            .for_each(|line| job.progress.line(line));
        return Err(broken_source());
    }
    Ok((read(&stage.path().join("neuro.wasm"))?, implied))
}

fn toolchain(job: &BuildJob) -> Result<PathBuf, Failure> {
    let python = check()?;
    let _ = fs::create_dir_all(job.cache);
    // A virtual environment works only where it was made, and only with the Python that made it.
    let place = digest((
        job.cache
            .canonicalize()
            .unwrap_or_else(|_| job.cache.into()),
        python,
    ));
    job.installed(&format!("python-{COMPONENTIZE_PY}-{place}"), |tools| {
        job.progress.step(&format!(
            "Installing componentize-py {COMPONENTIZE_PY}, once"
        ));
        let failure =
            format!("Python could not make a virtual environment; to fix that, run: {FIX}");
        job.quietly(
            job.command("python3").args(["-I", "-m", "venv"]).arg(tools),
            &failure,
        )?;
        let failure = "pip could not install componentize-py; check your network, then build again";
        job.quietly(
            pip(job, tools).arg(format!("componentize-py=={COMPONENTIZE_PY}")),
            failure,
        )
    })
}

fn pip(job: &BuildJob, tools: &Path) -> std::process::Command {
    let mut pip = job.command(tools.join("bin/python"));
    // With -I, a module in the neuro's folder cannot take the place of one of pip's.
    pip.args([
        "-I",
        "-m",
        "pip",
        "install",
        "--disable-pip-version-check",
        "--no-input",
        "--no-compile",
    ]);
    pip
}

/// The folder with what `requirements.txt` and `pyproject.toml` name.
fn packages(job: &BuildJob, tools: &Path) -> Result<PathBuf, Failure> {
    let text =
        |name| read_text(job.folder, name, limits::TEXT_FILE_BYTES).map_err(Failure::invalid_input);
    let pyproject: Pyproject = neo_policy::read_toml(&text("pyproject.toml")?.unwrap_or_default())
        .map_err(|why| Failure::invalid_input(format!("pyproject.toml: {why}")))?;
    let named = pyproject.project.dependencies;
    let listed = text("requirements.txt")?.unwrap_or_default();
    let lines: Vec<&str> = listed
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    // What names another file can change while its text stays the same.
    let files = lines
        .iter()
        .filter_map(|line| fs::read(job.folder.join(line.rsplit([' ', '=']).next()?)).ok());

    job.installed(&format!("python-packages-{}", digest((COMPONENTIZE_PY, &named, &lines, files.collect::<Vec<_>>()))), |packages| {
        if named.is_empty() && lines.is_empty() {
            return Ok(());
        }
        job.progress.step("Installing its Python packages");
        let mut pip = pip(job, tools);
        pip.args(PURE_WHEELS.split(' ')).arg("--target").arg(packages);
        pip.args(["-r", "requirements.txt"].iter().filter(|_| !lines.is_empty())).arg("--").args(&named);
        let failure = "pip could not install its packages; each must exist, and have a wheel of pure Python, \
                       since native code does not run in wasm";
        job.quietly(&mut pip, failure)
    })
}
