//! The chat's other end: a runtime in this process, or a server.

use futures::{StreamExt, TryStreamExt};
use neo_events::EventData;
use neo_protocol::{ConversationId, Failure, Message, TurnId, TurnStatus};
use neo_runtime::{Answer, Authority, Overview, Question, Runtime};

use super::events::{EventStream, StreamItem};
use super::remote::{Remote, RemoteError};
use crate::keyboard;

pub enum Backend {
    Local(Runtime),
    Remote(Remote),
}

impl Backend {
    pub fn server_url(&self) -> Option<String> {
        match self {
            Self::Local(_) => None,
            Self::Remote(remote) => Some(remote.address()),
        }
    }

    pub async fn overview(&self, cid: &ConversationId) -> Result<Overview, RemoteError> {
        match self {
            Self::Local(runtime) => runtime.overview(Some(cid)).map_err(RemoteError::Refused),
            Self::Remote(remote) => remote.overview(cid).await,
        }
    }

    /// Of those whose last turn was in the workspace that it has now.
    pub async fn latest_conversation(&self) -> Result<ConversationId, Failure> {
        let workspace = self.overview(&ConversationId::generate()?).await?.workspace;
        let all = match self {
            Self::Local(runtime) => runtime.conversations().await?,
            Self::Remote(remote) => remote.conversations().await?,
        };
        let none = || {
            Failure::invalid_input(format!(
                "there has been no conversation in {workspace}; start one without --continue"
            ))
        };
        all.into_iter()
            .find(|conversation| conversation.workspace.as_ref() == Some(&workspace))
            .ok_or_else(none)?
            .cid
            .parse()
    }

    /// A turn that is shown from its start may hold questions that were answered long ago.
    pub fn is_answered(&self, question: &Question) -> bool {
        matches!(self, Self::Local(runtime) if !runtime.open_questions().iter().any(|open| open.id == question.id))
    }

    pub async fn messages(&self, cid: &ConversationId) -> Result<Vec<Message>, Failure> {
        match self {
            Self::Local(runtime) => runtime.messages(cid).await,
            Self::Remote(remote) => Ok(remote.messages(cid).await?),
        }
    }

    pub async fn follow(
        &self,
        cid: &ConversationId,
        after: Option<u64>,
    ) -> Result<EventStream, Failure> {
        match self {
            Self::Local(runtime) => Ok(runtime
                .events(cid.clone(), after)?
                .map_ok(StreamItem::from)
                .boxed()),
            Self::Remote(remote) => Ok(remote.follow(cid, after).await?),
        }
    }

    pub async fn submit(
        &self,
        cid: &ConversationId,
        text: &str,
        steers: bool,
    ) -> Result<TurnId, Failure> {
        let from = if keyboard::is_a_terminal() {
            Authority::Owner
        } else {
            Authority::Anyone
        };
        match self {
            Self::Local(runtime) if steers => Ok(runtime.steer(cid, text, from).await?.turn),
            Self::Local(runtime) => Ok(runtime.submit(cid, text, from).await?.turn),
            Self::Remote(remote) => Ok(remote.submit(cid, text, steers).await?),
        }
    }

    pub async fn cancel(&self, cid: &ConversationId) -> Result<(), Failure> {
        match self {
            Self::Local(runtime) => _ = runtime.cancel(cid),
            Self::Remote(remote) => remote.cancel(cid).await?,
        }
        Ok(())
    }

    pub async fn answer(&self, id: &str, answer: Answer) -> Result<(), Failure> {
        match self {
            Self::Local(runtime) => runtime.answer(id, answer),
            Self::Remote(remote) => Ok(remote.answer(id, answer).await?),
        }
    }
}

/// Whether a turn completed, and what it said.
pub async fn outcome(mut events: EventStream, turn: TurnId) -> Result<(bool, String), Failure> {
    let mut reply = String::new();
    loop {
        let Some(StreamItem::Event(event)) = events.try_next().await? else {
            continue;
        };
        match &event.data {
            _ if event.raw.turn != turn => {}
            Some(EventData::TaskDone { status, .. }) => {
                return Ok((*status == TurnStatus::Completed, reply));
            }
            Some(EventData::Assistant(text)) => reply += text,
            _ => {}
        }
    }
}
