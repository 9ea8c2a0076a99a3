//! What one node needs before it can run, and what then lets its calls start. These are rules, with no I/O.

use std::collections::BTreeSet;

use neo_events::{AskedNode, Flow};
use neo_policy::flow::Risk;
use neo_policy::{Action, Mode};
use neo_protocol::{Failure, text};

use crate::flow::FlowAnalysis;

#[derive(Clone, Default)]
pub(crate) struct RequiredApprovals {
    /// As it would be put to the person.
    pub node: AskedNode,
    /// Its risks are those that no answer covers yet.
    pub analysis: FlowAnalysis,
    /// The mode asks about something, even if a saved answer covers it.
    pub is_asked_about: bool,
    /// How many of the turn's results it was analysed with, and so may read.
    pub results: usize,
    pub posts: PostCover,
}

/// Which requests other than GET a node's yes covers. Nothing tells their methods and paths before it runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum PostCover {
    #[default]
    Any,
    /// The person has just said yes for this conversation, or if that is empty for all. Its requests are saved as answers.
    AnyAndSave(String),
    /// It runs on such an earlier yes.
    SavedRequests,
}

/// What lets a node's calls start.
#[derive(Clone, Default)]
pub(crate) struct Permit {
    /// There is a yes to whatever the mode asks.
    pub approved: bool,
    pub analysis: FlowAnalysis,
    pub results: usize,
    pub posts: PostCover,
    /// It ended before the turn was resumed, so none of its calls is made. One with no outcome gives this.
    pub ended_with: Option<Failure>,
}

impl Permit {
    pub fn of_what_ended(failure: Option<Failure>) -> Self {
        let changed = || Failure::failed("it had ended before Neo stopped, but with other params");
        Self {
            ended_with: Some(failure.unwrap_or_else(changed)),
            ..Self::default()
        }
    }
}

impl RequiredApprovals {
    pub fn is_irreversible(&self) -> bool {
        self.node
            .asks
            .iter()
            .any(|ask| ask.action.is_irreversible())
            || self.analysis.is_irreversible && !self.analysis.risks.is_empty()
    }

    fn asks_to_post(&self) -> bool {
        self.node.asks.iter().any(|ask| ask.action == Action::Post)
    }

    /// Notes the person's yes. `holds_in` is where it stands, if it does.
    pub fn answered(mut self, holds_in: Option<String>) -> Self {
        // A yes to one host must not widen an earlier one to another.
        if self.asks_to_post() && self.posts != PostCover::SavedRequests {
            self.posts = holds_in.map_or(PostCover::Any, PostCover::AnyAndSave);
        }
        self
    }

    pub fn is_met(&self) -> bool {
        self.node.asks.is_empty() && self.node.consent.is_empty() && self.node.flows.is_empty()
    }

    /// What is left, given a yes to what was asked before the plan ran. One that was asked only for consent has no yes for
    /// whatever its final params need.
    pub fn after(mut self, approved: &Self) -> Self {
        if !approved.node.asks.is_empty() {
            self.node.asks.clear();
        }
        if approved.asks_to_post() {
            self.posts = approved.posts.clone();
        }
        self.keep_risks(|risk| {
            !approved
                .analysis
                .risks
                .iter()
                .any(|known| known.covers(risk))
        });
        self
    }

    pub fn keep_risks(&mut self, is_open: impl Fn(&Risk) -> bool) {
        self.analysis.risks.retain(is_open);
        self.node.flows = self
            .analysis
            .risks
            .iter()
            .map(|risk| Flow::of(risk, &self.node.id))
            .collect();
    }

    /// Why its flows are refused with no question, if they are.
    pub fn refusal_of_flows(&self, mode: Mode, can_ask: bool) -> Option<Failure> {
        if self.analysis.risks.is_empty() || mode.asks_about_flows() && can_ask {
            return None;
        }
        let sentences: Vec<&str> = self
            .node
            .flows
            .iter()
            .map(|flow| flow.sentence.as_str())
            .collect();
        let names: BTreeSet<&str> = self
            .analysis
            .risks
            .iter()
            .flat_map(Risk::needs_trust_in)
            .collect();
        let flags: String = names
            .into_iter()
            .map(|name| format!(" --trust {}", text::shell_word(name)))
            .collect();
        Some(
            Failure::denied(sentences.join("; ")).remedy(match mode.asks_about_flows() {
                true => format!(
                    "to allow it, answer in a chat or at a terminal, or start Neo with{flags}"
                ),
                false => {
                    format!("{mode} mode allows no such flow; choose another with /mode or --mode")
                }
            }),
        )
    }

    /// With no yes, its calls get only what the mode allows unasked.
    pub fn into_permit(self, has_a_yes: bool) -> Permit {
        let approved = self.is_asked_about && (has_a_yes || self.is_met());
        Permit {
            approved,
            analysis: self.analysis,
            results: self.results,
            posts: self.posts,
            ended_with: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use neo_policy::Ask;
    use neo_policy::flow::{Danger, Source};

    use super::*;

    fn ask(action: Action, target: &str) -> Ask {
        Ask::new(action, target)
    }

    fn leak(file: &str) -> Risk {
        Risk {
            danger: Danger::Leak,
            target: "example.com".into(),
            sources: [Source::File(file.into())].into(),
        }
    }

    fn required(asks: Vec<Ask>, risks: Vec<Risk>) -> RequiredApprovals {
        let mut required = RequiredApprovals {
            is_asked_about: !asks.is_empty(),
            ..Default::default()
        };
        required.node.asks = asks;
        required.analysis.risks = risks;
        required.keep_risks(|_| true);
        required
    }

    #[test]
    fn with_no_yes_a_call_is_not_approved() {
        let post = required(vec![ask(Action::Post, "example.com")], Vec::new());
        assert!(!post.clone().into_permit(false).approved);
        assert!(post.into_permit(true).approved);
        assert!(
            !required(Vec::new(), Vec::new()).into_permit(true).approved,
            "nothing was put to the person"
        );
    }

    #[test]
    fn a_yes_covers_only_the_data_that_was_shown() {
        let shown = required(Vec::new(), vec![leak("a.md")]);
        assert!(
            required(Vec::new(), vec![leak("a.md")])
                .after(&shown)
                .is_met()
        );
        assert!(
            !required(Vec::new(), vec![leak("b.md")])
                .after(&shown)
                .is_met()
        );
        assert!(
            !required(vec![ask(Action::Post, "example.com")], Vec::new())
                .after(&shown)
                .is_met()
        );
    }

    #[test]
    fn a_risky_flow_is_refused_unless_it_can_be_asked_about() {
        let risky = required(Vec::new(), vec![leak("a.md")]);
        assert!(risky.refusal_of_flows(Mode::Balanced, true).is_none());
        assert!(
            risky
                .refusal_of_flows(Mode::Balanced, false)
                .unwrap()
                .to_string()
                .contains("--trust example.com")
        );
        assert!(risky.refusal_of_flows(Mode::Strict, true).is_some());
    }
}
