//! Takes over the turns of a process that died, to resume them or else to close them.

use std::sync::Arc;

use neo_events::{EventData, LaneEvent};
use neo_protocol::{ConversationId, Failure, TurnId, TurnStatus, limits, text};
use neo_store::OpenTurn;

use crate::checkpoints::PastRun;
use crate::events::{EventLog, TurnLog};
use crate::exec::{ActiveTurn, Host, Resumed};
use crate::queue::TurnQueue;
use crate::settings::{Authority, TurnSettings};

pub(crate) struct Recovery {
    pub host: Arc<Host>,
    pub events: Arc<EventLog>,
    pub queue: Arc<TurnQueue>,
}

impl Recovery {
    /// Those of one conversation, or of all.
    pub fn abandoned_turns(&self, cid: Option<&ConversationId>) -> Result<Vec<OpenTurn>, Failure> {
        let mut open = self.host.store.open_turns(cid)?;
        open.retain(|open| !self.host.process.is_alive(&open.owner));
        Ok(open)
    }

    /// The turn and its message, if it is to run here. With `only_this_workspace`, another's is left as it is.
    pub async fn take_over(
        &self,
        open: OpenTurn,
        only_this_workspace: bool,
    ) -> Result<Option<(Arc<ActiveTurn>, String)>, Failure> {
        if self.events.has_ended_unstored(&open.owner, open.turn) {
            return self.events.close_unstored(&open).await.map(|()| None);
        }
        let settings = open
            .setting
            .as_deref()
            .and_then(|json| serde_json::from_str::<TurnSettings>(json).ok());
        if only_this_workspace
            && settings
                .as_ref()
                .is_some_and(|settings| settings.workspace != self.host.workspace.key())
        {
            return Ok(None);
        }
        let Some((resumes, idle)) = self
            .host
            .store
            .take_over(open.clone(), self.host.process.name()?)
            .await?
        else {
            return Ok(None);
        };
        let cid: ConversationId = open.cid.parse()?;
        let resuming = async {
            let settings =
                settings.ok_or_else(|| Failure::failed("it was begun by an older Neo"))?;
            match self
                .obstacle(&cid, open.turn, &settings, resumes, idle)
                .await?
            {
                Some(why) => Err(Failure::failed(why)),
                None => self.load(&cid, open.turn, settings).await,
            }
        };
        match resuming.await {
            Ok(resumed) => Ok(Some(resumed)),
            Err(why) => {
                self.give_up(&cid, open.turn, &why.message).await;
                Ok(None)
            }
        }
    }

    /// Closes what a dead process left open in a conversation, with none of it run.
    pub async fn give_up_all(&self, cid: &ConversationId, why: &str) -> Result<(), Failure> {
        for open in self.abandoned_turns(Some(cid))? {
            self.give_up(cid, open.turn, why).await;
        }
        Ok(())
    }

    /// A line for each effect that a turn was about to have when it was cut off.
    pub async fn effects_in_doubt(&self, turn: TurnId) -> Result<Vec<String>, Failure> {
        let unended = self
            .host
            .store
            .recordings(turn)
            .await?
            .into_iter()
            .filter(|call| call.outcome.is_none());
        let line = |what: String| {
            format!(
                "This may or may not have happened: {}",
                text::one_line(&what)
            )
        };
        Ok(unended.filter_map(|call| call.intent).map(line).collect())
    }

    /// Why it cannot be resumed here, if it cannot.
    async fn obstacle(
        &self,
        cid: &ConversationId,
        turn: TurnId,
        begun: &TurnSettings,
        resumes: u32,
        idle_seconds: u64,
    ) -> Result<Option<String>, Failure> {
        let mode = self.host.settings.current().launch.mode;
        let earlier_mode = begun.launch.mode;
        let latest = self
            .host
            .store
            .turns(Some(cid), limits::QUEUED_TURNS as u32 + 1)
            .await?;
        let has_moved_on = self.queue.has_a_turn_after(cid, turn)
            || latest
                .iter()
                .any(|later| later.turn > turn && later.status.is_some());
        Ok(if begun.is_a_copy {
            Some("this is a backup, and the turn may have done more after it was made".into())
        } else if begun.workspace != self.host.workspace.key() {
            Some(format!("it belongs to the workspace {}", begun.workspace))
        } else if mode.is_looser_than(earlier_mode) && earlier_mode.is_looser_than(mode) {
            Some(format!(
                "it was begun in {earlier_mode} mode, and this is {mode} mode"
            ))
        } else if idle_seconds > limits::RESUME_AGE.as_secs() {
            Some("that was more than a day ago".into())
        } else if resumes >= limits::FRUITLESS_RESUMES {
            Some(format!(
                "it was taken up {resumes} times, and got no further"
            ))
        } else {
            has_moved_on.then(|| "the conversation has moved on".into())
        })
    }

    async fn load(
        &self,
        cid: &ConversationId,
        turn: TurnId,
        settings: TurnSettings,
    ) -> Result<(Arc<ActiveTurn>, String), Failure> {
        let store = &self.host.store;
        let unreadable = |error| Failure::failed(format!("its record cannot be read: {error}"));
        let stored = store.events_of(turn).await?;
        let events = stored
            .iter()
            .map(LaneEvent::read)
            .collect::<Result<Vec<_>, _>>()
            .map_err(unreadable)?;
        let message = match events.first().map(|first| &first.data) {
            Some(EventData::User(message)) => message.clone(),
            _ => return Err(Failure::failed("its record has no message")),
        };
        let log = TurnLog::new(
            self.events.clone(),
            cid.clone(),
            turn,
            stored.last().map_or(0, |event| event.seq),
            &events,
        );
        let from = if settings.is_the_owners {
            Authority::Owner
        } else {
            Authority::Anyone
        };
        let overrides = settings.overrides.clone();
        let resumed = Resumed {
            settings,
            changeset: store
                .changesets_of(turn)
                .await?
                .first()
                .map(|(changeset, _)| changeset.id),
            past: PastRun::new(&events, store.recordings(turn).await?, &self.host.questions)
                .map_err(unreadable)?,
        };
        Ok((
            ActiveTurn::new(log, from, overrides, Some(resumed)),
            message,
        ))
    }

    async fn give_up(&self, cid: &ConversationId, turn: TurnId, why: &str) {
        let mut lines = vec![format!(
            "⚠️ Neo stopped before this turn was finished, and cannot go on with it: {why}. `/trace {turn}` shows how far it got."
        )];
        lines.extend(self.effects_in_doubt(turn).await.unwrap_or_default());
        let log = TurnLog::new(self.events.clone(), cid.clone(), turn, 0, &[]);
        log.close(Vec::new(), TurnStatus::Interrupted, Some(lines.join("\n")))
            .await;
    }
}
