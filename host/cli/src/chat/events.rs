//! A conversation's events as the chat receives them, from this process or from a server.

use std::sync::Arc;

use futures::stream::BoxStream;
use neo_events::{EventData, LaneEvent};
use neo_protocol::{Event, Failure, TurnStatus, topic};

pub type EventStream = BoxStream<'static, Result<StreamItem, Failure>>;

pub enum StreamItem {
    Event(Box<ReceivedEvent>),
    /// Why events have stopped coming, or `None` now that they come again.
    Stalled(Option<String>),
}

#[derive(Clone)]
pub struct ReceivedEvent {
    /// As it came, for `--json` and `/debug`.
    pub raw: Arc<Event>,
    /// `None` if it cannot be read, as from a newer server.
    pub data: Option<EventData>,
    pub lane: Option<String>,
}

impl From<Arc<Event>> for StreamItem {
    fn from(raw: Arc<Event>) -> Self {
        let (data, lane) = match LaneEvent::read(&raw) {
            Ok(LaneEvent { data, lane }) => (Some(data), lane),
            // To skip a turn's end would be to wait for ever.
            Err(_) if raw.topic == topic::TASK_DONE => (
                Some(EventData::TaskDone {
                    status: TurnStatus::Failed,
                    steered: None,
                }),
                None,
            ),
            Err(_) => (None, None),
        };
        Self::Event(Box::new(ReceivedEvent { raw, data, lane }))
    }
}

impl ReceivedEvent {
    pub fn ends_its_turn(&self) -> bool {
        matches!(self.data, Some(EventData::TaskDone { .. }))
    }
}
