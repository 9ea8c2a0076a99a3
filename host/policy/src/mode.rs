//! How much may happen without asking.

use std::fmt;
use std::str::FromStr;

use neo_protocol::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    ReadOnly,
    Strict,
    #[default]
    Balanced,
    Autonomous,
}

/// The things that a mode rules on. Reading files is always allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    WriteFiles,
    HttpGet,
    OtherHttp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ruling {
    Yes,
    Ask,
    No,
}

impl Mode {
    const ALL: [Self; 4] = [Self::ReadOnly, Self::Strict, Self::Balanced, Self::Autonomous];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Strict => "strict",
            Self::Balanced => "balanced",
            Self::Autonomous => "autonomous",
        }
    }

    pub(crate) fn rule(self, action: Action) -> Ruling {
        use Ruling::{Ask, No, Yes};
        let (write_files, http_get, other_http) = match self {
            Self::ReadOnly => (No, Yes, No),
            Self::Strict => (Ask, Ask, No),
            Self::Balanced => (Yes, Yes, Ask),
            Self::Autonomous => (Yes, Yes, Yes),
        };
        match action {
            Action::WriteFiles => write_files,
            Action::HttpGet => http_get,
            Action::OtherHttp => other_http,
        }
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|mode| mode.name() == name);
        found.ok_or_else(|| {
            format!("unknown mode `{name}`; {}", text::suggest(name, Self::ALL.map(Self::name)))
        })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
