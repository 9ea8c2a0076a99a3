//! `neo scenario`.

use std::sync::Arc;

use neo_protocol::{Failure, text};
use neo_runtime::{Answer, Options, Question, Total};
use neo_scenario::{Observer, Scenario, ScenarioSetup, StepReport, Verdict};
use serde_json::json;

use crate::args::{Global, ScenarioArgs};
use crate::exit::Exit;
use crate::{approval, keyboard, output, setup, signals};

pub async fn run(global: &Global, options: Options, args: &ScenarioArgs) -> Result<Exit, Failure> {
    // All are read first, so that a slip in the last does not wait for the others to run.
    let scenarios = args
        .files
        .iter()
        .map(|file| Scenario::read(file))
        .collect::<Result<Vec<_>, _>>()?;
    scenarios
        .iter()
        .flat_map(|scenario| &scenario.warnings)
        .for_each(|warning| output::warning(warning));
    let write_junit = |xml: Vec<u8>| {
        let Some(file) = &args.junit else {
            return Ok(());
        };
        let written = file
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(file, xml));
        written.map_err(|error| {
            Failure::invalid_input(format!("cannot write {}: {error}", file.display()))
        })
    };
    // An earlier run's results must not outlast this one's start.
    write_junit(Vec::new())?;
    let shared = ScenarioSetup {
        sandbox: Arc::new(setup::local_sandbox(options.home.create()?.code_cache())?),
        options,
        keeps_the_home: global.home_is_typed,
        keeps_the_workspace: global.workspace.is_some(),
        is_live: args.live,
        timeout: args.timeout,
        stop: signals::stop_token()?,
    };
    let mut reports = Vec::new();
    for scenario in scenarios.iter().take_while(|_| !shared.stop.is_cancelled()) {
        if !global.json {
            output::line(&scenario.file);
        }
        reports.push(
            shared
                .run(
                    scenario,
                    &mut Printer {
                        is_silent: global.json,
                        is_scoring: args.live,
                    },
                )
                .await?,
        );
    }
    write_junit(
        neo_scenario::junit(&reports).map_err(|error| Failure::failed(error.to_string()))?,
    )?;
    let [passed, failed, skipped] =
        [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(|verdict| {
            reports
                .iter()
                .map(|report| report.count(verdict))
                .sum::<usize>()
        });
    let usage: Total = reports
        .iter()
        .flat_map(|report| &report.steps)
        .map(|step| step.usage)
        .sum();
    let solved = reports
        .iter()
        .filter(|report| report.count(Verdict::Passed) == report.steps.len())
        .count();
    let summary = json!({ "passed": passed, "failed": failed, "skipped": skipped, "solved": solved, "usage": usage, "scenarios": reports });
    global.report(&summary, || {
        let score = if args.live {
            format!(
                "\nScore: {solved} of {} files, with {usage}",
                scenarios.len()
            )
        } else {
            String::new()
        };
        format!("{passed} passed, {failed} failed, {skipped} skipped{score}")
    });
    Ok(if failed == 0 && reports.len() == scenarios.len() {
        Exit::Done
    } else {
        Exit::Failed
    })
}

struct Printer {
    is_silent: bool,
    is_scoring: bool,
}

impl Observer for Printer {
    fn step_ended(&mut self, step: &StepReport) {
        let (mark, detail) = match step.verdict {
            Verdict::Passed => ('✓', output::time(step.seconds * 1000.0)),
            Verdict::Failed => ('✗', output::time(step.seconds * 1000.0)),
            Verdict::Skipped => ('-', "skipped".into()),
        };
        let detail = if self.is_scoring && step.usage.model_calls > 0 {
            format!("{detail}, {}", step.usage)
        } else {
            detail
        };
        let reply = step.reply.lines().map(|line| format!("\n    │ {line}"));
        let faults = step
            .faults
            .iter()
            .flat_map(|fault| fault.lines())
            .map(|line| format!("\n    {line}"));
        if !self.is_silent {
            let message = text::shorten(&text::one_line(&step.text), 100).into_owned();
            output::line(&format!(
                "{mark} {message}  {detail}{}",
                reply.chain(faults).collect::<String>()
            ));
        }
    }

    async fn ask(&mut self, question: &Question) -> Option<Answer> {
        if keyboard::has_a_person() && !self.is_scoring {
            Some(approval::ask(question).await)
        } else {
            None
        }
    }
}
