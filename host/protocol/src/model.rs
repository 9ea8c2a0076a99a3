//! A model's requests and answers, in no provider's format.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Picture, Sampling, json, text};

/// Fewer than most text has, so that an estimate errs on the side of too many tokens.
pub const BYTES_PER_TOKEN: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ModelRequest {
    pub messages: Vec<Entry>,
    pub tools: Vec<ModelTool>,
    /// A JSON Schema for the answer's text.
    pub schema: Option<Value>,
    pub effort: Option<Effort>,
    /// Text that runs out of tokens ends with a note. Otherwise that is a failure. Only the host sets it.
    #[serde(skip)]
    pub may_be_cut: bool,
    /// Only the host sets it.
    #[serde(skip)]
    pub sampling: Sampling,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Entry {
    Text(Role, String),
    /// An earlier answer, and a result for each of its tool calls. So the two are never parted.
    Exchange(ModelAnswer, Vec<String>),
    /// Those that the entry before it mentions. Only the host adds them.
    #[serde(skip)]
    Pictures(Vec<Picture>),
}

/// How hard a reasoning model should think.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
    Xhigh,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelTool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Usage {
    /// With those that were read from or written to a cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelAnswer {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// Some servers never report it.
    pub usage: Option<Usage>,
    pub payload: Option<Payload>,
}

/// What a provider wants back with its tool calls, such as signed reasoning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    /// It goes to no other.
    pub model: String,
    pub data: Value,
}

/// A step in a streamed answer. `Done` comes last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Reasoning(String),
    /// For the person, such as that the request is being tried again.
    Warning(String),
    /// What a try that failed has cost. It goes no further than the turn's budget.
    Wasted(Usage),
    Done(ModelAnswer),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum ModelError {
    #[error("this model cannot call tools")]
    ToolsUnsupported,
    #[error("{0}")]
    Failed(String),
}

impl Entry {
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let (text, calls, results) = match self {
            Self::Text(_, text) => (Some(text), &[][..], &[][..]),
            Self::Exchange(answer, results) => {
                (Some(&answer.text), &answer.tool_calls[..], &results[..])
            }
            Self::Pictures(_) => (None, &[][..], &[][..]),
        };
        text.into_iter()
            .chain(calls.iter().flat_map(|call| [&call.name, &call.arguments]))
            .chain(results)
    }
}

impl ModelRequest {
    /// Every message, tool call and result.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.messages.iter().flat_map(Entry::texts)
    }

    pub fn has_pictures(&self) -> bool {
        self.messages
            .iter()
            .any(|entry| matches!(entry, Entry::Pictures(_)))
    }

    pub fn bytes(&self) -> usize {
        let tools = self
            .tools
            .iter()
            .map(|tool| tool.name.len() + tool.description.len() + json::length(&tool.parameters));
        // Even an empty message costs a few tokens.
        self.texts()
            .map(|text| text.len() + 16)
            .chain(tools)
            .chain(self.schema.iter().map(json::length))
            .sum()
    }
}

impl Piece {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Reasoning(text) | Self::Warning(text) => text.len(),
            Self::Wasted(_) => 0,
            // Its text has come already.
            Self::Done(answer) => answer
                .tool_calls
                .iter()
                .map(|call| call.arguments.len())
                .sum(),
        }
    }
}

impl ModelAnswer {
    /// Only what a neuro may see of it, or say.
    pub fn bare(self) -> Self {
        let tool_calls = self.tool_calls.into_iter().map(|call| ToolCall {
            id: String::new(),
            ..call
        });
        Self {
            text: self.text,
            tool_calls: tool_calls.collect(),
            ..Self::default()
        }
    }

    /// Whether a neuro that was given one could have handed back the other.
    pub fn reads_as(&self, other: &Self) -> bool {
        let is_same =
            |(a, b): (&ToolCall, &ToolCall)| (&a.name, &a.arguments) == (&b.name, &b.arguments);
        self.text == other.text
            && self.tool_calls.len() == other.tool_calls.len()
            && self.tool_calls.iter().zip(&other.tool_calls).all(is_same)
    }
}

impl Effort {
    const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Xhigh];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
        }
    }
}

impl FromStr for Effort {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|effort| effort.name() == name);
        found.ok_or_else(|| {
            format!(
                "unknown effort `{name}`; {}",
                text::suggest(name, Self::ALL.map(Self::name))
            )
        })
    }
}

impl TryFrom<String> for Effort {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
