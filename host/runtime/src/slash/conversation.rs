//! The commands that work on what is stored: conversations, tasks, replays, workflows and goals.

use neo_events::{EventData, Goal, NewEvent, Todo};
use neo_protocol::{Failure, TurnId, text};

use super::context::{CommandContext, Handled};
use crate::authoring::Workflows;
use crate::conversations::{Conversations, Format, backup};
use crate::exec::ActiveTurn;
use crate::render::Listed;
use crate::testkit::{Replayer, save_case};

const SHOWN: u32 = 30;

/// `rest` is all after the command's name, as it was typed.
pub(super) async fn handle(context: &CommandContext<'_>, name: &str, rest: &str) -> Handled {
    let CommandContext {
        executor,
        conversations,
        turn: current,
        state,
        cancel,
    } = *context;
    let cid = &current.log.cid;
    let block = |lines: String| text::fenced(&lines, "");
    let workflows = Workflows {
        executor,
        conversations,
    };
    let replayer = Replayer {
        executor,
        conversations,
    };
    let mut events = Vec::new();
    let reply = match (name, &rest.split_whitespace().collect::<Vec<_>>()[..]) {
        ("/rewind", flags @ ([] | ["--force"])) => {
            return conversations
                .rewind(current, state, !flags.is_empty())
                .await
                .map(Some);
        }
        ("/usage", []) => conversations.spending(cid).await?.to_string(),
        ("/todo", []) if state.todos.is_empty() => "The list is empty.".into(),
        ("/todo", []) => block(
            state
                .todos
                .iter()
                .map(Todo::line)
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        ("/history", []) => {
            let mut tree = conversations.tree(cid, SHOWN).await?;
            tree.history.retain(|task| task.turn != current.log.turn);
            tree.conversation.turns -= 1;
            block(tree.to_string())
        }
        ("/fork", turn @ ([] | [_])) => {
            let fork = conversations
                .fork(
                    cid,
                    turn.first().map(|turn| turn.parse()).transpose()?,
                    current.from,
                )
                .await?;
            events.push(NewEvent::new(EventData::Fork { cid: fork.clone() }));
            format!("Forked `{cid}` as `{fork}`. The two share the workspace.")
        }
        ("/tasks", all @ ([] | ["all"])) => {
            let mut tasks = conversations
                .tasks(all.is_empty().then_some(cid), SHOWN * 10)
                .await?;
            tasks.retain(|task| !task.command && task.turn != current.log.turn);
            tasks.truncate(SHOWN as usize);
            block(Listed::list(&tasks))
        }
        ("/trace", turn @ ([] | [_])) => block(
            conversations
                .trace(turn_meant(turn.first(), conversations, current).await?)
                .await?
                .to_string(),
        ),
        ("/replay", words) => {
            let turn = words.first().filter(|word| !word.starts_with("--"));
            match (
                &words[usize::from(turn.is_some())..],
                turn_meant(turn, conversations, current).await?,
            ) {
                (flags @ ([] | ["--current"]), turn) => block(
                    replayer
                        .replay(turn, !flags.is_empty(), cancel.clone())
                        .await?
                        .to_string(),
                ),
                (["--save", node], turn) => save_case(&replayer, turn, node, cancel.clone())
                    .await?
                    .to_string(),
                _ => return Ok(None),
            }
        }
        ("/workflow", [] | ["list"]) => block(Listed::list(&workflows.list().await?)),
        ("/workflow", ["show", name]) => workflows.get(name).await?.to_string(),
        ("/workflow", ["delete", name]) => {
            format!(
                "Deleted `{name}`. Its files are in `{}`.",
                workflows.delete(name).await?.display()
            )
        }
        ("/workflow", ["save", name, ..]) => {
            let words = shell_words::split(rest)
                .map_err(|_| Failure::invalid_input("a quote is not closed"))?;
            let workflow = workflows
                .save(cid, name, words.get(2..).unwrap_or_default())
                .await?;
            let mut state = state.clone();
            state.saved.retain(|saved| saved != name);
            state.saved.push((*name).into());
            events.push(NewEvent::new(state.clone()));
            format!("Saved `{name}`. {workflow}")
        }
        ("/goal", _) => {
            let mut changed = state.clone();
            let reply = Goal::command(&mut changed.goal, rest, current.log.turn)?;
            events.extend((changed != *state).then(|| NewEvent::new(changed.clone())));
            reply
        }
        ("/conversations", []) => block(Listed::list(
            &conversations
                .list()
                .await?
                .into_iter()
                .take(SHOWN as usize)
                .collect::<Vec<_>>(),
        )),
        ("/conversations", ["delete", _, ..]) => {
            let other = rest["delete".len()..].trim();
            conversations
                .delete(&other.parse()?)
                .await
                .map(|()| format!("Deleted `{other}`."))?
        }
        ("/search", [_, ..]) => block(Listed::list(&conversations.search(rest, SHOWN).await?)),
        ("/rename", [_, ..]) => block(conversations.rename(cid, rest).await?.line()),
        ("/export", format @ ([] | [_])) => {
            let format = format
                .first()
                .map_or(Ok(Format::default()), |name| name.parse())?;
            format!(
                "Wrote `{}`.",
                conversations
                    .export_to_the_home(cid, format)
                    .await?
                    .display()
            )
        }
        ("/backup", []) => backup(&executor.host, None).await?.to_string(),
        _ => return Ok(None),
    };
    events.push(NewEvent::notice(reply));
    Ok(Some(events))
}

async fn turn_meant(
    given: Option<&&str>,
    conversations: &Conversations,
    current: &ActiveTurn,
) -> Result<TurnId, Failure> {
    match given {
        Some(number) => number.parse(),
        None => {
            conversations
                .latest_work(&current.log.cid, current.log.turn)
                .await
        }
    }
}
