//! Runs one `bash -c LINE`. Its files are WASI's, and its `python`, `node` and `curl` go through Neo's bridge.

#![cfg(target_family = "wasm")]

mod curl;
mod filesystem;
mod form;
mod programs;

use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use bashkit::{Bash, ExecOptions, ExecResult, ExecutionLimits, MemoryLimits, SessionLimits};
use neo_bridge::Process;

/// These need a network of their own or a terminal.
const LEFT_OUT: [&str; 4] = ["http", "nano", "vi", "wget"];
const USAGE_ERROR: i32 = 2;

struct Shell;

neo_bridge::export!(Shell);

impl neo_bridge::Guest for Shell {
    fn run_process() -> i32 {
        let result =
            run().unwrap_or_else(|error| ExecResult::err(format!("bash: {error}\n"), USAGE_ERROR));
        let mut stdout = io::stdout();
        let _ = stdout
            .write_all(result.stdout.as_bytes())
            .and_then(|()| stdout.flush());
        let _ = io::stderr().write_all(result.stderr.as_bytes());
        result.exit_code
    }
}

fn run() -> Result<ExecResult, Box<dyn std::error::Error>> {
    let process = Process::own()?;
    let [_, _, line] = process.argv.as_slice() else {
        return Err("it takes only -c LINE".into());
    };
    // bashkit takes its input whole, so a terminal's would have to be typed before anything ran.
    let mut stdin = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().read_to_end(&mut stdin)?;
    }
    let mut options = ExecOptions::new();
    if !stdin.is_empty() {
        options = options.stdin(stdin);
    }
    let tasks = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    Ok(tasks.block_on(async { shell(&process).exec_with_options(line, options).await })?)
}

fn shell(process: &Process) -> Bash {
    let mut builder = Bash::builder()
        .fs(Arc::new(filesystem::Wasi))
        .cwd(&process.cwd)
        .username("user")
        .hostname("neo")
        .limits(limits())
        .session_limits(SessionLimits::unlimited())
        .memory_limits(MemoryLimits {
            max_variable_count: usize::MAX,
            max_total_variable_bytes: usize::MAX,
            max_array_entries: usize::MAX,
            max_function_count: usize::MAX,
            max_function_body_bytes: usize::MAX,
        })
        .builtin_filter(|name| !LEFT_OUT.contains(&name))
        .builtin("curl", Box::new(curl::Curl));
    for (name, command) in programs::ALL {
        builder = builder.builtin(name, Box::new(command));
    }
    for (name, value) in &process.env {
        builder = builder.env(name, value);
    }
    builder.build()
}

/// Neo's fuel, memory and time bound it. The shell's own limits would stop ordinary scripts, or cut what they print.
fn limits() -> ExecutionLimits {
    const NEVER: Duration = Duration::from_secs(7 * 24 * 60 * 60);
    const MORE_THAN_FITS: usize = usize::MAX / 2;
    ExecutionLimits {
        max_work_units: u64::MAX / 2,
        max_aggregate_input_bytes: u64::MAX / 2,
        max_live_intermediate_bytes: u64::MAX / 2,
        max_parser_operations: MORE_THAN_FITS,
        max_stdout_bytes: MORE_THAN_FITS,
        max_stderr_bytes: MORE_THAN_FITS,
        max_word_split_fields: MORE_THAN_FITS,
        max_word_split_bytes: MORE_THAN_FITS,
        timeout: NEVER,
        parser_timeout: NEVER,
        ..ExecutionLimits::cli()
    }
}
