//! `neo skill`.

pub mod authoring;
mod describe;
mod exec;
mod install;
mod publish;
mod review;
mod sections;
mod streams;
mod trial;

use std::path::Path;
use std::sync::Arc;

use neo_protocol::{Failure, Object, json};
use neo_runtime::{Described, DirectCall, Neuro, Runtime};
use serde_json::Value;

use super::plan;
use crate::args::{Global, SkillCommand};
use crate::exit::Exit;
use crate::progress::Spinner;
use crate::{output, signals};

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    command: SkillCommand,
) -> Result<Exit, Failure> {
    let show =
        |neuro: Described, words: fn(&Described) -> String| global.report(&neuro, || words(&neuro));
    match command {
        SkillCommand::New { name, lang, dir } => {
            authoring::create(global, runtime, &name, lang.into(), dir)?
        }
        SkillCommand::Build {
            target,
            watch: false,
        } => authoring::build(global, runtime, &target).await?,
        SkillCommand::Build {
            target,
            watch: true,
        } => authoring::watch(global, runtime, &target).await?,
        SkillCommand::Test { target } => return authoring::test(global, runtime, &target).await,
        SkillCommand::List => {
            let neuros = runtime.neuros().await?;
            global.report(&neuros, || describe::table(&neuros));
            runtime
                .problems()
                .iter()
                .for_each(|problem| output::warning(&problem.to_string()));
        }
        SkillCommand::Show { name } => {
            for name in runtime.members(&name) {
                show(runtime.describe(&name).await?, describe::in_full);
            }
        }
        SkillCommand::Grant {
            name,
            allow,
            inherit_data,
            denials,
        } => {
            for name in runtime.members(&name) {
                if inherit_data {
                    runtime.inherit_data(&name).await?;
                }
                show(
                    runtime.grant(&name, &allow, &denials.deny).await?,
                    describe::granted,
                );
            }
        }
        SkillCommand::Revoke { name } => {
            for name in runtime.members(&name) {
                show(runtime.revoke(&name).await?, describe::revoked);
            }
        }
        SkillCommand::Run {
            name,
            arguments,
            params,
            trial,
            deny,
        } => {
            let params = params
                .as_deref()
                .map_or_else(|| Ok(Object::new()), read_params)?;
            let compiling = Spinner::if_slow(&format!("Compiling {name} for this machine, once"));
            let neuro = if trial {
                trial::load(runtime, &name, &compiling).await
            } else {
                runtime.load(&name).await
            }?;
            drop(compiling);
            let params = with_arguments(params, &arguments, &neuro)?;
            if trial {
                return trial::run(global, runtime, &neuro, params, &deny).await;
            }
            call(runtime, &neuro, params).await?;
        }
        SkillCommand::Exec { name, words } => {
            return exec::run(global, runtime, &name, &words).await;
        }
        SkillCommand::Install(args) => install::install(global, runtime, args).await?,
        SkillCommand::Update { name } => return install::update(global, runtime, name).await,
        SkillCommand::Rollback { name } => install::roll_back(global, runtime, &name).await?,
        SkillCommand::Remove { name } => install::remove(global, runtime, &name).await?,
        SkillCommand::Publish(args) => publish::publish(global, runtime, args).await?,
        SkillCommand::Key => publish::show_key(global, runtime)?,
    }
    Ok(Exit::Done)
}

fn with_arguments(
    mut params: Object,
    arguments: &[String],
    neuro: &Neuro,
) -> Result<Object, Failure> {
    for (key, value) in
        DirectCall::params_from_words(arguments, &neuro.manifest).map_err(Failure::invalid_input)?
    {
        if params.insert(key.clone(), value).is_some() {
            return Err(Failure::invalid_input(format!(
                "`{key}` is both in --params and an argument; remove one"
            )));
        }
    }
    Ok(params)
}

async fn call(runtime: &Runtime, neuro: &Arc<Neuro>, params: Object) -> Result<(), Failure> {
    runtime
        .problems_of(&neuro.manifest.name)
        .iter()
        .for_each(|problem| output::warning(&problem.to_string()));

    let called =
        crate::approval::with_prompts(runtime, runtime.run(neuro, params, signals::stop_token()?))
            .await;
    if !called.report.logs.is_empty() {
        output::aside(output::PLAIN, called.report.logs.trim_end());
    }
    output::note(&output::cost(
        called.elapsed.as_secs_f64() * 1000.0,
        called.report.fuel,
    ));
    output::json(&called.result?);
    Ok(())
}

fn read_params(text: &str) -> Result<Object, Failure> {
    let params = match text {
        "-" => plan::read_json(Path::new("-"))?,
        _ => json::parse(text).map_err(|error| {
            Failure::invalid_input(format!("--params is not valid JSON: {error}"))
        })?,
    };
    match params {
        Value::Object(params) => Ok(params),
        other => Err(Failure::invalid_input(format!(
            "--params must be a JSON object, not {}",
            json::describe(&other)
        ))),
    }
}
