//! Neo's turn loop, as a library. The terminal and the server are thin layers over [`Runtime`].

mod agents;
mod approval;
mod asking;
mod audit;
mod backstage;
mod backup;
mod call;
mod cases;
mod commit;
mod community;
mod config;
mod conversations;
mod crowd;
mod diff;
mod drafts;
mod execute;
mod guard;
mod history;
mod home;
mod hooks;
mod hub;
mod import;
mod install;
mod journal;
mod lane;
mod locking;
mod meter;
mod metrics;
mod models;
mod neuros;
mod origins;
mod overview;
mod permission;
mod plain_words;
mod plans;
mod presence;
mod profiles;
mod queue;
mod recording;
mod render;
mod replay;
mod resume;
mod rollback;
mod scope;
mod secrets;
mod services;
mod shortlist;
mod slash;
mod state;
mod steering;
mod switching;
mod threads;
mod throwaway;
mod tool_servers;
mod tools;
mod transaction;
mod transcripts;
mod trial;
mod turn;
mod usage;
mod values;
mod workflows;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use approval::{Approver, Caller};
pub use backup::Backup;
pub use call::CallResult;
pub use cases::{Case, CaseResult, ExpectedFiles, Files, Suite};
pub use config::Options;
pub use conversations::{Format, Listed, Task, Trace, Tree};
pub use crowd::AdmissionLimiter;
use futures::{Stream, StreamExt};
pub use history::{Diff, Direction, LogEntry, LoggedFile, Restored};
pub use home::Home;
pub use import::{Imported, Item, Outcome};
pub use install::{Need, Review};
pub use neo_bundled::SCRIPT_ENGINE_ID;
pub use neo_events::{Answer, AskedNode, Flow, Goal, Interruption, ModelCall, Question, Reach, Saving, Todo};
pub use neo_model::ModelChoice;
pub use neo_plan::{DirectCall, Fault};
use neo_policy::GuestRoot;
use neo_policy::flow::Trust;
use neo_policy::sandbox::{CommandSettings, Sandbox, Worker};
use neo_protocol::model::{Entry, Piece, Request, Role};
use neo_protocol::{ConversationId, Event, Failure, Message};
use neo_registry::Registry;
pub use neo_registry::files::has_manifest;
pub use neo_registry::install::{Expected, Progress, Source, signed_by};
pub use neo_registry::{Change, Key, Neuro, Package, Pin, Problem, load_script_engine};
use neo_store::Store;
pub use neo_store::{Conversation, Hit};
pub use neuros::{Described, Installed};
pub use overview::Overview;
pub use plans::{PlanCheck, PlanRun, Rejected};
pub use presence::ProcessLock;
pub use queue::{Submitted, TurnEnd};
pub use replay::{Replay, SavedCase};
pub use secrets::SecretBinding;
pub use slash::{COMMANDS, is_a_rewind};
pub use switching::Authority;
pub use threads::{Thread, ThreadError, ThreadStatus};
pub use tokio_util::sync::CancellationToken;
pub use tools::Tool;
pub use trial::{Attempt, Trial};
pub use usage::{Spending, Total};
pub use workflows::Workflow;

use crate::hub::Hub;
use crate::queue::Queue;

/// Cheap to clone. It must be used inside a tokio runtime.
#[derive(Clone)]
pub struct Runtime(Arc<Parts>);

struct Parts {
    home: Home,
    workspace: PathBuf,
    /// The home and the skills folders as they were given, which may be through links.
    protected: Vec<PathBuf>,
    root: GuestRoot,
    start: state::Start,
    assume_yes: bool,
    trust: Trust,
    profiles: profiles::Profiles,
    models: Arc<neo_model::Models>,
    tuning: config::Tuning,
    store: Store,
    locks: locking::LockManager,
    registry: Arc<Registry>,
    hub: Hub,
    queue: Queue,
    audit: audit::Audit,
    audience: Approver,
    /// Where this process serves, if it does.
    port: std::sync::OnceLock<u16>,
    approval_timeout: std::time::Duration,
    questions: approval::Questions,
    commands: CommandSettings,
    mcp: Vec<tool_servers::ToolServer>,
    metrics: metrics::Metrics,
    sandbox: Arc<dyn Sandbox>,
    /// Since recordings were last trimmed.
    recorded_bytes: std::sync::atomic::AtomicU64,
    /// Only in a throwaway runtime.
    pretence: Option<Arc<dyn throwaway::Pretence>>,
}

impl Runtime {
    /// Opens the home, creating it if need be, and rolls back the calls that a dead process left half done.
    /// Also returns what that took back, for the person to read. [`Self::take_up`] goes on with its turns.
    pub async fn open(options: Options, sandbox: Arc<dyn Sandbox>) -> Result<(Self, Vec<String>), Failure> {
        Self::open_with(options, sandbox, None).await
    }

    async fn open_with(
        options: Options,
        sandbox: Arc<dyn Sandbox>,
        pretence: Option<Arc<dyn throwaway::Pretence>>,
    ) -> Result<(Self, Vec<String>), Failure> {
        let home = options.home.create()?;
        let config::Settled { start, profiles, models, tuning, approval_timeout, commands, mcp } =
            config::settle(&options, &home)?;
        let workspace = real_folder(&options.workspace, "--workspace")?;
        let workspace_paths = [workspace.clone(), absolute(&options.workspace)].into();

        let given_roots: Vec<PathBuf> = options.skills.iter().rev().cloned().chain([home.skills()]).collect();
        let roots = given_roots.iter().map(|root| real_folder(root, "--skills")).collect::<Result<_, _>>()?;
        let mut protected: Vec<PathBuf> = given_roots.iter().map(|root| absolute(root)).collect();
        protected.push(absolute(options.home.path()));
        protected.extend(home.real_paths());
        protected.extend(options.protected.iter().flat_map(|path| {
            [absolute(path)].into_iter().chain(Home::new(path).real_paths()).chain(path.canonicalize())
        }));

        let runtime = Self(Arc::new(Parts {
            store: Store::open(&home.database())?,
            locks: locking::LockManager::open(&home, &workspace)?,
            registry: Registry::new(
                roots,
                home.last_good(),
                (tuning.replay_days > 0).then(|| home.versions()),
                tuning.search_url.as_ref(),
                sandbox.clone(),
            )
            .map_err(Failure::failed)?,
            root: GuestRoot { workspace_paths, project: None },
            start,
            assume_yes: options.assume_yes,
            trust: Trust(options.trust),
            profiles,
            models,
            tuning,
            home,
            workspace,
            protected,
            hub: Hub::default(),
            queue: Queue::default(),
            audit: audit::Audit::default(),
            audience: options.audience,
            port: Default::default(),
            approval_timeout,
            questions: approval::Questions::default(),
            commands,
            mcp,
            metrics: metrics::Metrics::new(),
            sandbox,
            recorded_bytes: 0.into(),
            pretence,
        }));
        runtime.undo_store().rescue();
        let recovered = runtime.recover().await?;
        // Looking sweeps away the lock files of the dead.
        presence::living(&runtime.0.home)?;
        runtime.relocate_origins().await?;
        runtime.detach_missing_origins().await?;
        Ok((runtime, recovered))
    }

    pub fn home(&self) -> &Home {
        &self.0.home
    }

    pub fn workspace(&self) -> &Path {
        &self.0.workspace
    }

    /// See [`Sandbox::workers`].
    pub async fn workers(&self) -> Option<Result<Vec<Worker>, Failure>> {
        self.0.sandbox.workers().await
    }

    /// Asks the model for one word, to see that it answers.
    pub async fn check_model(&self) -> Result<(), Failure> {
        let model =
            self.model_in(&self.0.start.state())?.ok_or_else(|| Failure::failed(neo_model::NO_MODEL))?;
        let request =
            Request { messages: vec![Entry::Text(Role::User, "Say OK.".into())], ..Request::default() };
        let is_an_answer = |piece: &_| std::future::ready(!matches!(piece, Ok(Piece::Warning(_))));
        let first = model.ask(request).filter(is_an_answer).next().await.transpose();
        first.map(drop).map_err(|error| Failure::failed(error.to_string()))
    }

    /// Empty for a conversation that does not exist.
    pub async fn messages(&self, cid: &ConversationId) -> Result<Vec<Message>, Failure> {
        Ok(self.0.store.messages(cid).await?)
    }

    /// A conversation's events after the given seq, or else from the start of its latest turn, and
    /// then each new one. It ends only if the database fails.
    pub fn events(
        &self,
        cid: ConversationId,
        after: Option<u64>,
    ) -> Result<impl Stream<Item = Result<Arc<Event>, Failure>> + Send + use<>, Failure> {
        let after = match after {
            Some(after) => after.min(self.0.store.last_seq(&cid)?),
            None => self.0.store.seq_before_latest_turn(&cid)?,
        };
        Ok(hub::follow(self.clone(), cid, after))
    }

    /// Keeps the neuros of every process on this home away from a port, until the result is dropped.
    pub fn claim_port(&self, port: u16) -> Result<ProcessLock, Failure> {
        let _ = self.0.port.set(port);
        ProcessLock::on_port(&self.0.home, port)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::bug)?
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

fn real_folder(path: &Path, flag: &str) -> Result<PathBuf, Failure> {
    let not_a_folder = |why: String| {
        Failure::invalid_input(format!(
            "cannot use {} ({why}); give {flag} a folder that exists",
            path.display()
        ))
    };
    let real = path.canonicalize().map_err(|error| not_a_folder(error.to_string()))?;
    if real.is_dir() { Ok(real) } else { Err(not_a_folder("it is a file".into())) }
}
