//! A run's events, and the changes of state that are stored as events.

use std::sync::Arc;

use neo_events::{ConversationState, EventData, NewEvent};
use neo_protocol::Failure;

use super::context::{RunContext, SubRun};

impl RunContext {
    pub async fn change_state(
        &self,
        change: impl FnOnce(&mut ConversationState),
    ) -> Result<(), Failure> {
        // Two nodes must store their changes in the order that they made them.
        let _in_order = self.state.changing.lock().await;
        let mut state = self.state.lock().clone();
        change(&mut state);
        if let Some(turn) = self.turn.as_ref().filter(|_| self.depth() == 0) {
            turn.log.record(vec![NewEvent::new(state.clone())]).await?;
        }
        self.put_state(state);
        Ok(())
    }

    pub fn put_state(&self, state: ConversationState) {
        for run in self
            .and_those_above()
            .filter(|run| Arc::ptr_eq(&run.state, &self.state))
        {
            run.results.move_to(state.project.clone());
        }
        *self.state.lock() = state;
    }

    /// Stores one event.
    pub async fn emit(&self, data: impl Into<EventData>) -> Result<(), Failure> {
        self.record(vec![NewEvent::new(data)]).await
    }

    pub async fn record(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        let events = self.tagged(events);
        match &self.turn {
            Some(turn) if !events.is_empty() => turn.log.record(events).await,
            _ => Ok(()),
        }
    }

    /// The same, with no wait for the commit. A hook may have an effect with no commit before it, so none is deferred
    /// under a profile that has any.
    pub async fn defer(&self, events: Vec<NewEvent>) -> Result<(), Failure> {
        match &self.turn {
            Some(turn) if self.policy.profile.hooks.is_empty() => {
                turn.log.defer(self.tagged(events)).await
            }
            _ => self.record(events).await,
        }
    }

    /// Returns once all that was deferred is committed.
    pub async fn flush(&self) -> Result<(), Failure> {
        match &self.turn {
            Some(turn) => turn.log.flush().await,
            None => Ok(()),
        }
    }

    fn tagged(&self, events: Vec<NewEvent>) -> Vec<NewEvent> {
        match &self.sub_run {
            Some(own) => events.into_iter().map(|event| own.tag(event)).collect(),
            None => events,
        }
    }

    /// Sends an event that is not stored. A sub-agent's words come whole, so it has none of these.
    pub fn send(&self, data: EventData) {
        if let Some(turn) = self.turn.as_ref().filter(|_| self.sub_run.is_none()) {
            turn.log.send(data);
        }
    }
}

impl SubRun {
    /// Its words are for the call above it, so they stay out of the transcript.
    pub fn tag(&self, mut event: NewEvent) -> NewEvent {
        if let EventData::Assistant(text) = event.data {
            if !event.notice {
                self.said.lock().push(text.clone());
            }
            event = NewEvent::new(EventData::LaneSaid {
                text,
                notice: event.notice,
            });
        }
        NewEvent {
            lane: Some(self.name.clone()),
            ..event
        }
    }
}
