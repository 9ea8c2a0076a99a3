//! `neo skill`.

use std::path::{Path, PathBuf};

use neo_policy::sandbox::{Code, Sandbox};
use neo_protocol::{Failure, Object, json, limits, text};
use neo_runtime::{Described, DirectCall, Runtime};
use serde_json::{Value, json};

use crate::args::{Global, Language, SkillCommand};
use crate::wiring::Wired;
use crate::{Exit, describe, output, plan, signals};

pub async fn run(global: &Global, wired: &Wired, command: SkillCommand) -> Result<Exit, Failure> {
    let runtime = &wired.runtime;
    let show = |neuro: Described, words: fn(&Described) -> String| global.report(&neuro, || words(&neuro));
    match command {
        SkillCommand::New { name, lang: Language::Rust, dir } => create(global, runtime, &name, dir)?,
        SkillCommand::Build { target } => build(global, wired, &target).await?,
        SkillCommand::List => {
            let neuros = runtime.neuros().await?;
            global.report(&neuros, || describe::table(&neuros));
            runtime.problems().iter().for_each(|problem| output::warning(&problem.to_string()));
        }
        SkillCommand::Show { name } => show(runtime.describe(&name).await?, describe::in_full),
        SkillCommand::Grant { name, allow } => show(runtime.grant(&name, &allow).await?, describe::granted),
        SkillCommand::Revoke { name } => show(runtime.revoke(&name).await?, describe::revoked),
        SkillCommand::Run { name, arguments, params } => {
            return call(runtime, &name, &arguments, params.as_deref()).await;
        }
    }
    Ok(Exit::Done)
}

fn create(global: &Global, runtime: &Runtime, name: &str, dir: Option<PathBuf>) -> Result<(), Failure> {
    let folder = neo_builder::create(&dir.clone().unwrap_or_else(|| runtime.home().skills()), name)?;
    let target =
        if dir.is_some() { text::shell_word(&folder.display().to_string()) } else { name.to_owned() };
    global.report(&json!({ "name": name, "folder": folder.display().to_string() }), || {
        format!(
            "Made {}\nEdit src/lib.rs and neuro.toml there, then run: neo skill build {target}",
            folder.display()
        )
    });
    Ok(())
}

async fn build(global: &Global, Wired { runtime, sandbox }: &Wired, target: &Path) -> Result<(), Failure> {
    let folder = match target.to_str().filter(|name| neo_policy::check_name(name).is_ok()) {
        Some(name) if !target.join("neuro.toml").exists() => runtime.folder_of(name)?,
        _ => target
            .canonicalize()
            .map_err(|error| Failure::invalid_input(format!("cannot use {}: {error}", target.display())))?,
    };
    let built = tokio::task::block_in_place(|| neo_builder::build(&folder, &runtime.home().build_cache()))?;
    // This proves that it links before it replaces anything, and leaves it compiled for whoever calls it next.
    let linked = sandbox.load(Code { wasm: built.wasm.as_slice().into(), bundled: false }).await;
    linked.map_err(|why| Failure::failed(format!("it was built, but nothing was replaced: {why}")))?;
    let file = built.put_in_place()?;

    let name = &built.manifest.name;
    // Loading it also makes it the last good version.
    let is_live = runtime.load(name).await.is_ok_and(|neuro| Path::new(&neuro.origin.to_string()) == folder);
    let granted = is_live && runtime.describe(name).await?.granted;
    global.report(
        &json!({ "name": name, "file": file.display().to_string(), "live": is_live, "granted": granted }),
        || {
            let next = match (is_live, granted) {
                (true, true) => format!("It is live. Try: neo skill run {name}"),
                (true, false) => format!(
                    "It needs your consent. See `neo skill show {name}`, then run: neo skill grant {name}"
                ),
                (false, _) => format!(
                    "To use it, give Neo --skills {}",
                    text::shell_word(&folder.display().to_string())
                ),
            };
            format!("Built {} ({} KiB)\n{next}", file.display(), built.wasm.len().div_ceil(limits::KIB))
        },
    );
    Ok(())
}

async fn call(
    runtime: &Runtime,
    name: &str,
    arguments: &[String],
    params: Option<&str>,
) -> Result<Exit, Failure> {
    let mut params = params.map_or_else(|| Ok(Object::new()), read_params)?;
    let neuro = runtime.load(name).await?;
    for (key, value) in
        DirectCall::params_from_words(arguments, &neuro.manifest).map_err(Failure::invalid_input)?
    {
        if params.insert(key.clone(), value).is_some() {
            return Err(Failure::invalid_input(format!(
                "`{key}` is both in --params and an argument; remove one"
            )));
        }
    }
    runtime.problems_of(name).iter().for_each(|problem| output::warning(&problem.to_string()));

    let called =
        crate::approval::attending(runtime, runtime.run(&neuro, params, signals::stop_token()?)).await;
    if !called.report.logs.is_empty() {
        output::aside(output::PLAIN, called.report.logs.trim_end());
    }
    output::note(&output::cost(called.elapsed.as_secs_f64() * 1000.0, called.report.fuel));
    output::json(&called.result?);
    Ok(Exit::Done)
}

fn read_params(text: &str) -> Result<Object, Failure> {
    let params = match text {
        "-" => plan::read_json(Path::new("-"))?,
        _ => json::parse(text)
            .map_err(|error| Failure::invalid_input(format!("--params is not valid JSON: {error}")))?,
    };
    match params {
        Value::Object(params) => Ok(params),
        other => Err(Failure::invalid_input(format!(
            "--params must be a JSON object, not {}",
            json::describe(&other)
        ))),
    }
}
