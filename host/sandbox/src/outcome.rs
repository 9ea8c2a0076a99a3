//! Turns the way that a call ended into its output or its failure.

use neo_policy::Limits;
use neo_policy::sandbox::Report;
use neo_protocol::{Failure, FailureKind, json, limits, text};
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use crate::bindings::neo::skill::types as wit;

/// The outer error is a trap. The inner one is the guest's own.
pub(crate) type Returned = wasmtime::Result<Result<String, Failure>>;

pub(crate) enum CallEnd {
    Returned(Returned),
    TimedOut,
    Cancelled,
}

pub(crate) fn of(end: CallEnd, report: &Report, budget: &Limits) -> Result<String, Failure> {
    let failure = match end {
        CallEnd::Returned(Ok(Ok(output))) => return Ok(output),
        CallEnd::Returned(Ok(Err(failure))) => failure,
        CallEnd::Returned(Err(error)) => from_error(&error, &report.logs, budget),
        CallEnd::Cancelled => Failure::cancelled(),
        CallEnd::TimedOut => Failure::new(
            FailureKind::Timeout,
            format!("it ran for longer than its {}", budget.timeout_text()),
        )
        .remedy("to allow more, raise `timeout` under [limits] in its neuro.toml"),
    };
    // The guest saw only an error number, so its own account of a refusal is the poorer one.
    let explained = matches!(
        failure.kind,
        FailureKind::Failed | FailureKind::Trap | FailureKind::Denied | FailureKind::Quota
    );
    let Some(refusal) = report
        .touched
        .refusals
        .last()
        .filter(|_| explained)
        .cloned()
    else {
        return Err(failure);
    };
    let said = failure.message.to_lowercase();
    let is_about_it = ["denied", "access", "quota", "may not", "at most"]
        .iter()
        .any(|word| said.contains(word));
    // It may have got over the refusal, and failed for a reason of its own.
    Err(if is_about_it || failure.message == refusal.message {
        refusal
    } else {
        refusal.adding(&format!("then: {}", failure.message))
    })
}

pub(crate) fn from_guest(failure: &wit::Failure) -> Failure {
    let kind = match failure.kind {
        wit::FailureKind::InvalidInput => FailureKind::InvalidInput,
        wit::FailureKind::Denied => FailureKind::Denied,
        wit::FailureKind::Quota => FailureKind::Quota,
        wit::FailureKind::Timeout => FailureKind::Timeout,
        wit::FailureKind::Unsupported | wit::FailureKind::Failed => FailureKind::Failed,
    };
    Failure::new(
        kind,
        text::shorten(&failure.message, limits::FAILURE_MESSAGE_CHARS),
    )
}

/// A command that exits with an error may say why on stdout, as `{error, message}`.
pub(crate) fn from_exit(stdout: &str, logs: &str) -> Failure {
    let said = json::parse(stdout).unwrap_or_default();
    let Some(message) = said["message"].as_str() else {
        return Failure::failed(format!("it exited with an error{}", log_tail(logs)));
    };
    let kind = if said["error"] == "invalid-input" {
        FailureKind::InvalidInput
    } else {
        FailureKind::Failed
    };
    Failure::new(kind, text::shorten(message, limits::FAILURE_MESSAGE_CHARS))
}

fn from_error(error: &wasmtime::Error, logs: &str, budget: &Limits) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return Failure::failed(format!(
            "it exited with status {status} instead of returning{}",
            log_tail(logs)
        ));
    }
    // Wasmtime gives this in place of the limiter's own error.
    if error.is::<wasmtime::GcHeapOutOfMemory<()>>() {
        return crate::memory::over_its_limit(budget.memory);
    }
    let trap = |what: &str| Failure::new(FailureKind::Trap, format!("{what}{}", log_tail(logs)));
    match error.downcast_ref() {
        Some(Trap::OutOfFuel) => Failure::new(
            FailureKind::OutOfFuel,
            format!("it used up its {} fuel", budget.fuel),
        )
        .remedy("to allow more, raise `fuel` under [limits] in its neuro.toml"),
        Some(Trap::StackOverflow) => trap("its stack overflowed"),
        Some(Trap::UnreachableCodeReached) => trap("it crashed"),
        _ => host_limit(error)
            .unwrap_or_else(|| trap(&text::shorten(&error.root_cause().to_string(), 400))),
    }
}

/// Wasmtime keeps most of these errors' types private, so they are known by their messages.
fn host_limit(error: &wasmtime::Error) -> Option<Failure> {
    let message = format!("{error:#}");
    let call_usage = if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || message.contains("handle limit")
    {
        format!("hold {} handles", limits::HANDLES)
    } else if message.contains("fuel allocated for hostcalls") {
        format!(
            "pass {} to Neo at once",
            limits::size(limits::HOST_CALL_BYTES)
        )
    } else if message.contains("size of fields") || message.contains("too many fields") {
        format!("set {} of HTTP headers", limits::size(limits::HEADER_BYTES))
    } else if message.contains("requested len") {
        format!(
            "ask for {} of random bytes at once",
            limits::size(limits::RANDOM_BYTES)
        )
    } else {
        return None;
    };
    Some(Failure::quota(format!("one call may {call_usage} at most")))
}

/// The end of the log, where a panic's message is.
fn log_tail(logs: &str) -> String {
    // Go's stack comes after its panic's message.
    let logs = logs
        .lines()
        .find(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "))
        .unwrap_or(logs);
    let lines = logs
        .lines()
        .rev()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("note: run with"));
    let mut last: Vec<&str> = lines.take(2).collect();
    last.reverse();
    if last.is_empty() {
        String::new()
    } else {
        format!("; its log ends: {}", text::shorten(&last.join(" "), 400))
    }
}
