//! JavaScript and TypeScript with npm packages, through esbuild and componentize-js.

use neo_bundled::JS_SDK;
use neo_protocol::{Failure, limits};
use neo_registry::files::read_text;
use serde_json::{Value, json};

use super::toolchain::{MissingToolchain, first_output_line, install, version};
use crate::job::{BuildJob, digest, read, unpack, write_if_changed};

const FIX: &str = install("conda install -c conda-forge nodejs", "brew install node");
const MAIN_FILES: [&str; 6] = [
    "main.ts",
    "main.js",
    "src/main.ts",
    "src/main.js",
    "index.ts",
    "index.js",
];
/// A package's install scripts would run outside the sandbox, and nothing that ends up in wasm needs them.
const NPM_FLAGS: [&str; 3] = ["--ignore-scripts", "--no-audit", "--no-fund"];

pub fn check() -> Result<String, MissingToolchain> {
    let node = version("Node.js", "node", "--version", [20, 0], FIX)?;
    let npm = first_output_line("npm", &["--version"]).ok_or(MissingToolchain {
        cause: "`npm` was not found".into(),
        fix: FIX,
    })?;
    Ok(format!("Node.js {node}, npm {npm}"))
}

pub fn compile(job: &BuildJob) -> Result<Vec<u8>, Failure> {
    check()?;
    let source = read_text(job.folder, "package.json", limits::TEXT_FILE_BYTES)
        .map_err(Failure::invalid_input)?;
    let package: Value = neo_policy::read_json(&source.unwrap_or_default())
        .map_err(|why| Failure::invalid_input(format!("package.json: {why}")))?;
    let mut candidates = package["main"].as_str().into_iter().chain(MAIN_FILES);
    let main = candidates
        .find(|file| job.folder.join(file).is_file())
        .ok_or_else(|| {
            Failure::invalid_input(
                "it has no main.ts or main.js; add one, or name another as `main` in package.json",
            )
        })?;

    let pinned = JS_SDK
        .iter()
        .find(|(path, _)| path.ends_with("package-lock.json"));
    let tools = job.installed(&format!("javascript-{}", digest(pinned)), |tools| {
        job.progress
            .step("Installing esbuild and componentize-js, once");
        unpack(JS_SDK, "sdk/js/", tools)?;
        write_if_changed(&tools.join("package.json"), r#"{"type": "module"}"#)?;
        let failure = "npm could not install the toolchain; check your network, then build again";
        job.quietly(
            job.command("npm")
                .current_dir(tools.join("compiled"))
                .arg("ci")
                .args(NPM_FLAGS),
            failure,
        )
    })?;
    unpack(JS_SDK, "sdk/js/", &tools)?;
    install_packages(job, &package)?;

    job.progress.step("Bundling JavaScript");
    let stage = job.stage_with_world(JS_SDK)?;
    let settings = json!({ "main": main, "environment": job.environment() });
    write_if_changed(&stage.path().join("settings.json"), &settings.to_string())?;
    job.compile(
        job.command("node")
            .arg(tools.join("compiled/build.js"))
            .arg(stage.path()),
    )?;
    read(&stage.path().join("neuro.wasm"))
}

fn install_packages(job: &BuildJob, package: &Value) -> Result<(), Failure> {
    let has_any = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| package[key].as_object().is_some_and(|all| !all.is_empty()));
    let changed = |file: &str| {
        job.folder
            .join(file)
            .metadata()
            .and_then(|file| file.modified())
            .ok()
    };
    if !has_any
        || changed("node_modules/.package-lock.json")
            >= changed("package.json").max(changed("package-lock.json"))
    {
        return Ok(());
    }
    job.progress.step("Installing its npm packages");
    let failure =
        "npm could not install its packages; check the names and versions in package.json";
    job.quietly(job.command("npm").arg("install").args(NPM_FLAGS), failure)
}
