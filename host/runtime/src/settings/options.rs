//! What a program tells the runtime when it opens it, and when it sends a message.

use std::path::PathBuf;

use neo_model::ModelConfig;
use neo_policy::Mode;

use crate::home::Home;

#[derive(Clone)]
pub struct Options {
    pub home: Home,
    pub workspace: PathBuf,
    /// More folders of neuros. A later one wins a name.
    pub skills: Vec<PathBuf>,
    /// More folders that no neuro may touch.
    pub protected: Vec<PathBuf>,
    pub profile: Option<String>,
    pub mode: Option<Mode>,
    /// Answer yes to whatever the mode would ask.
    pub assume_yes: bool,
    /// Hosts and installed neuros whose data flows need no yes.
    pub trust: Vec<String>,
    pub approver: Approver,
    pub model: ModelConfig,
    /// The address of an index of Python packages, in place of PyPI.
    pub package_index: Option<String>,
}

impl Options {
    pub fn new(home: Home, workspace: PathBuf) -> Self {
        Self {
            home,
            workspace,
            skills: Vec::new(),
            protected: Vec::new(),
            profile: None,
            mode: None,
            assume_yes: false,
            trust: Vec::new(),
            approver: Approver::Nobody,
            model: ModelConfig::default(),
            package_index: None,
        }
    }
}

/// Who is there to answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Approver {
    /// Every answer is no, at once.
    #[default]
    Nobody,
    /// The readers of a conversation. A run outside one has nobody.
    Readers,
    /// A person at this program, who can also be asked for consent.
    Person,
}

/// Who sent a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// A person at the terminal, or a client with the token. Only they can loosen the mode.
    Owner,
    Anyone,
}
