//! Whether a turn ended with some of its work refused, which a script must not take for success.

use std::collections::HashMap;

use neo_events::{DebugStage, EventData};
use neo_protocol::FailureKind;

#[derive(Default)]
pub struct Refusals {
    plans: usize,
    /// Each refused neuro, with the plan that it was in.
    open: HashMap<String, usize>,
}

impl Refusals {
    /// A refusal is made good if a later plan calls that neuro with success, as after a mistaken path.
    pub fn note(&mut self, event: &EventData) {
        match event {
            EventData::Debug(DebugStage::Execute) => self.plans += 1,
            EventData::NodeDone(done) => match done.failure().map(|failure| failure.kind) {
                Some(FailureKind::Denied) => _ = self.open.insert(done.neuro.clone(), self.plans),
                None => self
                    .open
                    .retain(|neuro, plan| *neuro != done.neuro || *plan == self.plans),
                Some(_) => {}
            },
            _ => {}
        }
    }

    pub fn any(&self) -> bool {
        !self.open.is_empty()
    }
}
