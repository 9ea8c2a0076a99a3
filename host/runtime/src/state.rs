//! What a conversation remembers between turns. Each change is a `state` event, and the latest one holds.

use neo_policy::{Mode, Profile};
use neo_protocol::{ConversationId, Failure, topic};
use neo_store::NewEvent;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Runtime;
use crate::journal::Journal;
use crate::profiles::GENERAL;
pub(crate) use neo_events::{ChosenModel, ConversationState as State};

pub(crate) fn state_event(state: &State) -> NewEvent {
    NewEvent::new(topic::STATE, json!(state))
}

/// What a message brings to its conversation's state. It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Opening {
    /// Its mode counts only if that is no looser.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

/// How Neo was started. It is stored with each turn: add only optional keys.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Start {
    pub profile: String,
    pub profile_is_given: bool,
    pub mode: Mode,
    pub mode_is_given: bool,
}

impl Start {
    pub fn state(&self) -> State {
        let given_profile = self.profile_is_given.then(|| self.profile.clone());
        State { profile: self.profile.clone(), given_profile, ..State::default() }
    }

    pub fn resume(&self, stored: Option<State>) -> State {
        let fresh = self.state();
        match stored {
            Some(stored) if self.profile_is_given && stored.given_profile != fresh.given_profile => State {
                profile: fresh.profile,
                given_profile: fresh.given_profile,
                before_dev: None,
                ..stored
            },
            stored => stored.unwrap_or(fresh),
        }
    }

    /// The same state, with a note that a choice of mode is being made now.
    pub fn choosing(&self, state: State) -> State {
        State { chosen_in: Some(self.mode), chosen_under_a_flag: self.mode_is_given, ..state }
    }

    /// The mode in force. `profile` is the state's, unless that cannot be read.
    pub fn mode(&self, state: &State, profile: Option<&Profile>) -> Mode {
        let is_how_it_started = state.mode.is_none() && state.profile == self.profile && !self.mode_is_given;
        let choice_holds =
            state.chosen_in == Some(self.mode) && (state.chosen_under_a_flag || !self.mode_is_given);
        let may_be_looser = is_how_it_started || choice_holds;
        let wanted = state.mode.or(profile.and_then(|profile| profile.mode));
        wanted.filter(|wanted| may_be_looser || !wanted.is_looser_than(self.mode)).unwrap_or(self.mode)
    }
}

impl Runtime {
    pub(crate) fn state_of(&self, cid: &ConversationId) -> Result<State, Failure> {
        Ok(self.0.start.resume(self.0.store.state(cid, None)?))
    }

    /// The state that a turn starts in, which is stored if the way that Neo was started has changed it.
    pub(crate) async fn state_at_the_start(&self, journal: &Journal) -> Result<State, Failure> {
        let stored = self.0.store.state(&journal.cid, Some(journal.turn))?;
        let (mut state, Opening { profile, task }) = (
            journal.past.as_ref().map_or(&self.0.start, |past| &past.begun.start).resume(stored.clone()),
            journal.opening.clone(),
        );
        state.profile = profile.filter(|_| stored.is_none()).unwrap_or(state.profile);
        if let Some(folder) = task.filter(|_| state.task.is_none()) {
            (state.project, state.task) =
                (Some(folder.clone()).filter(|folder| !folder.is_empty()), Some(folder));
        }
        if state != stored.unwrap_or_else(|| State { profile: GENERAL.into(), ..State::default() }) {
            journal.record(vec![crate::state::state_event(&state)]).await?;
        }
        Ok(state)
    }

    pub(crate) fn mode_in(&self, state: &State) -> Mode {
        self.0.start.mode(state, self.0.profiles.last_readable(&state.profile).as_deref())
    }
}
