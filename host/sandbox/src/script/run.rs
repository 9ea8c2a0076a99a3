//! A script's first process, its streams, and the call's outcome.

use std::pin::pin;
use std::sync::Arc;

use neo_outside::Pools;
use neo_outside::command::Captured;
use neo_policy::sandbox::{Call, CommandOutput, Outcome};
use neo_policy::script::{CommandResult, Native, Script, ScriptKind, Stdio, Streams};
use neo_protocol::{Failure, limits};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

use super::processes::Processes;
use crate::call::{in_slots, report, supervise};
use crate::commands::{self, CommandRequest, SkillParts};
use crate::logs::Logs;
use crate::outcome::{self, CallEnd};
use crate::state::{self, InstanceState};
use crate::stdin::AttachedStdin;

pub(crate) async fn run(
    processes: Arc<Processes>,
    pools: Arc<Pools>,
    call: Call,
    script: Script,
) -> Outcome {
    // All at once, since instances that wait for room for others could fill the pool. One is for compiling Python.
    let slots = match script.kind {
        ScriptKind::Neuro => 2,
        ScriptKind::Command => limits::PROCESS_DEPTH + 1,
    };
    let shared = processes.shared.clone();
    in_slots(&shared, slots, true, call, |call| async move {
        match script.native.clone() {
            Some(native) => in_the_jail(&processes, &pools, call, script, native).await,
            None => first_process(processes, pools, call, script).await,
        }
    })
    .await
}

async fn in_the_jail(
    processes: &Processes,
    pools: &Arc<Pools>,
    call: Call,
    script: Script,
    native: Native,
) -> Result<Outcome, Failure> {
    let shared = &processes.shared;
    let budget = call.grant.limits();
    let mut state = InstanceState::new(&call, None, pools, &shared.reservations)?;
    let request = CommandRequest {
        argv: script.process.argv,
        streams: script.streams,
        timeout: None,
        skill: Some(SkillParts {
            files: script.own_files.map(|own| own.files).unwrap_or_default(),
            native,
            variables: script.process.env,
        }),
    };
    let clock = state.clock.clone();
    let running = async {
        Ok(commands::run(&mut state, request)
            .await
            .map(|output| as_json(&output)))
    };
    let end = supervise(shared, &call, &clock, pin!(running)).await;
    let report = report(&state, budget.fuel);
    let result = match end {
        CallEnd::Returned(Ok(result)) => result,
        end => outcome::of(end, &report, &budget),
    };
    Ok(Outcome { result, report })
}

async fn first_process(
    processes: Arc<Processes>,
    pools: Arc<Pools>,
    call: Call,
    script: Script,
) -> Result<Outcome, Failure> {
    let Script {
        kind,
        mut process,
        streams,
        own_files,
        ..
    } = script;
    let shared = processes.shared.clone();
    let budget = call.grant.limits();
    // It runs nothing itself, and holds what the call's processes share.
    let mut state = InstanceState::new(&call, None, &pools, &shared.reservations)?;
    if kind == ScriptKind::Command {
        state.session().lay_out_for_a_command();
    }
    own_files
        .into_iter()
        .for_each(|mount| state.session().mount(mount));
    for (name, value) in state::variables(&call.grant) {
        process.env.entry(name).or_insert(value);
    }
    let printed = Arc::new(Captured::new(Default::default()));
    let wasi = connect(kind, &streams, &printed, &state)?;

    let mut fuel = budget.fuel;
    let mut exit_code = None;
    let clock = state.clock.clone();
    let guest = async {
        let interpreter = processes.prepare(&mut state, &process).await?;
        let (status, returned) = processes
            .start(&mut state, interpreter, process, wasi, &mut fuel)
            .await?;
        match kind {
            ScriptKind::Neuro => returned.ok_or_else(|| I32Exit(status).into()),
            ScriptKind::Command => {
                exit_code = Some(status);
                Ok(Ok(String::new()))
            }
        }
    };
    let end = supervise(&shared, &call, &clock, pin!(guest)).await;

    let Some(exit_code) = exit_code.filter(|_| matches!(end, CallEnd::Returned(_))) else {
        // A command that was ended has no output, so what it printed is its log.
        let CommandOutput { stdout, stderr, .. } = printed.take(None);
        state.logs.keep(&[stdout, stderr].concat());
        let report = report(&state, fuel);
        return Ok(Outcome {
            result: outcome::of(end, &report, &budget),
            report,
        });
    };
    let report = report(&state, fuel);
    // The script saw only error numbers, and may not have passed even those on.
    for refusal in &report.touched.refusals {
        printed.write_stderr(format!("neo: {}\n", refusal.message).as_bytes());
    }
    Ok(Outcome {
        result: Ok(as_json(&printed.take(Some(exit_code)))),
        report,
    })
}

fn as_json(output: &CommandOutput) -> String {
    /// As a shell reports a program that was killed.
    const KILLED: i32 = 137;
    let result = CommandResult {
        exit_code: output.exit_code.unwrap_or(KILLED),
        stdout: as_text(&output.stdout),
        stderr: as_text(&output.stderr),
        truncated: output.truncated,
    };
    serde_json::json!(result).to_string()
}

/// What a command prints goes to `printed`, unless its streams are attached.
fn connect(
    kind: ScriptKind,
    streams: &Streams,
    printed: &Arc<Captured>,
    state: &InstanceState,
) -> Result<WasiCtxBuilder, Failure> {
    let forwarding = |stdio: Arc<dyn Stdio>| {
        let out = stdio.clone();
        let error = stdio;
        [
            Logs::forwarding(move |bytes| out.write_stdout(bytes)),
            Logs::forwarding(move |bytes| error.write_stderr(bytes)),
        ]
    };
    let mut wasi = WasiCtxBuilder::new();
    if let Some(recorder) = &state.env.recorder {
        crate::recording::connect(&mut wasi, recorder, 0)?;
    }
    let [stdout, stderr] = match streams {
        Streams::Captured(stdin) => {
            wasi.stdin(MemoryInputPipe::new(stdin.clone()));
            match kind {
                ScriptKind::Neuro => [state.logs.clone(), state.logs.clone()],
                ScriptKind::Command => forwarding(printed.clone()),
            }
        }
        Streams::Attached(stdio) => {
            stdio.rewind()?;
            wasi.stdin(AttachedStdin::new(stdio.clone()));
            forwarding(stdio.clone())
        }
    };
    wasi.stdout(stdout).stderr(stderr);
    Ok(wasi)
}

/// Control characters take six bytes each in JSON, and could push the output past its limit.
fn as_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|c: char| c < ' ' && !"\t\n\r".contains(c), "\u{fffd}")
}
