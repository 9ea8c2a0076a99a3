//! What a person has agreed to for work that runs while they are away. It is a stored format: add only optional keys.

use std::fmt;

use neo_protocol::text;
use serde::{Deserialize, Serialize};

use crate::{Access, Action, Ask, HostPattern, PathGlob};

const ANY_COMMAND: &str = "…";

/// Under one, no mode, flag or answer for always lets a call change or reach anything. Only this does, or a new yes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agreement {
    pub rights: Vec<Right>,
    /// Each with its neuro, under the key that a standing answer would have.
    pub flows: Vec<(String, String)>,
    pub covers_any_flow: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Right {
    /// `None` for any.
    pub neuro: Option<String>,
    pub action: Action,
    /// As in an [`Ask`].
    pub target: String,
}

impl Agreement {
    pub fn add(&mut self, right: Right) {
        if !self.rights.contains(&right) {
            self.rights.push(right);
        }
    }

    pub fn covers(&self, neuro: &str, ask: &Ask) -> bool {
        self.rights.iter().any(|right| right.covers(neuro, ask))
    }

    pub fn covers_flow(&self, neuro: &str, key: &str) -> bool {
        self.flows
            .iter()
            .any(|(own, agreed)| own == neuro && agreed == key)
    }
}

impl Right {
    /// Reads a value of `--allow`.
    pub fn parse(written: &str) -> Result<Self, String> {
        let host = |host: &str| HostPattern::try_from(host.to_owned()).map(String::from);
        let (action, target) = match written.split_once('=') {
            Some(("write", glob)) => (
                Action::Write,
                PathGlob::try_from(glob.to_owned())?.to_string(),
            ),
            Some(("hosts", name)) => (Action::Get, host(name)?),
            Some(("post", name)) => (Action::Post, host(name)?),
            Some(("mcp", server)) => (Action::Mcp, format!("mcp:{server}")),
            None if written == "commands" => (Action::Command, ANY_COMMAND.into()),
            _ => {
                return Err(format!(
                    "`{}` is no right; write it as write=GLOB, hosts=HOST, post=HOST, mcp=SERVER or commands",
                    text::shorten(written, 80)
                ));
            }
        };
        Ok(Self {
            neuro: None,
            action,
            target,
        })
    }

    fn covers(&self, neuro: &str, ask: &Ask) -> bool {
        let is_the_same = self.target == ask.target;
        let covers_it = match (self.action, ask.action) {
            (Action::Write, Action::Write) => {
                is_the_same || self.patterns(ask).is_some_and(covers_path)
            }
            (Action::Get | Action::Post, Action::Get) | (Action::Post, Action::Post) => {
                is_the_same
                    || self
                        .patterns::<HostPattern>(ask)
                        .is_some_and(|(wide, asked)| wide.covers(&asked))
            }
            // A tool that only reads is asked about as a fetch.
            (Action::Mcp, Action::Mcp | Action::Get) => is_the_same,
            (Action::Command, Action::Command) if self.target == ANY_COMMAND => ask.is_jailed,
            (Action::Command, Action::Command) => is_the_same && ask.is_jailed,
            _ => false,
        };
        covers_it && self.neuro.as_ref().is_none_or(|own| own == neuro)
    }

    fn patterns<P: TryFrom<String>>(&self, ask: &Ask) -> Option<(P, P)> {
        let read = |target: &String| P::try_from(target.clone()).ok();
        read(&self.target).zip(read(&ask.target))
    }
}

fn covers_path((wide, asked): (PathGlob, PathGlob)) -> bool {
    wide.covers(&asked)
        || !asked.has_wildcard() && wide.reach(&asked.to_string(), Some(Access::Write)).matches
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = &self.target;
        match self.action {
            Action::Write => write!(formatter, "change `{target}`"),
            Action::Get => write!(formatter, "fetch from {target}"),
            Action::Post => write!(formatter, "send anything to {target}"),
            Action::Mcp => write!(formatter, "call {target}, outside the sandbox"),
            Action::Command if target == ANY_COMMAND => {
                write!(formatter, "run any command in the jail, on the workspace")
            }
            Action::Command => write!(formatter, "run `{target}` in the jail, on the workspace"),
        }?;
        match &self.neuro {
            Some(neuro) => write!(formatter, ", through {neuro}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_right_covers_what_it_names_and_no_more() {
        let covers = |right: &str, action, target: &str| {
            Right::parse(right)
                .unwrap()
                .covers("n", &Ask::new(action, target))
        };
        assert!(covers("write=out/**", Action::Write, "out/a/b.md"));
        assert!(covers("write=*.md", Action::Write, "a.md"));
        assert!(!covers("write=out/**", Action::Write, "outer/a.md"));
        assert!(!covers("write=out/**", Action::Write, "**"));
        assert!(!covers("write=**", Action::Write, ".env"));
        assert!(covers("post=*.a.com", Action::Get, "b.a.com"));
        assert!(!covers("hosts=a.com", Action::Post, "a.com"));
        assert!(!covers("hosts=a.com", Action::Get, "*"));
        assert!(!covers("hosts=*", Action::Get, "mcp:notes"));
        assert!(
            !covers("commands", Action::Command, "ls"),
            "not in the jail"
        );
        assert!(Right::parse("read=a").is_err());
    }
}
