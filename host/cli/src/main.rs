//! The `neo` binary: wiring and the terminal.

mod args;
mod chat;
mod describe;
mod output;
mod plan;
mod serve;
mod skill;
mod transcript;
mod wiring;

use std::process::ExitCode;

use neo_protocol::{Failure, FailureKind};

use crate::args::{Cli, Command};
use crate::wiring::COMPILE_ARGUMENT;

/// How a command ended, as its exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    /// The work failed.
    Failed = 1,
    /// The request was invalid.
    Invalid = 2,
}

impl Exit {
    fn of(failure: &Failure) -> Self {
        if failure.kind == FailureKind::InvalidInput { Self::Invalid } else { Self::Failed }
    }
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == COMPILE_ARGUMENT) {
        return neo_sandbox::serve_compile().map_or(ExitCode::FAILURE, ExitCode::from);
    }
    let cli = Cli::parse_checked();
    let json = cli.global.json || cli.command.as_ref().is_some_and(Command::prints_json);
    let exit = start(cli).unwrap_or_else(|failure| {
        if json {
            output::json(&failure);
        } else {
            output::error(&failure.to_string());
        }
        Exit::of(&failure)
    });
    ExitCode::from(exit as u8)
}

fn start(cli: Cli) -> Result<Exit, Failure> {
    wiring::raise_open_file_limit();
    let tasks = tokio::runtime::Runtime::new()
        .map_err(|error| Failure::failed(format!("cannot start its threads: {error}")))?;
    let global = &cli.global;
    let exit = tasks.block_on(async {
        match cli.command.unwrap_or(Command::Chat(cli.chat)) {
            Command::Chat(args) => chat::run(global, args).await,
            Command::Serve(args) => serve::run(global, args).await,
            Command::Skill(command) => skill::run(global, command).await,
            Command::Plan(command) => plan::run(global, command).await,
        }
    });
    // A compile or a read of the terminal may still be running, and neither can be interrupted.
    tasks.shutdown_timeout(std::time::Duration::from_millis(200));
    exit
}
