//! Which conversation each transcript was the end of, so that an OpenAI client's next request goes on with it.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use neo_protocol::{ConversationId, Message, Sender};
use parking_lot::Mutex;

const REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(crate) struct TranscriptIndex {
    hasher: RandomState,
    known: Mutex<VecDeque<(u64, ConversationId)>>,
}

impl TranscriptIndex {
    fn key(&self, profile: &str, messages: &[Message]) -> u64 {
        self.hasher.hash_one((
            profile,
            messages
                .iter()
                .map(|message| (message.sender == Sender::User, message.text.trim()))
                .collect::<Vec<_>>(),
        ))
    }

    /// Only once, so that a reply which is asked for again starts another conversation.
    pub fn take(&self, profile: &str, messages: &[Message]) -> Option<ConversationId> {
        let key = self.key(profile, messages);
        let mut known = self.known.lock();
        let place = known.iter().position(|(own, _)| *own == key)?;
        known.remove(place).map(|(_, cid)| cid)
    }

    pub fn keep(&self, profile: &str, messages: &[Message], cid: ConversationId) {
        let mut known = self.known.lock();
        known.push_front((self.key(profile, messages), cid));
        known.truncate(REMEMBERED);
    }
}
