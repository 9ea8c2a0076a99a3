//! Turns what a guest returned into a checked and labelled result.

use std::time::SystemTime;

use neo_policy::sandbox::Outcome;
use neo_protocol::{FailureKind, text};

use super::checkpoint::CallInputs;
use super::file_labels::take_in_what_was_read;
use super::invoke::{Instance, Invoked};
use super::near_misses;
use super::request::CallRequest;
use crate::exec::labels;
use crate::exec::result::{CallResult, SubRunResult};
use crate::neuros::untrusted_text;

pub(super) struct Validated {
    pub started: SystemTime,
    pub inputs: CallInputs,
    pub instance: Option<Instance>,
    pub result: CallResult,
}

pub(super) async fn validate(
    request: &CallRequest<'_>,
    invoked: Invoked,
    delegated: Option<SubRunResult>,
) -> Validated {
    let CallRequest { run, neuro, .. } = request;
    let Invoked {
        started: (started, clock),
        mut inputs,
        outcome: Outcome {
            result: output,
            report,
        },
        instance,
    } = invoked;
    // Its worker was lost after an effect, which neither a retry nor a new plan may repeat.
    let is_interrupted = output
        .as_ref()
        .is_err_and(|failure| failure.kind == FailureKind::Interrupted);
    if let Some(turn) = run.turn.as_ref().filter(|_| is_interrupted) {
        turn.log.mark_interrupted();
    }
    inputs.delegates = delegated.is_some();
    let mut result = match delegated {
        Some(SubRunResult {
            result,
            labels,
            has_effects,
        }) => CallResult {
            labels,
            is_irreversible: has_effects,
            has_changed: has_effects,
            ..CallResult::new(result)
        },
        None => CallResult::new(output.and_then(|output| neuro.manifest.read_output(&output))),
    };
    result.is_irreversible |= is_interrupted || !report.touched.irreversible.is_empty();
    result.report = report;
    result.elapsed = clock.elapsed();
    if neuro.is_a_strangers() {
        result.report.logs = text::visible(&result.report.logs);
        result.result = result.result.map_err(untrusted_text::clean_failure);
    }
    if let Some(Instance { services, .. }) = &instance {
        if let Err(failure) = result.result {
            result.result =
                Err(Box::pin(near_misses::added_to(failure, run, &services.grant)).await);
        }
        if let Err(failure) = take_in_what_was_read(services, &result) {
            result.result = Err(failure);
        }
        let touched = &result.report.touched;
        result.labels.add(&services.taint.output(neuro, touched));
        // Even after a failure, since what an unconfined command writes is not rolled back.
        if let Some(label_files) =
            services
                .taint
                .file_labels(neuro, touched, &run.host.workspace.path)
        {
            let labelled = Box::pin(labels::remember(run, label_files)).await;
            result.result = result.result.and_then(|output| labelled.map(|()| output));
        }
    }
    Validated {
        started,
        inputs,
        instance,
        result,
    }
}
