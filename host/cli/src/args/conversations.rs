//! The arguments of `neo conversations`, `tasks`, `trace`, `replay` and `backup`.

use std::path::PathBuf;

use clap::Subcommand;
use neo_protocol::{ConversationId, TurnId};

#[derive(Subcommand)]
pub enum ConversationDataCommand {
    /// List, search, fork, rename, export or delete conversations
    Conversations {
        #[command(subcommand)]
        command: Option<ConversationCommand>,
    },
    /// List turns with their status, newest first
    Tasks {
        /// Only this conversation's
        #[arg(long, value_name = "ID")]
        cid: Option<ConversationId>,
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: u32,
    },
    /// Show a turn's nodes and model calls, with time, fuel, tokens, files and hosts
    Trace { turn: TurnId },
    /// Run a turn again offline, on what it got the first time, and show any difference
    Replay {
        turn: TurnId,
        /// Use each neuro as it is now, and not as it was
        #[arg(long)]
        current: bool,
        /// Add this node to its neuro's test cases instead
        #[arg(long, value_name = "NODE", conflicts_with = "current")]
        save: Option<String>,
    },
    /// Copy Neo's home, even while it runs
    Backup {
        /// A new folder, or a new FILE.db for the database alone [default: under the home's backups/]
        path: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum ConversationCommand {
    /// List them, the latest first
    List,
    /// Show one's turns and forks
    History {
        cid: ConversationId,
        #[arg(long, short = 'n', default_value_t = 100)]
        limit: u32,
    },
    /// Find the messages that hold all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: u32,
    },
    /// Copy one as it was after a turn [default: its last]
    Fork {
        cid: ConversationId,
        turn: Option<TurnId>,
    },
    /// Give one a title
    Rename { cid: ConversationId, title: String },
    /// Print one as Markdown, or with --json as all of its events
    Export { cid: ConversationId },
    /// Delete one for good
    Delete { cid: ConversationId },
}
