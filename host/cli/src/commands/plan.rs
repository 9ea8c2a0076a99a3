//! `neo plan check` and `neo plan run`.

use std::path::Path;

use neo_protocol::{Failure, TurnStatus, json, limits, text};
use neo_runtime::Runtime;
use serde_json::Value;

use crate::args::{Global, PlanCommand};
use crate::exit::Exit;
use crate::{output, signals};

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    command: PlanCommand,
) -> Result<Exit, Failure> {
    let (PlanCommand::Check { file } | PlanCommand::Run { file }) = &command;
    let plan = read_json(file)?;
    if let PlanCommand::Check { .. } = command {
        let check = runtime.check_plan(&plan).await;
        match (global.json, check.ok) {
            (true, _) => output::json(&check),
            (false, true) => {
                output::line("The plan has no faults.");
                check
                    .flows
                    .iter()
                    .for_each(|flow| output::line(&format!("⚠ {}", flow.sentence)));
            }
            (false, false) => check
                .faults
                .iter()
                .for_each(|fault| output::line(&fault.to_string())),
        }
        return Ok(if check.ok { Exit::Done } else { Exit::Invalid });
    }
    Ok(
        match crate::approval::with_prompts(
            runtime,
            runtime.run_plan(&plan, signals::stop_token()?),
        )
        .await
        {
            Ok(run) => {
                output::json(&run);
                if run.status == TurnStatus::Completed {
                    Exit::Done
                } else {
                    Exit::Failed
                }
            }
            Err(rejected) => {
                output::json(&rejected);
                Exit::Invalid
            }
        },
    )
}

/// `-` is stdin.
pub fn read_json(file: &Path) -> Result<Value, Failure> {
    let (name, source) = match file.to_str() {
        Some("-") => (
            "stdin".to_owned(),
            text::read(std::io::stdin(), limits::REQUEST_BYTES),
        ),
        _ => (
            file.display().to_string(),
            std::fs::File::open(file).and_then(|file| text::read(file, limits::REQUEST_BYTES)),
        ),
    };
    let source =
        source.map_err(|error| Failure::invalid_input(format!("cannot read {name}: {error}")))?;
    json::parse(&source)
        .map_err(|error| Failure::invalid_input(format!("{name} is not valid JSON: {error}")))
}
