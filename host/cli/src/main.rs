//! The `neo` binary: the command line and the terminal.

mod approval;
mod args;
mod chat;
mod commands;
mod exit;
mod keyboard;
mod layout;
mod output;
mod progress;
mod setup;
mod signals;

use std::process::ExitCode;

use neo_protocol::Failure;

use crate::args::{Cli, Command};
use crate::exit::Exit;
use crate::setup::COMPILE_ARGUMENT;

fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([COMPILE_ARGUMENT]) {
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
    ExitCode::from(exit.status())
}

fn start(cli: Cli) -> Result<Exit, Failure> {
    setup::raise_open_file_limit();
    setup::start_logging(&cli.global);
    let mut tasks = tokio::runtime::Builder::new_multi_thread();
    if matches!(cli.command, Some(Command::Mcp { command: None })) {
        // With one client, waking a second thread costs more than it saves. A busy guest gets its own anyway.
        tasks.worker_threads(1);
    }
    let tasks = tasks
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format!("cannot start its threads: {error}")))?;
    let exit = tasks.block_on(commands::run(
        &cli.global,
        cli.command.unwrap_or(Command::Chat(cli.chat)),
    ));
    // A compile or a read of the terminal may still be running, and neither can be interrupted.
    tasks.shutdown_timeout(std::time::Duration::from_millis(200));
    exit
}
