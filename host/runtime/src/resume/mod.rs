//! Takes up the turns of a process that died, or closes those that cannot be.

mod past;
mod recall;
mod unclosed;

use neo_protocol::{ConversationId, Failure, TurnId, TurnStatus, limits, text, topic};
use neo_store::{NewEvent, OpenTurn};
pub(crate) use past::{Asked, Past};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::journal::Journal;
use crate::state::{Opening, Start};
use crate::{Authority, Runtime, presence};

/// How the process was started that took a turn's message. It is a stored format: add only optional keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Begun {
    pub workspace: String,
    #[serde(flatten)]
    pub start: Start,
    pub assume_yes: bool,
    is_the_owners: bool,
    #[serde(default)]
    pub opening: Opening,
    /// Set by a backup.
    #[serde(default, skip_serializing)]
    is_a_copy: bool,
}

impl Runtime {
    pub(crate) fn begun(&self, from: Authority, opening: Opening) -> String {
        let (start, assume_yes) = (self.0.start.clone(), self.0.assume_yes);
        json!(Begun {
            workspace: self.workspace_key(),
            start,
            assume_yes,
            is_the_owners: from == Authority::Owner,
            opening,
            is_a_copy: false,
        })
        .to_string()
    }

    /// Goes on with the turns that a dead process left open: one conversation's, or all in this workspace.
    /// Returns those that now run here, oldest first.
    pub async fn take_up(&self, cid: Option<&ConversationId>) -> Result<Vec<TurnId>, Failure> {
        // Held until they are queued, so that no new message gets ahead of them.
        let _first = self.0.queue.taking_up.lock().await;
        let abandoned = self.abandoned_turns(cid)?;
        if abandoned.is_empty() || self.0.queue.is_closing() {
            return Ok(Vec::new());
        }
        // What a rerun finds must not be half of what the first run wrote.
        self.recover().await?;
        let mut resumed = Vec::new();
        for open in abandoned {
            if self.close_if_ended(&open).await? {
                continue;
            }
            let begun = open.setting.as_deref().and_then(|json| serde_json::from_str::<Begun>(json).ok());
            if cid.is_none() && begun.as_ref().is_some_and(|begun| begun.workspace != self.workspace_key()) {
                continue;
            }
            let Some((resumes, idle)) = self.0.store.take_over(open.clone(), self.owner()?).await? else {
                continue;
            };
            let own: ConversationId = open.cid.parse()?;
            match self.resumable(&own, open.turn, begun, resumes, idle).await {
                Ok((journal, goal)) => {
                    self.enqueue_resumed(journal, goal);
                    resumed.push(open.turn);
                }
                Err(why) => self.give_up(own, open.turn, &why.message).await,
            }
        }
        Ok(resumed)
    }

    async fn resumable(
        &self,
        cid: &ConversationId,
        turn: TurnId,
        begun: Option<Begun>,
        resumes: u32,
        idle: u64,
    ) -> Result<(Journal, String), Failure> {
        let (store, mode, refuse) =
            (&self.0.store, self.0.start.mode, |why: String| Err(Failure::failed(why)));
        let Some(begun) = begun else { return refuse("it was begun by an older Neo".into()) };
        let latest = store.turns(Some(cid), limits::QUEUED_TURNS as u32 + 1).await?;
        if begun.is_a_copy {
            return refuse("this is a backup, and the turn may have done more after it was made".into());
        } else if begun.workspace != self.workspace_key() {
            return refuse(format!("it belongs to the workspace {}", begun.workspace));
        } else if mode.is_looser_than(begun.start.mode) && begun.start.mode.is_looser_than(mode) {
            return refuse(format!("it was begun in {} mode, and this is {mode} mode", begun.start.mode));
        } else if idle > limits::RESUME_AGE.as_secs() {
            return refuse("that was more than a day ago".into());
        } else if resumes >= limits::FRUITLESS_RESUMES {
            return refuse(format!("it was taken up {resumes} times, and got no further"));
        } else if self.0.queue.has_a_turn_after(cid, turn)
            || latest.iter().any(|later| later.turn > turn && later.status.is_some())
        {
            return refuse("the conversation has moved on".into());
        }
        let (events, changeset) = (
            store.events_of(turn).await?,
            store.changesets_of(turn).await?.first().map(|(changeset, _)| changeset.id),
        );
        let from = if begun.is_the_owners { Authority::Owner } else { Authority::Anyone };
        let journal =
            Journal::new(self.clone(), cid.clone(), turn, events.last().map_or(0, |event| event.seq), from);
        let past = Past::new(self, begun, changeset, &events, store.recordings(turn).await?)?;
        Ok((
            journal.resuming(past),
            events.first().and_then(|message| message.data.as_str()).unwrap_or_default().into(),
        ))
    }

    /// Closes what a dead process left open in a conversation, with none of it run.
    pub(crate) async fn give_up_all(&self, cid: &ConversationId, why: &str) -> Result<(), Failure> {
        for open in self.abandoned_turns(Some(cid))? {
            self.give_up(cid.clone(), open.turn, why).await;
        }
        Ok(())
    }

    async fn give_up(&self, cid: ConversationId, turn: TurnId, why: &str) {
        let notice = format!(
            "⚠️ Neo stopped before this turn was finished, and cannot go on with it: {why}. `/trace {turn}` shows how far it got."
        );
        let lines = [vec![notice], self.effects_in_doubt(turn).await.unwrap_or_default()].concat();
        Journal::new(self.clone(), cid, turn, 0, Authority::Anyone)
            .close(TurnStatus::Interrupted, Some(lines.join("\n")))
            .await;
    }

    /// A line for each effect that a turn was about to have when it was cut off.
    pub(crate) async fn effects_in_doubt(&self, turn: TurnId) -> Result<Vec<String>, Failure> {
        let unended = self.0.store.recordings(turn).await?.into_iter().filter(|call| call.outcome.is_none());
        let line = |what: String| format!("This may or may not have happened: {}", text::one_line(&what));
        Ok(unended.filter_map(|call| call.intent).map(line).collect())
    }

    fn abandoned_turns(&self, cid: Option<&ConversationId>) -> Result<Vec<OpenTurn>, Failure> {
        let mut open = self.0.store.open_turns(cid)?;
        open.retain(|open| !self.is_alive(&open.owner));
        Ok(open)
    }

    pub(crate) fn is_alive(&self, owner: &str) -> bool {
        self.0.queue.is_named(owner) || presence::is_alive(&self.0.home, owner)
    }
}

impl Journal {
    /// Call it as the turn starts to run.
    pub async fn announce(&self) -> Result<(), Failure> {
        if self.past.is_none() {
            Ok(())
        } else {
            self.record(vec![NewEvent::new(topic::RESUMED, json!({}))]).await
        }
    }
}
