//! Which of a node's questions the person has already answered. These are rules, with no I/O.

use std::collections::HashSet;

use neo_policy::flow::{Risk, Trust};
use neo_policy::{Action, Agreement, Ask, Mode};
use serde_json::json;

use super::keys::AnswerKeys;
use super::required::{PostCover, RequiredApprovals};

pub(crate) struct EarlierAnswers<'a> {
    pub keys: AnswerKeys<'a>,
    /// Whether a standing yes is stored under a key.
    pub is_saved: &'a dyn Fn(&str) -> bool,
    /// What the person agreed to for a schedule or a webhook, if this is a run of one.
    pub agreement: Option<&'a Agreement>,
    pub trust: &'a Trust,
    pub mode: Mode,
}

impl EarlierAnswers<'_> {
    /// Leaves in `required` only what is still to be asked.
    pub fn apply(&self, neuro: &str, required: &mut RequiredApprovals) {
        self.apply_to_asks(neuro, required);
        if self.mode.asks_about_flows() {
            self.apply_to_flows(required);
        } else {
            // The mode refuses every risky flow, whatever was answered in another mode.
            required.keep_risks(|_| true);
        }
    }

    fn apply_to_asks(&self, neuro: &str, required: &mut RequiredApprovals) {
        let is_agreed = |ask: &Ask| self.agreement.is_some_and(|own| own.covers(neuro, ask));
        let mut seen = HashSet::new();
        let asks = &mut required.node.asks;
        asks.retain(|ask| !is_agreed(ask) && seen.insert(json!(ask).to_string()));
        let saved: Vec<Ask> = asks
            .extract_if(.., |ask| (self.is_saved)(&self.keys.of_ask(ask)))
            .collect();
        if saved.iter().any(|ask| ask.action == Action::Post) {
            required.posts = PostCover::SavedRequests;
        }
    }

    fn apply_to_flows(&self, required: &mut RequiredApprovals) {
        for risk in &mut required.analysis.risks {
            let asked = risk.clone();
            risk.sources.retain(|source| {
                let mut keys = self.keys.covering(&asked, source);
                !keys.any(|key| (self.is_saved)(&key))
            });
        }
        let is_any_agreed = self.agreement.is_some_and(|own| own.covers_any_flow);
        required.keep_risks(|risk: &Risk| {
            !is_any_agreed && !risk.sources.is_empty() && !self.trust.covers(risk)
        });
    }
}

#[cfg(test)]
mod tests {
    use neo_policy::Right;
    use neo_policy::flow::{Danger, Source};
    use serde_json::Value;

    use super::*;

    static NO_TRUST: Trust = Trust(Vec::new());

    fn none() -> EarlierAnswers<'static> {
        EarlierAnswers {
            keys: AnswerKeys {
                workspace: "/work".as_ref(),
                project: None,
                params: &Value::Null,
                is_jailed: true,
            },
            is_saved: &|_| false,
            agreement: None,
            trust: &NO_TRUST,
            mode: Mode::Balanced,
        }
    }

    fn leak(host: &str, files: &[&str]) -> Risk {
        Risk {
            danger: Danger::Leak,
            target: host.into(),
            sources: files.iter().map(|f| Source::File((*f).into())).collect(),
        }
    }

    fn left(answers: &EarlierAnswers, asks: &[Ask], risks: &[Risk]) -> RequiredApprovals {
        let mut required = RequiredApprovals::default();
        required.node.asks = asks.to_vec();
        required.analysis.risks = risks.to_vec();
        answers.apply("sender", &mut required);
        required
    }

    #[test]
    fn a_saved_yes_to_a_post_covers_only_its_host_and_the_saved_requests() {
        let [a, b] = ["a.com", "b.com"].map(|host| Ask::new(Action::Post, host));
        let saved = none().keys.of_ask(&a);
        let answers = EarlierAnswers {
            is_saved: &|key| key == saved,
            ..none()
        };
        let required = left(&answers, &[a, b.clone(), b.clone()], &[]);
        assert_eq!(required.node.asks, [b]);
        assert_eq!(required.posts, PostCover::SavedRequests);
    }

    #[test]
    fn a_saved_yes_to_one_file_leaves_the_question_about_another() {
        let source = Source::File("a.md".into());
        let saved = none().keys.of_flow(&leak("a.com", &[]), &source).unwrap();
        let answers = EarlierAnswers {
            is_saved: &|key| key == saved,
            ..none()
        };
        assert!(left(&answers, &[], &[leak("a.com", &["a.md"])]).is_met());
        assert!(!left(&answers, &[], &[leak("b.com", &["a.md"])]).is_met());
        let required = left(&answers, &[], &[leak("a.com", &["a.md", "b.md"])]);
        assert_eq!(required.analysis.risks, [leak("a.com", &["b.md"])]);
    }

    #[test]
    fn trust_in_a_host_answers_for_a_flow_but_not_for_a_request() {
        let answers = EarlierAnswers {
            trust: &Trust(vec!["a.com".into()]),
            ..none()
        };
        assert!(left(&answers, &[], &[leak("a.com", &["a.md"])]).is_met());
        assert!(!left(&answers, &[], &[leak("b.com", &["a.md"])]).is_met());
        assert!(!left(&answers, &[Ask::new(Action::Post, "a.com")], &[]).is_met());
    }

    #[test]
    fn an_agreed_right_does_not_answer_for_a_flow() {
        let agreement = Agreement {
            rights: vec![Right::parse("post=a.com").unwrap()],
            ..Agreement::default()
        };
        let answers = EarlierAnswers {
            agreement: Some(&agreement),
            ..none()
        };
        assert!(left(&answers, &[Ask::new(Action::Post, "a.com")], &[]).is_met());
        assert!(!left(&answers, &[Ask::new(Action::Post, "b.com")], &[]).is_met());
        assert!(!left(&answers, &[], &[leak("a.com", &["a.md"])]).is_met());
    }

    #[test]
    fn in_strict_mode_nothing_answers_for_a_flow() {
        let agreement = Agreement {
            covers_any_flow: true,
            ..Agreement::default()
        };
        let answers = EarlierAnswers {
            is_saved: &|_| true,
            agreement: Some(&agreement),
            trust: &Trust(vec!["*".into()]),
            mode: Mode::Strict,
            ..none()
        };
        let risks = [leak("a.com", &["a.md"])];
        let required = left(&answers, &[], &risks);
        assert_eq!(required.analysis.risks, risks);
        assert!(!required.is_met());
    }
}
