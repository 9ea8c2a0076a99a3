//! Neo as a library. The terminal and the server are thin layers over [`Runtime`].
//!
//! `docs/architecture.md` says what each part is for, and in which order they depend on one another.

mod agent;
mod approvals;
mod authoring;
mod checkpoints;
mod conversations;
mod environment;
mod events;
mod exec;
mod flow;
mod home;
mod import;
mod jobs;
mod neuros;
mod queue;
mod recovery;
mod render;
mod runtime;
mod sessions;
mod settings;
mod slash;
mod switching;
mod telemetry;
mod testkit;
mod undo;

pub use agent::command_in;
pub use approvals::standing::StandingAnswer;
pub use authoring::Workflow;
pub use conversations::{Backup, Export, Format, Overview, Spending, Task, Total, Trace, Tree};
pub use events::TurnEnd;
pub use exec::plan::{PlanCheck, PlanRun, Rejected};
pub use exec::{CallResult, Caller};
pub use home::{Edit, Home, ProcessLock, ShownMemory};
pub use import::{ImportOutcome, Imported, Item};
pub use jobs::{Job, JobKind, JobRequest, JobReview, Trigger};
pub use neo_events::{
    Answer, AskedNode, Flow, Goal, Interruption, ModelCall, Question, Reach, Saving, Todo,
};
pub use neo_interpreters::{InterpreterCache, Setup, SkillReport};
pub use neo_model::ModelConfig;
pub use neo_plan::{DirectCall, Fault};
pub use neo_policy::{Manifest, RequestedRight};
pub use neo_registry::bundled_roles;
pub use neo_registry::files::has_manifest;
pub use neo_registry::install::{DownloadProgress, ExpectedPackage, InstallSource, signed_by};
pub use neo_registry::{Change, Key, Neuro, Package, Pin, Problem};
pub use neo_store::{Conversation, Hit, Window};
pub use neuros::mcp::{ChangedTools, NewToolServer, ToolServerStatus, read_tool_servers};
pub use neuros::{Described, Installed, Need, Review, SecretBinding, SourceFiles, Tool};
pub use queue::AdmissionLimiter;
pub use render::Listed;
pub use runtime::Runtime;
pub use sessions::{MessageOptions, Started, Submitted, Thread, ThreadError, ThreadStatus};
pub use settings::{Approver, Authority, Options};
pub use slash::unknown_command;
pub use slash::{COMMANDS, GoalAction, SlashCommand, is_a_rewind};
pub use testkit::{
    Attempt, Case, CaseFiles, CaseResult, ExpectedFiles, Replay, SavedCase, Suite, Trial,
};
pub use tokio_util::sync::CancellationToken;
pub use undo::{Diff, Direction, LogEntry, LoggedFile, Restored};
