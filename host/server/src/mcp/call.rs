//! A tool call in progress, with the questions that it raises.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use neo_protocol::Failure;
use neo_runtime::{Caller, CancellationToken, Question};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub(super) struct PendingCall {
    pub result: BoxFuture<'static, CallToolResult>,
    pub questions: mpsc::UnboundedReceiver<Arc<Question>>,
    pub cancel: CancellationToken,
}

impl PendingCall {
    pub fn new(
        can_ask: bool,
        start: impl FnOnce(Caller) -> BoxFuture<'static, CallToolResult>,
    ) -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        let cancel = CancellationToken::new();
        Self {
            result: start(Caller {
                cancel: cancel.clone(),
                questions: can_ask.then_some(sender),
            }),
            questions,
            cancel,
        }
    }

    pub fn done(result: CallToolResult) -> Self {
        Self::new(false, |_| std::future::ready(result).boxed())
    }
}

/// Without its remedy, which may be a command that widens rights.
pub(super) fn error_result(failure: &Failure) -> CallToolResult {
    error_in_text(&json!({ "error": failure.kind, "message": failure.message }))
}

/// Clients check structured content against the tool's output schema, even in an error, and then lose the error.
pub(super) fn error_in_text(error: &Value) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.to_string())])
}
