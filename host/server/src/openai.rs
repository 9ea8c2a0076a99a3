//! The bodies of answers in OpenAI's format.

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub(crate) struct ModelList {
    pub object: &'static str,
    pub data: Vec<ListedModel>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ListedModel {
    /// A profile's name.
    pub id: String,
    pub object: &'static str,
    pub created: u64,
    pub owned_by: &'static str,
}

/// What a completion and each of its chunks start with.
#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct CompletionHeader {
    pub id: String,
    pub created: u64,
    pub model: String,
    pub object: &'static str,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ChatCompletion {
    #[serde(flatten)]
    pub header: CompletionHeader,
    pub choices: Vec<CompletionChoice>,
    pub usage: CompletionUsage,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CompletionChoice {
    pub index: u32,
    pub message: CompletionMessage,
    pub finish_reason: &'static str,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CompletionMessage {
    pub role: &'static str,
    pub content: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CompletionUsage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
}

/// The data of each server-sent event but the last, which is `[DONE]`.
#[derive(Serialize, ToSchema)]
pub(crate) struct ChatCompletionChunk {
    #[serde(flatten)]
    pub header: CompletionHeader,
    #[serde(flatten)]
    pub body: ChunkBody,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum ChunkBody {
    Choices {
        choices: Vec<ChunkChoice>,
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<CompletionUsage>,
    },
    Error {
        error: ChunkError,
    },
}

impl ChunkBody {
    pub fn delta(delta: ChunkDelta, finish_reason: Option<&'static str>) -> Self {
        Self::Choices {
            choices: vec![ChunkChoice {
                index: 0,
                delta,
                finish_reason,
            }],
            usage: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ChunkChoice {
    index: u32,
    delta: ChunkDelta,
    finish_reason: Option<&'static str>,
}

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct ChunkDelta {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_content: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ChunkError {
    pub message: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
}
