//! A conversation as a tree: its turns, forks of it, and turns that were taken back.

use std::fmt;

use neo_events::{ConversationState, EventData, NewEvent};
use neo_protocol::{ConversationId, Failure, TurnId, TurnStatus, text};
use neo_store::Conversation;
use serde::Serialize;
use utoipa::ToSchema;

use super::archive::Conversations;
use super::tasks::Task;
use super::trace::TraceStep;
use crate::exec::ActiveTurn;
use crate::settings::Authority;
use crate::undo::Direction;

#[derive(Debug, Serialize, ToSchema)]
pub struct Tree {
    #[serde(flatten)]
    pub conversation: Conversation,
    /// The latest, oldest first.
    pub history: Vec<Task>,
    pub forks: Vec<Conversation>,
}

impl Conversations {
    pub async fn tree(&self, cid: &ConversationId, limit: u32) -> Result<Tree, Failure> {
        let conversation = self.get(cid).await?;
        let mut history = self.tasks(Some(cid), limit).await?;
        let mut forks = self.list().await?;
        history.reverse();
        forks.retain(|other| other.forked_from.as_deref() == Some(cid.as_str()));
        Ok(Tree {
            conversation,
            history,
            forks,
        })
    }

    /// Starts a conversation as this one was after a turn, by default its last. The two share the workspace.
    pub async fn fork(
        &self,
        cid: &ConversationId,
        through: Option<TurnId>,
        from: Authority,
    ) -> Result<ConversationId, Failure> {
        self.get(cid).await?;
        if let Some(turn) = through {
            let task = self.task(turn).await?;
            if task.cid != cid.as_str() || task.rewound {
                return Err(Failure::invalid_input(format!(
                    "turn {turn} is rewound, or of another conversation; /history lists this one's"
                )));
            }
        }
        // What a running turn has changed so far is left out.
        let running = self
            .host
            .store
            .open_turns(Some(cid))?
            .first()
            .map_or(i64::MAX, |open| open.turn.0 - 1);
        let store = &self.host.store;
        let fork = ConversationId::generate()?;
        let through = through.map_or(running, |turn| turn.0.min(running));
        let then = self
            .host
            .settings
            .current()
            .launch
            .resume(store.state(cid, Some(TurnId(through.saturating_add(1))))?);
        self.check_going_back(
            &self
                .host
                .settings
                .current()
                .launch
                .resume(store.state(cid, None)?),
            &then,
            from,
        )?;
        match store.fork(cid, TurnId(through), &fork).await? {
            0 => Err(Failure::invalid_input(
                "there is nothing to fork yet; let a turn end first",
            )),
            _ => Ok(fork),
        }
    }

    fn check_going_back(
        &self,
        now: &ConversationState,
        then: &ConversationState,
        from: Authority,
    ) -> Result<(), Failure> {
        let mode = self.host.settings.current().mode_in(then);
        if from != Authority::Owner
            && mode.is_looser_than(self.host.settings.current().mode_in(now))
        {
            return Err(
                Failure::denied(format!("that would loosen the mode to {mode}"))
                    .remedy("do it at a terminal, or with the server's token"),
            );
        }
        Ok(())
    }

    /// Takes back the last turn before this one. If its files cannot be taken back, nothing is.
    pub async fn rewind(
        &self,
        current: &ActiveTurn,
        now: &ConversationState,
        force: bool,
    ) -> Result<Vec<NewEvent>, Failure> {
        let store = &self.host.store;
        let cid = &current.log.cid;
        let last = store
            .last_turn(cid, current.log.turn, true)
            .await?
            .ok_or_else(|| Failure::invalid_input("there is no turn to take back"))?;
        let turn = last.turn;
        let before = self
            .host
            .settings
            .current()
            .launch
            .resume(store.state(cid, Some(last.turn))?);
        self.check_going_back(now, &before, current.from)?;
        let changesets = store.changesets_of(turn).await?;
        let mut details = Vec::new();
        if last.status == Some(TurnStatus::Interrupted) {
            details.extend(self.recovery.effects_in_doubt(turn).await?);
        }
        let wrote = |step: &TraceStep| step.status == "ok" && !step.reach.written.is_empty();
        if changesets.is_empty() && self.trace(turn).await?.steps.iter().any(wrote) {
            details.push(
                "The undo log has nothing of it to take back, so its files stay as they are."
                    .into(),
            );
        }
        for (changeset, workspace) in changesets {
            if changeset.changes.is_empty() {
                details.extend(
                    changeset
                        .lasting
                        .iter()
                        .map(|what| format!("cannot be undone: {}", text::one_line(what))),
                );
            } else if workspace == self.host.workspace.key() {
                details.push(
                    self.host
                        .undo
                        .restore(Direction::Undo, Some(changeset.id), force)
                        .await?
                        .to_string(),
                );
            } else {
                return Err(Failure::failed(format!(
                    "turn {turn} changed files in {workspace}; rewind it from there"
                )));
            }
        }
        store.rewind(cid, turn).await?;
        details.insert(
            0,
            format!(
                "Rewound turn {turn}: {}",
                text::shorten(&text::one_line(&last.text), 60)
            ),
        );
        Ok(vec![
            NewEvent::new(EventData::Rewound { turn }),
            NewEvent::new(before),
            NewEvent::notice(text::fenced(&details.join("\n"), "")),
        ])
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Conversation {
            cid,
            title,
            forked_from,
            turns,
            ..
        } = &self.conversation;
        write!(
            formatter,
            "{}  {}",
            text::one_line(cid),
            text::one_line(title)
        )?;
        forked_from
            .iter()
            .try_for_each(|parent| write!(formatter, "\nforked from {}", text::one_line(parent)))?;
        if *turns > self.history.len() as u64 {
            write!(formatter, "\n│ …")?;
        }
        self.history.iter().try_for_each(|task| {
            write!(
                formatter,
                "\n{} {task}",
                if task.rewound { '╎' } else { '│' }
            )
        })?;
        self.forks.iter().try_for_each(|fork| {
            write!(
                formatter,
                "\n├─ fork {}  {}",
                fork.cid,
                text::one_line(&fork.title)
            )
        })
    }
}
