//! The sources that have had a part in some data.

use std::collections::BTreeSet;
use std::fmt;

use neo_protocol::{limits, text};
use serde::{Deserialize, Serialize};

/// It is part of a stored format.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A path or a glob in the workspace.
    File(String),
    Host(String),
    /// An installed one.
    Neuro(String),
    /// An installed neuro's, which no person has read.
    Description(String),
    /// The workspace's instructions for the model, by their path.
    Instructions(String),
    /// A command that is in the jail, or shows no sign of using the network.
    Command(String),
    Conversation,
    /// What a search of the other conversations has found.
    History,
    /// More than are listed.
    Others,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    pub private: BTreeSet<Source>,
    pub untrusted: BTreeSet<Source>,
}

impl Source {
    /// Whether a command has it at hand anyway, so that a model's having seen it gives a command nothing.
    pub fn is_local(&self) -> bool {
        matches!(
            self,
            Self::File(_)
                | Self::Instructions(_)
                | Self::Command(_)
                | Self::Conversation
                | Self::History
        )
    }

    /// Whether it is put into each prompt anew, so that nothing needs to remember it.
    pub fn is_in_every_prompt(&self) -> bool {
        matches!(self, Self::Description(_) | Self::Instructions(_))
    }

    pub fn every_file() -> Self {
        Self::File(String::new())
    }

    pub fn is_every_file(&self) -> bool {
        matches!(self, Self::File(path) if matches!(path.as_str(), "" | "**"))
    }

    pub(crate) fn named(kind: fn(String) -> Self, name: &str) -> Self {
        kind(text::shorten(&text::one_line(name), 200).into_owned())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            _ if self.is_every_file() => write!(formatter, "your files"),
            Self::File(path) | Self::Instructions(path) => write!(formatter, "{path}"),
            Self::Host(host) if host == "*" => write!(formatter, "data from the network"),
            Self::Host(host) => write!(formatter, "data from {host}"),
            Self::Neuro(name) => write!(formatter, "the output of {name}"),
            Self::Description(name) => write!(formatter, "the description of {name}"),
            Self::Command(line) if line == "…" => write!(formatter, "what a command wrote"),
            Self::Command(line) => write!(formatter, "the output of `{line}`"),
            Self::Conversation => write!(formatter, "the conversation"),
            Self::History => write!(formatter, "your other conversations"),
            Self::Others => write!(formatter, "other data"),
        }
    }
}

impl Labels {
    /// For data whose labels are lost.
    pub fn unknown() -> Self {
        Self {
            private: [Source::Others].into(),
            untrusted: [Source::Others].into(),
        }
    }

    pub fn untrusted(sources: impl IntoIterator<Item = Source>) -> Self {
        Self::default().with(&Self {
            untrusted: sources.into_iter().collect(),
            ..Self::default()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.private.is_empty() && self.untrusted.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        for (own, more) in [
            (&mut self.private, &other.private),
            (&mut self.untrusted, &other.untrusted),
        ] {
            for source in more {
                // Many files come to "your files", so that they do not pass for something stronger.
                own.insert(match source {
                    _ if own.len() < limits::LABEL_SOURCES || own.contains(source) => {
                        source.clone()
                    }
                    Source::File(_) => Source::File(String::new()),
                    Source::Command(_) => Source::Command("…".into()),
                    Source::Conversation | Source::Instructions(_) => source.clone(),
                    _ => Source::Others,
                });
            }
        }
    }

    pub fn with(mut self, other: &Self) -> Self {
        self.add(other);
        self
    }

    pub fn without(mut self, unwanted: impl Fn(&Source) -> bool) -> Self {
        self.private.retain(|source| !unwanted(source));
        self.untrusted.retain(|source| !unwanted(source));
        self
    }

    pub fn lie_within(&self, other: &Self) -> bool {
        other.clone().with(self) == *other
    }

    /// Whether any of it comes from beyond the workspace and the conversation.
    pub fn has_a_foreign_source(&self) -> bool {
        self.private
            .iter()
            .chain(&self.untrusted)
            .any(|source| !source.is_local())
    }

    /// Whether a stranger's text may be in it, word for word.
    pub fn may_quote_a_stranger(&self) -> bool {
        self.untrusted
            .iter()
            .any(|source| matches!(source, Source::Host(_) | Source::Neuro(_) | Source::Others))
    }
}
