//! A question for the person, and its answer.

use neo_policy::flow::{Danger, Risk};
use neo_policy::{Action, Ask};
use neo_protocol::{ConversationId, TurnId, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    pub id: String,
    pub cid: Option<ConversationId>,
    pub turn: Option<TurnId>,
    /// Outside a conversation, what is being run, such as `run greet`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub nodes: Vec<AskedNode>,
    /// Seconds until it counts as a no.
    pub expires_in: f64,
    /// The other nodes of the plan, which wait for this yes too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_starts: Vec<String>,
    /// What an answer for the conversation, or for always, would let happen with no question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub standing_lets: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AskedNode {
    pub id: String,
    pub neuro: String,
    /// Exactly what it will run with, if it asks for anything irreversible. A list, for a `for_each`.
    pub params: Value,
    pub asks: Vec<Ask>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flows: Vec<Flow>,
    /// What a yes would also grant the neuro for good, in plain words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consent: Vec<String>,
    /// The question is whether to save a draft. Then `neuro` is its name, and `params` its files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saves: Option<Saving>,
    /// The question is whether to make a change that lasts, such as a schedule or a memory. These lines say which.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposes: Vec<String>,
    /// The question is whether to make a call again, though its effect may have happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<Interruption>,
    /// It is asked while the call runs. A yes to a host then holds until the call ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_running: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interruption {
    /// As in "POST to example.com".
    pub what: String,
    /// Tells this time from an earlier one that had a yes.
    pub tries: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Saving {
    pub folder: String,
    /// A neuro of that name is there already.
    pub replaces: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Once,
    Conversation,
    /// For what [`Question::standing_lets`] lists.
    Always,
    No,
}

/// A risky flow, as a person is told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Flow {
    pub node: String,
    pub danger: Danger,
    /// A host, or a command.
    pub target: String,
    pub sentence: String,
}

impl Flow {
    pub fn of(risk: &Risk, node: &str) -> Self {
        Self {
            node: node.into(),
            danger: risk.danger,
            target: risk.target.clone(),
            sentence: risk.sentence(node),
        }
    }
}

impl Question {
    /// With `can_stand`, it also says what the answers that last would cover.
    pub fn in_words(&self, can_stand: bool) -> Vec<String> {
        let mut lines: Vec<String> = self.nodes.iter().flat_map(AskedNode::in_words).collect();
        if !self.also_starts.is_empty() {
            lines.push("A yes also starts:".into());
            lines.extend(
                self.also_starts
                    .iter()
                    .map(|node| format!("  {}", text::escaped(node))),
            );
        }
        let is_about_a_host = |node: &AskedNode| {
            node.is_running
                && node
                    .flows
                    .iter()
                    .all(|flow| flow.danger != Danger::SteeredCommand)
        };
        if self.nodes.iter().any(is_about_a_host) {
            lines.push("Once covers all such requests to this host, until this call ends.".into());
        } else if can_stand && !self.standing_lets.is_empty() {
            lines.push("Once covers only what is shown.".into());
        }
        if can_stand && !self.standing_lets.is_empty() {
            let answers = if self.cid.is_some() {
                "For this conversation, or always,"
            } else {
                "Always"
            };
            lines.push(format!("{answers} also lets:"));
            lines.extend(
                self.standing_lets
                    .iter()
                    .map(|what| format!("  {}", text::escaped(what))),
            );
        }
        lines
    }
}

impl AskedNode {
    /// Whether a yes to it would grant, save or set up something for good.
    pub fn changes_neo(&self) -> bool {
        self.saves.is_some() || !self.consent.is_empty() || !self.proposes.is_empty()
    }

    fn in_words(&self) -> Vec<String> {
        let name = text::one_line(&self.neuro);
        let mut lines = match &self.saves {
            None => vec![format!("  {} {name}", text::one_line(&self.id))],
            Some(Saving { folder, replaces }) => {
                let verb = if *replaces {
                    "replaces what is in"
                } else {
                    "goes into"
                };
                let idle = self
                    .consent
                    .is_empty()
                    .then(|| "    asks for no rights".to_owned());
                [
                    format!("  Save {name}, which a model wrote"),
                    format!("    {verb} {}", text::escaped(folder)),
                ]
                .into_iter()
                .chain(idle)
                .collect()
            }
        };
        lines.extend(
            self.proposes
                .iter()
                .map(|line| format!("    {}", text::escaped(line))),
        );
        lines.extend(self.interrupted.iter().map(|cut| {
        format!("    was cut off during {}, which may have happened\n    a yes runs it again, and may do that twice", text::escaped(&cut.what))
    }));
        lines.extend(
            self.consent
                .iter()
                .map(|wish| format!("    is granted from now on: {}", text::one_line(wish))),
        );
        // Whole, and with nothing dropped: the person must see all that they agree to. These come first, so
        // that long params cannot push the rest off the screen.
        if !self.flows.is_empty()
            || self.interrupted.is_some()
            || self.asks.iter().any(|ask| ask.action.is_irreversible())
        {
            lines.push(format!(
                "    given {}",
                text::escaped(&self.params.to_string())
            ));
        } else if !self.asks.is_empty() {
            lines.push(format!(
                "    given {}",
                text::escaped(&text::shorten(&self.params.to_string(), 300))
            ));
        }
        for ask in &self.asks {
            let (verb, caveat) = match ask.action {
                Action::Write => ("changes", ""),
                Action::Get => ("fetches from", ""),
                Action::Post => ("sends to", "  (cannot be undone)"),
                Action::Mcp => (
                    "calls",
                    "\n    outside the sandbox, where its effects cannot be undone",
                ),
                Action::Command if ask.is_jailed => ("runs", "  (in the jail)"),
                Action::Command => (
                    "runs",
                    "\n    outside the jail, with all of your own rights, so its effects cannot be undone",
                ),
            };
            let request = ask
                .request
                .as_ref()
                .map(|request| format!(": {}", text::escaped(request)))
                .unwrap_or_default();
            lines.push(format!(
                "    {verb} {}{request}{caveat}",
                text::escaped(&ask.target)
            ));
        }
        lines.extend(
            self.flows
                .iter()
                .map(|flow| format!("    ⚠ {}", text::escaped(&flow.sentence))),
        );
        lines
    }
}
