//! Tokens and cost, by call, turn and conversation.

use std::fmt;

use neo_events::ModelCall;
use neo_protocol::model::Usage;
use neo_protocol::{ConversationId, Failure, text};
use serde::Serialize;
use utoipa::ToSchema;

use super::archive::Conversations;
use crate::exec::money;

const CALLS_SHOWN: usize = 50;

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Total {
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// `None` if that of any call is unknown.
    pub cost: Option<f64>,
    pub estimated: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Spending {
    /// Those of the latest turn that asked a model.
    pub calls: Vec<ModelCall>,
    pub turn: Total,
    pub conversation: Total,
}

impl Default for Total {
    fn default() -> Self {
        Self {
            model_calls: 0,
            input_tokens: 0,
            output_tokens: 0,
            cached_tokens: 0,
            cost: Some(0.0),
            estimated: false,
        }
    }
}

impl From<&ModelCall> for Total {
    fn from(
        ModelCall {
            usage,
            cost,
            estimated,
            ..
        }: &ModelCall,
    ) -> Self {
        let Usage {
            input_tokens,
            output_tokens,
            cached_tokens,
            ..
        } = *usage;
        Self {
            model_calls: 1,
            input_tokens,
            output_tokens,
            cached_tokens,
            cost: *cost,
            estimated: *estimated,
        }
    }
}

impl std::iter::Sum for Total {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            model_calls: a.model_calls + b.model_calls,
            input_tokens: a.input_tokens + b.input_tokens,
            output_tokens: a.output_tokens + b.output_tokens,
            cached_tokens: a.cached_tokens + b.cached_tokens,
            cost: a.cost.zip(b.cost).map(|(a, b)| a + b),
            estimated: a.estimated || b.estimated,
        })
    }
}

impl Total {
    pub(crate) fn tokens_and_cost(&self) -> String {
        let about = if self.estimated { "about " } else { "" };
        let cached = if self.cached_tokens > 0 {
            format!(" ({} cached)", self.cached_tokens)
        } else {
            String::new()
        };
        format!(
            "{about}{} tokens in{cached}, {} out, cost {}",
            self.input_tokens,
            self.output_tokens,
            money(self.cost)
        )
    }
}

impl fmt::Display for Total {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.model_calls == 1 { "" } else { "s" };
        write!(
            formatter,
            "{} model call{plural}, {}",
            self.model_calls,
            self.tokens_and_cost()
        )
    }
}

/// In Markdown.
impl fmt::Display for Spending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.calls.is_empty() {
            return formatter.write_str("No model has been asked in this conversation.");
        }
        writeln!(formatter, "Last turn: {}", self.turn)?;
        for call in self.calls.iter().take(CALLS_SHOWN) {
            writeln!(
                formatter,
                "- `{}` on `{}`{}: {}",
                call.neuro,
                text::one_line(&call.model),
                if call.unfinished { ", unfinished" } else { "" },
                Total::from(call).tokens_and_cost()
            )?;
        }
        if self.calls.len() > CALLS_SHOWN {
            writeln!(formatter, "- and {} more", self.calls.len() - CALLS_SHOWN)?;
        }
        write!(formatter, "\nConversation: {}", self.conversation)
    }
}

impl Conversations {
    pub async fn spending(&self, cid: &ConversationId) -> Result<Spending, Failure> {
        let all: Vec<(_, ModelCall)> = self.host.store.usage(cid).await?;
        let conversation = all.iter().map(|(_, call)| Total::from(call)).sum();
        let latest = all.last().map(|(turn, _)| *turn);
        let calls: Vec<ModelCall> = all
            .into_iter()
            .filter(|(turn, _)| Some(*turn) == latest)
            .map(|(_, call)| call)
            .collect();
        Ok(Spending {
            turn: calls.iter().map(Total::from).sum(),
            calls,
            conversation,
        })
    }
}
