//! How Neo was started, and what that means for a conversation's profile and mode.

use std::sync::Arc;

use neo_events::ConversationState;
use neo_policy::{Agreement, Mode, Profile};
use neo_protocol::Sampling;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a message brings to its conversation's state. It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct StateOverrides {
    /// Its mode counts only if that is no looser.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// For its own turn alone.
    #[serde(default, skip_serializing_if = "Sampling::is_empty")]
    pub sampling: Sampling,
    /// The message is not all the person's own words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_other_text: bool,
    /// For a turn that a schedule or a webhook started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Arc<JobRun>>,
}

/// How a schedule's or a webhook's text is run. It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobRun {
    /// Then it never goes to a model, even if its neuro has gone.
    pub is_a_call: bool,
    pub project: Option<String>,
    pub agreement: Arc<Agreement>,
    pub notifier: Option<Notifier>,
    pub delivery: Option<Delivery>,
}

/// The call that sends the person each result.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Notifier {
    pub call: String,
    /// Apart from the run's own, so that no planner can use it.
    pub agreement: Arc<Agreement>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub webhook: String,
    /// Null while the webhook is only being reviewed.
    pub body: Value,
}

/// How Neo was started. It is stored with each turn: add only optional keys.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub profile: String,
    pub profile_is_given: bool,
    pub mode: Mode,
    pub mode_is_given: bool,
}

impl Launch {
    pub fn initial_state(&self) -> ConversationState {
        let given_profile = self.profile_is_given.then(|| self.profile.clone());
        ConversationState {
            profile: self.profile.clone(),
            given_profile,
            ..ConversationState::default()
        }
    }

    pub fn resume(&self, stored: Option<ConversationState>) -> ConversationState {
        let fresh = self.initial_state();
        match stored {
            Some(stored)
                if self.profile_is_given && stored.given_profile != fresh.given_profile =>
            {
                ConversationState {
                    profile: fresh.profile,
                    given_profile: fresh.given_profile,
                    before_dev: None,
                    ..stored
                }
            }
            stored => stored.unwrap_or(fresh),
        }
    }

    /// The same state, with a note that a choice of mode is being made now.
    pub fn choosing(&self, state: ConversationState) -> ConversationState {
        ConversationState {
            chosen_in: Some(self.mode),
            chosen_under_a_flag: self.mode_is_given,
            ..state
        }
    }

    /// The mode in force. `profile` is the state's, unless that cannot be read.
    pub fn mode(&self, state: &ConversationState, profile: Option<&Profile>) -> Mode {
        let is_how_it_started =
            state.mode.is_none() && state.profile == self.profile && !self.mode_is_given;
        let choice_holds = state.chosen_in == Some(self.mode)
            && (state.chosen_under_a_flag || !self.mode_is_given);
        let may_be_looser = is_how_it_started || choice_holds;
        let wanted = state.mode.or(profile.and_then(|profile| profile.mode));
        wanted
            .filter(|wanted| may_be_looser || !wanted.is_looser_than(self.mode))
            .unwrap_or(self.mode)
    }
}

/// What a turn was begun with, so that another process can resume it. It is stored: add only optional keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct TurnSettings {
    pub workspace: String,
    #[serde(flatten)]
    pub launch: Launch,
    pub assume_yes: bool,
    pub is_the_owners: bool,
    #[serde(default, rename = "opening")]
    pub overrides: StateOverrides,
    /// Set by a backup.
    #[serde(default, skip_serializing)]
    pub is_a_copy: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(mode: Mode, mode_is_given: bool) -> Launch {
        Launch {
            profile: "general".into(),
            profile_is_given: false,
            mode,
            mode_is_given,
        }
    }

    #[test]
    fn a_looser_mode_holds_only_under_the_launch_that_it_was_chosen_in() {
        let first = launch(Mode::Balanced, false);
        let chosen = |mode| {
            first.choosing(ConversationState {
                mode: Some(mode),
                ..first.initial_state()
            })
        };
        assert_eq!(
            first.mode(&chosen(Mode::Autonomous), None),
            Mode::Autonomous
        );
        assert_eq!(
            launch(Mode::Balanced, true).mode(&chosen(Mode::Autonomous), None),
            Mode::Balanced
        );
        assert_eq!(
            launch(Mode::Autonomous, true).mode(&chosen(Mode::Strict), None),
            Mode::Strict
        );
    }
}
