//! What a command works on, and what it answers with.

use neo_events::{ConversationState, NewEvent};
use neo_protocol::Failure;
use tokio_util::sync::CancellationToken;

use crate::conversations::Conversations;
use crate::exec::{ActiveTurn, Executor};

pub(crate) struct CommandContext<'a> {
    pub executor: &'a Executor,
    pub conversations: &'a Conversations,
    pub turn: &'a ActiveTurn,
    pub state: &'a ConversationState,
    pub cancel: &'a CancellationToken,
}

/// The events that answer a command. `None` if its words are not of a form that the handler knows.
pub(super) type Handled = Result<Option<Vec<NewEvent>>, Failure>;

pub(super) fn reply(text: impl Into<String>) -> Handled {
    Ok(Some(vec![NewEvent::notice(text)]))
}
