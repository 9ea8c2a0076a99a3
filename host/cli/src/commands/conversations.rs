//! `neo conversations`, `tasks`, `trace`, `replay` and `backup`.

use neo_protocol::{Failure, text};
use neo_runtime::{Authority, Format, Listed, Runtime};
use serde_json::json;

use crate::args::{ConversationCommand, ConversationDataCommand, Global};
use crate::exit::Exit;
use crate::{output, signals};

fn show(global: &Global, value: &(impl serde::Serialize + ToString)) {
    global.report(value, || value.to_string());
}

fn list<T: Listed + serde::Serialize>(global: &Global, all: &[T]) {
    global.report(&all, || T::list(all));
}

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    command: ConversationDataCommand,
) -> Result<Exit, Failure> {
    match command {
        ConversationDataCommand::Conversations { command } => {
            manage(
                global,
                runtime,
                command.unwrap_or(ConversationCommand::List),
            )
            .await?
        }
        ConversationDataCommand::Tasks { cid, limit } => {
            list(global, &runtime.tasks(cid.as_ref(), limit).await?)
        }
        ConversationDataCommand::Trace { turn } => show(global, &runtime.trace(turn).await?),
        ConversationDataCommand::Replay {
            turn,
            save: Some(node),
            ..
        } => show(
            global,
            &runtime
                .save_case(turn, &node, signals::stop_token()?)
                .await?,
        ),
        ConversationDataCommand::Replay {
            turn,
            current,
            save: None,
        } => {
            let replay = runtime
                .replay(turn, current, signals::stop_token()?)
                .await?;
            show(global, &replay);
            return Ok(if replay.same {
                Exit::Done
            } else {
                Exit::Failed
            });
        }
        ConversationDataCommand::Backup { path } => show(global, &runtime.backup(path).await?),
    }
    Ok(Exit::Done)
}

async fn manage(
    global: &Global,
    runtime: &Runtime,
    command: ConversationCommand,
) -> Result<(), Failure> {
    match command {
        ConversationCommand::List => list(global, &runtime.conversations().await?),
        ConversationCommand::History { cid, limit } => {
            show(global, &runtime.tree(&cid, limit).await?)
        }
        ConversationCommand::Search { words, limit } => {
            list(global, &runtime.search(&words.join(" "), limit).await?)
        }
        ConversationCommand::Fork { cid, turn } => {
            let fork = runtime
                .conversation(&runtime.fork(&cid, turn, Authority::Owner).await?)
                .await?;
            global.report(&fork, || {
                format!(
                    "Forked. To go on with it: neo --cid {}",
                    text::shell_word(&fork.cid)
                )
            });
        }
        ConversationCommand::Rename { cid, title } => {
            let renamed = runtime.rename(&cid, &title).await?;
            global.report(&renamed, || renamed.line());
        }
        ConversationCommand::Export { cid } => output::text(
            &runtime
                .export(
                    &cid,
                    if global.json {
                        Format::Json
                    } else {
                        Format::Markdown
                    },
                )
                .await?,
        ),
        ConversationCommand::Delete { cid } => {
            runtime.delete_conversation(&cid).await?;
            global.report(&json!({ "deleted": cid }), || format!("Deleted `{cid}`."));
        }
    }
    Ok(())
}
