//! A conversation as one document.

use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use neo_protocol::{ConversationId, Event, Failure, Message, Sender, text};
use neo_store::Conversation;
use serde::Serialize;
use utoipa::ToSchema;

use super::archive::Conversations;
use crate::render::minute;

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
            _ => Err(Failure::invalid_input(format!(
                "unknown format `{name}`; choose markdown or json"
            ))),
        }
    }
}

/// It is a released format: add only optional keys.
#[derive(Serialize, ToSchema)]
pub struct Export {
    #[serde(flatten)]
    conversation: Conversation,
    messages: Vec<Message>,
    events: Vec<Event>,
}

impl Conversations {
    pub async fn export(&self, cid: &ConversationId, format: Format) -> Result<String, Failure> {
        let mut export = Export {
            conversation: self.get(cid).await?,
            messages: self.messages(cid).await?,
            events: Vec::new(),
        };
        if format == Format::Markdown {
            return Ok(export.to_string());
        }
        loop {
            match self
                .host
                .store
                .events_after(cid, export.events.last().map_or(0, |event| event.seq))
                .await?
            {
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
    pub async fn export_to_the_home(
        &self,
        cid: &ConversationId,
        format: Format,
    ) -> Result<std::path::PathBuf, Failure> {
        let export = self.export(cid, format).await?;
        let folder = self.host.home.exports();
        let name: String = cid
            .as_str()
            .chars()
            .take(50)
            .map(|c| {
                if c.is_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            })
            .collect();
        let seq = self.host.store.last_seq(cid)?;
        let extension = if format == Format::Json { "json" } else { "md" };
        let write = || {
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(export.as_bytes())?;
            // Two ids can give one name, and so can an id that is used again.
            let mut path = folder.join(format!("{name}-{seq}.{extension}"));
            for number in 2.. {
                match file.persist_noclobber(&path) {
                    Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                        file = taken.file
                    }
                    written => return Ok(written.map(|_| path)?),
                }
                path = folder.join(format!("{name}-{seq}-{number}.{extension}"));
            }
            Err(io::Error::from(io::ErrorKind::AlreadyExists))
        };
        write().map_err(|error| {
            Failure::failed(format!("cannot write in {}: {error}", folder.display()))
        })
    }
}

impl fmt::Display for Export {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "# {}", text::one_line(&self.conversation.title))?;
        self.messages
            .iter()
            .try_for_each(|Message { sender, text, ts }| {
                writeln!(
                    formatter,
                    "\n## {}, {} UTC\n\n{}",
                    if *sender == Sender::User {
                        "You"
                    } else {
                        "Neo"
                    },
                    minute(ts),
                    text.trim_end()
                )
            })
    }
}
