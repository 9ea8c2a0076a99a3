//! The commands that work on the record: conversations, tasks, replays, workflows and goals.

use neo_protocol::{Failure, TurnId, topic};
use neo_store::NewEvent;
use serde_json::json;

use crate::journal::Journal;
use crate::state::State;
use crate::{CancellationToken, Format, Goal, Listed, Runtime, render};

const SHOWN: u32 = 30;

impl Runtime {
    /// `rest` is all after the command's name, as it was typed. `None` if that is not in the command's form.
    pub(super) async fn command_on_the_record(
        &self,
        name: &str,
        rest: &str,
        state: &State,
        journal: &Journal,
        cancel: &CancellationToken,
    ) -> Result<Option<Vec<NewEvent>>, Failure> {
        let (cid, block) = (&journal.cid, |text: String| render::fenced(&text, ""));
        let mut events = Vec::new();
        let reply = match (name, &rest.split_whitespace().collect::<Vec<_>>()[..]) {
            ("/rewind", flags @ ([] | ["--force"])) => {
                return self.rewind(journal, state, !flags.is_empty()).await.map(Some);
            }
            ("/history", []) => {
                let mut tree = self.tree(cid, SHOWN).await?;
                tree.history.retain(|task| task.turn != journal.turn);
                tree.conversation.turns -= 1;
                block(tree.to_string())
            }
            ("/fork", turn @ ([] | [_])) => {
                let fork =
                    self.fork(cid, turn.first().map(|turn| turn.parse()).transpose()?, journal.from).await?;
                events.push(NewEvent::new(topic::FORK, json!({ "cid": fork })));
                format!("Forked `{cid}` as `{fork}`. The two share the workspace.")
            }
            ("/tasks", all @ ([] | ["all"])) => {
                let mut tasks = self.tasks(all.is_empty().then_some(cid), SHOWN * 10).await?;
                tasks.retain(|task| !task.command && task.turn != journal.turn);
                tasks.truncate(SHOWN as usize);
                block(Listed::list(&tasks))
            }
            ("/trace", turn @ ([] | [_])) => {
                block(self.trace(self.turn_meant(turn.first(), journal).await?).await?.to_string())
            }
            ("/replay", words) => {
                let turn = words.first().filter(|word| !word.starts_with("--"));
                match (&words[usize::from(turn.is_some())..], self.turn_meant(turn, journal).await?) {
                    (flags @ ([] | ["--current"]), turn) => {
                        block(self.replay(turn, !flags.is_empty(), cancel.clone()).await?.to_string())
                    }
                    (["--save", node], turn) => self.save_case(turn, node, cancel.clone()).await?.to_string(),
                    _ => return Ok(None),
                }
            }
            ("/workflow", [] | ["list"]) => block(Listed::list(&self.workflows().await?)),
            ("/workflow", ["show", name]) => self.workflow(name).await?.to_string(),
            ("/workflow", ["delete", name]) => format!(
                "Deleted `{name}`. Its files are in `{}`.",
                self.delete_workflow(name).await?.display()
            ),
            ("/workflow", ["save", name, ..]) => {
                let words =
                    shell_words::split(rest).map_err(|_| Failure::invalid_input("a quote is not closed"))?;
                let workflow = self.save_workflow(cid, name, words.get(2..).unwrap_or_default()).await?;
                let mut state = state.clone();
                state.saved.retain(|saved| saved != name);
                state.saved.push((*name).into());
                events.push(crate::state::state_event(&state));
                format!("Saved `{name}`. {workflow}")
            }
            ("/goal", _) => {
                let mut changed = state.clone();
                let reply = Goal::command(&mut changed.goal, rest, journal.turn)?;
                events.extend((changed != *state).then(|| crate::state::state_event(&changed)));
                reply
            }
            ("/conversations", []) => block(Listed::list(
                &self.conversations().await?.into_iter().take(SHOWN as usize).collect::<Vec<_>>(),
            )),
            ("/conversations", ["delete", _, ..]) => {
                let other = rest["delete".len()..].trim();
                self.delete_conversation(&other.parse()?).await.map(|()| format!("Deleted `{other}`."))?
            }
            ("/search", [_, ..]) => block(Listed::list(&self.search(rest, SHOWN).await?)),
            ("/rename", [_, ..]) => block(self.rename(cid, rest).await?.line()),
            ("/export", format @ ([] | [_])) => {
                let format = format.first().map_or(Ok(Format::default()), |name| name.parse())?;
                format!("Wrote `{}`.", self.export_to_the_home(cid, format).await?.display())
            }
            ("/backup", []) => self.backup(None).await?.to_string(),
            _ => return Ok(None),
        };
        events.push(NewEvent::notice(reply));
        Ok(Some(events))
    }

    async fn turn_meant(&self, given: Option<&&str>, journal: &Journal) -> Result<TurnId, Failure> {
        match given {
            Some(number) => number.parse(),
            None => self.latest_work(&journal.cid, journal.turn).await,
        }
    }
}
