//! Listing, naming, searching and deleting conversations.

use std::sync::Arc;

use neo_events::ConversationState;
use neo_protocol::{ConversationId, Failure, Message, limits, text};
use neo_store::{Conversation, Hit};

use crate::exec::Host;
use crate::recovery::Recovery;
use crate::render::{Listed, minute};

const SEARCH_WORDS: usize = 32;

pub(crate) struct Conversations {
    pub host: Arc<Host>,
    pub recovery: Arc<Recovery>,
}

impl Conversations {
    /// The most recently active first.
    pub async fn list(&self) -> Result<Vec<Conversation>, Failure> {
        Ok(self.host.store.conversations(None).await?)
    }

    pub async fn get(&self, cid: &ConversationId) -> Result<Conversation, Failure> {
        let unknown = || {
            Failure::invalid_input(format!(
                "there is no conversation `{cid}`; /conversations and `neo conversations` list them"
            ))
        };
        self.host
            .store
            .conversations(Some(cid))
            .await?
            .pop()
            .ok_or_else(unknown)
    }

    /// Empty for a conversation that does not exist.
    pub async fn messages(&self, cid: &ConversationId) -> Result<Vec<Message>, Failure> {
        Ok(self.host.store.messages(cid).await?)
    }

    /// For one that does not exist, as it would start.
    pub fn state(&self, cid: &ConversationId) -> Result<ConversationState, Failure> {
        Ok(self
            .host
            .settings
            .current()
            .launch
            .resume(self.host.store.state(cid, None)?))
    }

    pub async fn rename(&self, cid: &ConversationId, title: &str) -> Result<Conversation, Failure> {
        self.get(cid).await?;
        let title = text::one_line(title);
        if !(1..=limits::TITLE_CHARS).contains(&title.chars().count()) {
            return Err(Failure::invalid_input(format!(
                "give it a title of 1 to {} characters",
                limits::TITLE_CHARS
            )));
        }
        self.host.store.rename(cid, title).await?;
        self.get(cid).await
    }

    /// For good, with its variables and recordings. Its file changes stay, and so does the undo log.
    pub async fn delete(&self, cid: &ConversationId) -> Result<(), Failure> {
        self.get(cid).await?;
        self.recovery
            .give_up_all(cid, "it is being deleted")
            .await?;
        match self.host.store.delete_conversation(cid).await? {
            true => Ok(()),
            false => Err(Failure::failed(format!(
                "`{cid}` has a turn running; cancel that, and delete it from outside"
            ))),
        }
    }

    /// The messages that hold all of the words, newest first.
    pub async fn search(&self, words: &str, limit: u32) -> Result<Vec<Hit>, Failure> {
        // SQLite would end its query at a NUL.
        let words: Vec<String> = words
            .replace('\0', " ")
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        if !(1..=SEARCH_WORDS).contains(&words.len()) {
            return Err(Failure::invalid_input(format!(
                "give 1 to {SEARCH_WORDS} words to look for"
            )));
        }
        Ok(self.host.store.search(words, limit).await?)
    }
}

impl Listed for Conversation {
    const NONE: &str = "There are no conversations.";

    fn line(&self) -> String {
        format!(
            "{}  {}  {}",
            text::one_line(&self.cid),
            minute(&self.updated),
            text::shorten(&text::one_line(&self.title), 50)
        )
    }
}

impl Listed for Hit {
    const NONE: &str = "No message holds all of those words.";

    fn line(&self) -> String {
        format!(
            "{}  turn {}  {}",
            text::one_line(&self.cid),
            self.turn,
            text::one_line(&self.text)
        )
    }
}
