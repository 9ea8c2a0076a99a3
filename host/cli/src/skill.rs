//! `neo skill`.

use std::path::Path;

use neo_protocol::{Failure, Object, json};
use neo_runtime::{Described, DirectCall, Runtime};
use serde_json::Value;

use crate::args::{Global, SkillCommand};
use crate::progress::Spinner;
use crate::{Exit, authoring, describe, output, plan, signals};

pub async fn run(global: &Global, runtime: &Runtime, command: SkillCommand) -> Result<Exit, Failure> {
    let show = |neuro: Described, words: fn(&Described) -> String| global.report(&neuro, || words(&neuro));
    match command {
        SkillCommand::New { name, lang, dir } => authoring::create(global, runtime, &name, lang.into(), dir)?,
        SkillCommand::Build { target, watch: false } => authoring::build(global, runtime, &target).await?,
        SkillCommand::Build { target, watch: true } => authoring::watch(global, runtime, &target).await?,
        SkillCommand::Test { target } => return authoring::test(global, runtime, &target).await,
        SkillCommand::List => {
            let neuros = runtime.neuros().await?;
            global.report(&neuros, || describe::table(&neuros));
            runtime.problems().iter().for_each(|problem| output::warning(&problem.to_string()));
        }
        SkillCommand::Show { name } => {
            for name in runtime.members(&name) {
                show(runtime.describe(&name).await?, describe::in_full);
            }
        }
        SkillCommand::Grant { name, allow } => {
            for name in runtime.members(&name) {
                show(runtime.grant(&name, &allow).await?, describe::granted);
            }
        }
        SkillCommand::Revoke { name } => {
            for name in runtime.members(&name) {
                show(runtime.revoke(&name).await?, describe::revoked);
            }
        }
        SkillCommand::Run { name, arguments, params } => {
            return call(runtime, &name, &arguments, params.as_deref()).await;
        }
    }
    Ok(Exit::Done)
}

async fn call(
    runtime: &Runtime,
    name: &str,
    arguments: &[String],
    params: Option<&str>,
) -> Result<Exit, Failure> {
    let mut params = params.map_or_else(|| Ok(Object::new()), read_params)?;
    let compiling = Spinner::if_slow(&format!("Compiling {name} for this machine, once"));
    let neuro = runtime.load(name).await?;
    drop(compiling);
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
