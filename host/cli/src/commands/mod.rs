//! The subcommands, and which of them runs.

mod answers;
mod approvals;
mod audit;
mod conversations;
mod doctor;
mod import;
mod jobs;
mod mcp;
mod plan;
mod scenario;
mod secret;
mod serve;
mod skill;
mod undo;
mod worker;

use neo_protocol::Failure;
use neo_runtime::Direction;

use crate::args::{Cli, Command, Global};
use crate::chat::{self, Backend, Remote};
use crate::exit::Exit;
use crate::{output, progress, setup};

pub async fn run(global: &Global, command: Command) -> Result<Exit, Failure> {
    // These have no use for a runtime on this home.
    match &command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                *shell,
                &mut <Cli as clap::CommandFactory>::command(),
                "neo",
                &mut script,
            );
            output::text(&String::from_utf8_lossy(&script));
            return Ok(Exit::Done);
        }
        Command::Scenario(args) => {
            return scenario::run(global, setup::options(global, &command)?, args).await;
        }
        Command::Worker(args) => return worker::run(global, args).await,
        Command::Chat(args) => {
            if let Some(url) = args.server().map_err(Failure::invalid_input)? {
                let home = setup::home(global)?;
                return chat::run(
                    global,
                    Backend::Remote(Remote::new(url, home.clone())?),
                    &home,
                    args,
                )
                .await;
            }
        }
        _ => {}
    }
    let runtime = &match setup::open(global, &command).await {
        Err(failure) if matches!(command, Command::Doctor { .. }) => {
            return Ok(doctor::run(global, Err(failure)).await);
        }
        opened => opened?,
    };
    // A chat draws its own screen, and a server has none.
    if matches!(
        command,
        Command::Skill(_) | Command::Plan(_) | Command::Doctor { .. }
    ) {
        tokio::spawn(progress::show_setup(runtime.clone()));
    }
    let uses_tools = matches!(
        command,
        Command::Skill(_) | Command::Plan(_) | Command::Mcp { .. }
    );
    let exit = match command {
        Command::Scenario(_) | Command::Completions { .. } | Command::Worker(_) => {
            unreachable!("it ran above")
        }
        Command::Mcp { command: None } => serve::on_stdio(runtime).await,
        Command::Mcp {
            command: Some(command),
        } => mcp::run(global, runtime, command).await,
        Command::Schedule(command) => jobs::schedule(global, runtime, command).await,
        Command::Webhook(command) => jobs::webhook(global, runtime, command).await,
        Command::Approvals { command } => approvals::run(global, runtime, command).await,
        Command::Doctor { fetch: None } => Ok(doctor::run(global, Ok(runtime)).await),
        Command::Doctor {
            fetch: Some(archives),
        } => doctor::fetch_and_run(global, runtime, &archives).await,
        Command::Import { dir, no_build } => import::run(global, runtime, &dir, !no_build).await,
        Command::Chat(args) => {
            chat::run(
                global,
                Backend::Local(runtime.clone()),
                runtime.home(),
                &args,
            )
            .await
        }
        Command::Serve(args) => serve::run(global, runtime, args).await,
        Command::Skill(command) => skill::run(global, runtime, command).await,
        Command::Plan(command) => plan::run(global, runtime, command).await,
        Command::Log { limit } => undo::log(global, runtime, limit).await,
        Command::Diff { id } => undo::diff(global, runtime, id).await,
        Command::Undo(args) => undo::restore(global, runtime, Direction::Undo, args).await,
        Command::Redo(args) => undo::restore(global, runtime, Direction::Redo, args).await,
        Command::Record(command) => conversations::run(global, runtime, command).await,
        Command::Secret(command) => secret::run(global, runtime, command),
        Command::Answers { command } => answers::run(global, runtime, command).await,
        Command::Audit(args) => audit::run(global, runtime, args).await,
    };
    runtime.stop().await;
    for warning in runtime.tool_warnings().iter().filter(|_| uses_tools) {
        output::warning(warning);
    }
    exit
}
