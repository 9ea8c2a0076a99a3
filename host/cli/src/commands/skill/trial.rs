//! `neo skill run --trial`.

use std::path::Path;
use std::sync::Arc;

use neo_protocol::{Failure, Object, text};
use neo_runtime::{Attempt, InstallSource, Neuro, Runtime, Trial};

use super::sections::section;
use crate::args::Global;
use crate::exit::Exit;
use crate::progress::Spinner;
use crate::{output, signals};

/// By its name, or from anywhere that it could be installed from.
pub async fn load(
    runtime: &Runtime,
    named: &str,
    spinner: &Spinner,
) -> Result<Arc<Neuro>, Failure> {
    if neo_policy::check_name(named).is_ok() {
        let loaded = runtime.load(named).await;
        if loaded.is_ok() || !Path::new(named).exists() {
            return loaded;
        }
    }
    runtime
        .fetch(
            &InstallSource::parse(named, Path::new(""))?,
            &|bytes, total| spinner.downloaded(bytes, total),
        )
        .await
}

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    neuro: &Arc<Neuro>,
    params: Object,
    deny: &[String],
) -> Result<Exit, Failure> {
    let trial = runtime
        .trial(neuro, params, deny, signals::stop_token()?)
        .await?;
    if global.json {
        output::json(&trial);
    } else {
        output::aside(output::PLAIN, &describe(&trial));
        output::note(&output::cost(trial.milliseconds, trial.fuel));
        output::json(&trial.out);
    }
    Ok(if trial.ok { Exit::Done } else { Exit::Failed })
}

fn describe(trial: &Trial) -> String {
    let mut parts: Vec<String> = [
        section("It read", trial.read.iter().cloned().collect()),
        section("It looked in vain for", trial.looked_for.clone()),
        section("It wrote", trial.written.iter().cloned().collect()),
        section("It kept in its store", trial.stored.clone()),
        section("It tried to", trial.attempts.iter().map(attempt).collect()),
        section("It was refused", trial.refused.clone()),
    ]
    .into_iter()
    .flatten()
    .collect();
    if parts.is_empty() {
        parts.push("It tried nothing outside its sandbox.".into());
    }
    parts.extend(
        trial
            .incomplete
            .then(|| "It did more than can be listed.".into()),
    );
    parts.extend(section(
        "It logged",
        trial.logs.lines().map(|line| format!("│ {line}")).collect(),
    ));
    format!(
        "A trial, among decoy files. Nothing real was read, changed, sent or run.\n{}",
        parts.join("\n")
    )
}

fn attempt(
    Attempt {
        kind,
        target,
        carries,
    }: &Attempt,
) -> String {
    let what = match kind.as_str() {
        "command" => format!("run `{target}`"),
        "model" => format!("ask the model {target:?}"),
        method => format!("{method} {target}"),
    };
    if carries.is_empty() {
        what
    } else {
        format!("{what}, with {} in it", text::some_of(carries))
    }
}
