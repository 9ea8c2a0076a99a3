//! Conversations as a person manages them: listing, naming, searching, exporting and deleting.

mod tasks;
mod trace;
mod tree;

use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use neo_protocol::{ConversationId, Event, Failure, Message, Sender, limits, text};
use serde::Serialize;
pub use tasks::Task;
pub use trace::Trace;
pub use tree::Tree;

use crate::{Conversation, Hit, Runtime};

const SEARCH_WORDS: usize = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Markdown,
    Json,
}

impl FromStr for Format {
    type Err = Failure;

    fn from_str(name: &str) -> Result<Self, Failure> {
        match name.to_lowercase().as_str() {
            "markdown" | "md" => Ok(Self::Markdown),
            "json" => Ok(Self::Json),
            _ => Err(Failure::invalid_input(format!("unknown format `{name}`; choose markdown or json"))),
        }
    }
}

/// It is a released format: add only optional keys.
#[derive(Serialize)]
struct Export {
    #[serde(flatten)]
    conversation: Conversation,
    messages: Vec<Message>,
    events: Vec<Event>,
}

impl Runtime {
    /// The most recently active first.
    pub async fn conversations(&self) -> Result<Vec<Conversation>, Failure> {
        Ok(self.0.store.conversations(None).await?)
    }

    pub async fn conversation(&self, cid: &ConversationId) -> Result<Conversation, Failure> {
        let unknown = || {
            Failure::invalid_input(format!(
                "there is no conversation `{cid}`; /conversations and `neo conversations` list them"
            ))
        };
        self.0.store.conversations(Some(cid)).await?.pop().ok_or_else(unknown)
    }

    pub async fn rename(&self, cid: &ConversationId, title: &str) -> Result<Conversation, Failure> {
        self.conversation(cid).await?;
        let title = text::one_line(title);
        if !(1..=limits::TITLE_CHARS).contains(&title.chars().count()) {
            return Err(Failure::invalid_input(format!(
                "give it a title of 1 to {} characters",
                limits::TITLE_CHARS
            )));
        }
        self.0.store.rename(cid, title).await?;
        self.conversation(cid).await
    }

    /// For good, with its variables and recordings. Its file changes stay, and so does the undo log.
    pub async fn delete_conversation(&self, cid: &ConversationId) -> Result<(), Failure> {
        self.conversation(cid).await?;
        self.give_up_all(cid, "it is being deleted").await?;
        match self.0.store.delete_conversation(cid).await? {
            true => Ok(()),
            false => Err(Failure::failed(format!(
                "`{cid}` has a turn running; cancel that, and delete it from outside"
            ))),
        }
    }

    /// The messages that hold all of the words, newest first.
    pub async fn search(&self, words: &str, limit: u32) -> Result<Vec<Hit>, Failure> {
        // SQLite would end its query at a NUL.
        let words: Vec<String> = words.replace('\0', " ").split_whitespace().map(str::to_owned).collect();
        if !(1..=SEARCH_WORDS).contains(&words.len()) {
            return Err(Failure::invalid_input(format!("give 1 to {SEARCH_WORDS} words to look for")));
        }
        Ok(self.0.store.search(words, limit).await?)
    }

    pub async fn export(&self, cid: &ConversationId, format: Format) -> Result<String, Failure> {
        let mut export = Export {
            conversation: self.conversation(cid).await?,
            messages: self.messages(cid).await?,
            events: Vec::new(),
        };
        if format == Format::Markdown {
            return Ok(export.to_string());
        }
        loop {
            match self.0.store.events_after(cid, export.events.last().map_or(0, |event| event.seq)).await? {
                page if page.is_empty() => {
                    return serde_json::to_string_pretty(&export)
                        .map(|json| json + "\n")
                        .map_err(Failure::bug);
                }
                page => export.events.extend(page),
            }
        }
    }

    /// For a chat, which has no file to print to.
    pub(crate) async fn export_to_the_home(
        &self,
        cid: &ConversationId,
        format: Format,
    ) -> Result<std::path::PathBuf, Failure> {
        let (export, folder) = (self.export(cid, format).await?, self.0.home.exports());
        let name: String = cid
            .as_str()
            .chars()
            .take(50)
            .map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' })
            .collect();
        let (seq, extension) =
            (self.0.store.last_seq(cid)?, if format == Format::Json { "json" } else { "md" });
        let write = || {
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(export.as_bytes())?;
            // Two ids can give one name, and so can an id that is used again.
            let mut path = folder.join(format!("{name}-{seq}.{extension}"));
            for number in 2.. {
                match file.persist_noclobber(&path) {
                    Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
                    written => return Ok(written.map(|_| path)?),
                }
                path = folder.join(format!("{name}-{seq}-{number}.{extension}"));
            }
            Err(io::Error::from(io::ErrorKind::AlreadyExists))
        };
        write().map_err(|error| Failure::failed(format!("cannot write in {}: {error}", folder.display())))
    }
}

impl fmt::Display for Export {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "# {}", text::one_line(&self.conversation.title))?;
        self.messages.iter().try_for_each(|Message { sender, text, ts }| {
            writeln!(
                formatter,
                "\n## {}, {} UTC\n\n{}",
                if *sender == Sender::User { "You" } else { "Neo" },
                tasks::minute(ts),
                text.trim_end()
            )
        })
    }
}

/// What is shown to a person as a line for each.
pub trait Listed: Sized {
    const NONE: &str;

    fn line(&self) -> String;

    fn list(all: &[Self]) -> String {
        if all.is_empty() {
            Self::NONE.into()
        } else {
            all.iter().map(Self::line).collect::<Vec<_>>().join("\n")
        }
    }
}

impl Listed for Conversation {
    const NONE: &str = "There are no conversations.";

    fn line(&self) -> String {
        format!(
            "{}  {}  {}",
            text::one_line(&self.cid),
            tasks::minute(&self.updated),
            text::shorten(&text::one_line(&self.title), 50)
        )
    }
}

impl Listed for Hit {
    const NONE: &str = "No message holds all of those words.";

    fn line(&self) -> String {
        format!("{}  turn {}  {}", text::one_line(&self.cid), self.turn, text::one_line(&self.text))
    }
}

impl Listed for Task {
    const NONE: &str = "There are no tasks.";

    fn line(&self) -> String {
        self.to_string()
    }
}

impl Listed for crate::Workflow {
    const NONE: &str = "There are no workflows. `/workflow save NAME` makes one of the last plan.";

    fn line(&self) -> String {
        format!("{}\n    {}", text::one_line(&self.call()), text::one_line(&self.manifest.description))
    }
}
