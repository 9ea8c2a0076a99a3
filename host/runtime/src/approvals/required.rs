//! What one node needs before it can run, and what then lets its calls start. These are rules, with no I/O.

use std::collections::BTreeSet;
use std::path::Path;

use neo_events::{AskedNode, Flow};
use neo_policy::flow::Risk;
use neo_policy::{Action, Ask, Mode};
use neo_protocol::{Failure, text};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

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
}

/// What lets a node's calls start.
#[derive(Clone, Default)]
pub(crate) struct Permit {
    /// There is a yes to whatever the mode asks.
    pub approved: bool,
    pub analysis: FlowAnalysis,
    pub results: usize,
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

    pub fn is_met(&self) -> bool {
        self.node.asks.is_empty() && self.node.consent.is_empty() && self.node.flows.is_empty()
    }

    /// What is left, given a yes to what was asked before the plan ran. One that was asked only for consent has no yes for
    /// whatever its final params need.
    pub fn after(mut self, approved: &Self) -> Self {
        if !approved.node.asks.is_empty() {
            self.node.asks.clear();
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
            ended_with: None,
        }
    }
}

/// Makes the keys that a saved answer is stored under.
pub(crate) struct AnswerKeys<'a> {
    pub workspace: &'a Path,
    pub project: Option<String>,
    pub params: &'a Value,
}

impl AnswerKeys<'_> {
    /// A yes to one exact command includes the rest of its params, since `python3` does whatever its stdin says.
    pub fn of_ask(&self, ask: &Ask) -> String {
        let mut key = json!(ask);
        if ask.action == Action::Command && !ask.target.ends_with('…') {
            key["params"] = hex::encode(Sha256::digest(self.params.to_string())).into();
        }
        // Elsewhere, the same words run another `main.py`.
        if ask.action == Action::Command {
            key["in"] = json!([self.workspace.display().to_string(), self.project]);
        }
        key.to_string()
    }

    /// A yes to a request or a command is none to the data in it, so this differs from their own keys.
    pub fn of_risk(&self, risk: &Risk) -> String {
        let action = if risk.is_about_a_command() {
            Action::Command
        } else {
            Action::Get
        };
        json!([
            risk.danger,
            self.of_ask(&Ask {
                action,
                target: risk.target.clone()
            })
        ])
        .to_string()
    }
}

#[cfg(test)]
mod tests {
    use neo_policy::flow::{Danger, Source};

    use super::*;

    fn ask(action: Action, target: &str) -> Ask {
        Ask {
            action,
            target: target.into(),
        }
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

    #[test]
    fn a_saved_yes_to_a_command_holds_only_for_its_params_and_its_folder() {
        let key = |workspace: &str, stdin: &str| {
            let keys = AnswerKeys {
                workspace: workspace.as_ref(),
                project: None,
                params: &json!({ "stdin": stdin }),
            };
            keys.of_ask(&ask(Action::Command, "python3"))
        };
        assert_eq!(key("/a", "print(1)"), key("/a", "print(1)"));
        assert_ne!(key("/a", "print(1)"), key("/a", "print(2)"));
        assert_ne!(key("/a", "print(1)"), key("/b", "print(1)"));
    }
}
