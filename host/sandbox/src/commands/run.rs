//! Checks a command against the grant, and then mocks it, or runs and records it.

use std::time::Duration;

use neo_outside::command::Captured;
use neo_policy::recorder::{Bytes, RecordedCommand};
use neo_policy::sandbox::{CallEnv, CommandOutput};
use neo_policy::script::{Stdio, Streams};
use neo_protocol::{Ends, Failure, limits};

use super::host::CommandHost;
use super::request::CommandRequest;
use super::{jailed, unconfined};
use crate::state::InstanceState;

/// Of each stream, in the failure of a command that was ended.
const LAST_OUTPUT_BYTES: usize = 1_200;
const SHOWN_EVERY: Duration = Duration::from_millis(200);

/// With attached streams, the output has only the exit code.
pub(crate) async fn run(
    state: &mut InstanceState,
    request: CommandRequest,
) -> Result<CommandOutput, Failure> {
    state.capabilities.grant.check_command(&request.argv)?;
    state.capabilities.commands_run += 1;
    if state.capabilities.commands_run > limits::COMMANDS {
        return Err(Failure::quota(format!(
            "one call may run {} commands at most",
            limits::COMMANDS
        )));
    }
    let stdin = match &request.streams {
        Streams::Captured(stdin) => stdin.clone(),
        Streams::Attached(_) => Default::default(),
    };
    if let Some(mock_io) = &state.env.mock_io {
        return mock_io.command(&request.argv, &stdin);
    }

    let captured = Captured::new(stdin);
    let refused_before = state.access_log.refusals();
    let stdio: &dyn Stdio = match &request.streams {
        Streams::Captured(_) => &captured,
        Streams::Attached(stdio) => stdio.rewind().map(|()| &**stdio)?,
    };
    let host = CommandHost::of(state)?;
    let running = async {
        match host.grant.runs_jailed_commands() {
            true => Box::pin(jailed::run(&host, &request, stdio)).await,
            false => Box::pin(unconfined::run(&host, &request, stdio)).await,
        }
    };
    let exit_code = tokio::select! {
        exit_code = running => exit_code,
        never = show_as_it_comes(&host, &captured) => never,
    };
    // The command saw only an error number or a status, and may not have passed even that on.
    for refusal in host
        .access_log
        .refusals()
        .iter()
        .filter(|refusal| !refused_before.contains(refusal))
    {
        captured.write_stderr(format!("neo: {}\n", refusal.message).as_bytes());
    }
    let ran = match exit_code {
        Ok(exit_code) => Ok(captured.take(exit_code)),
        Err(failure) => Err(with_its_output(failure, &captured.take(None))),
    };
    record(&host.env, &request.argv, &ran);
    ran
}

async fn show_as_it_comes<Never>(host: &CommandHost, captured: &Captured) -> Never {
    loop {
        tokio::time::sleep(SHOWN_EVERY).await;
        let latest = captured.take_latest();
        if let Some(services) = host.services.as_ref().filter(|_| !latest.is_empty()) {
            services.stream_log(&String::from_utf8_lossy(&latest));
        }
    }
}

/// It shows where a command hung, or what it had found.
fn with_its_output(mut failure: Failure, output: &CommandOutput) -> Failure {
    for (name, bytes) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        let text = String::from_utf8_lossy(bytes);
        if !text.trim().is_empty() {
            failure = failure.adding(&format!(
                "its {name} was {:?}",
                Ends::of_text(text.trim(), LAST_OUTPUT_BYTES)
            ));
        }
    }
    failure
}

fn record(env: &CallEnv, argv: &[String], ran: &Result<CommandOutput, Failure>) {
    let Some(recorder) = env
        .recorder
        .as_ref()
        .filter(|recorder| recorder.is_recording())
    else {
        return;
    };
    let bytes = ran
        .as_ref()
        .map_or(0, |output| output.stdout.len() + output.stderr.len());
    let result = ran.as_ref().map(|output| {
        (
            output.exit_code,
            Bytes(output.stdout.clone()),
            Bytes(output.stderr.clone()),
            output.truncated,
        )
    });
    let command = RecordedCommand {
        argv: argv.into(),
        result: result.map_err(|failure| failure.clone().into()),
    };
    recorder.record(bytes + argv.concat().len(), |recorded| {
        recorded.commands.push(command)
    });
}
