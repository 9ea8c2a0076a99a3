//! The boundary between the runtime and whatever runs components. No wasmtime type crosses it.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
pub use neo_locks::LockMode;
use neo_protocol::model::{ModelError, ModelRequest, Piece};
use neo_protocol::{Failure, FailureKind, Message};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::host_api::Relay;
use crate::recorder::IoRecorder;
use crate::script::{Interpreter, Script, Stdio};
use crate::{Ask, CommandSettings, Grant, HostAccess, Secret, Touched};

#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Compiles and links a component or a preview 1 module, or says why it cannot. Nothing of it runs.
    async fn load(&self, code: Code) -> Result<Arc<dyn Linked>, String>;

    /// Compiles an interpreter, and keeps it for every later script.
    async fn load_interpreter(&self, interpreter: Interpreter, code: Code) -> Result<(), String>;

    /// Waits until all that was loaded runs on its final code. Large components start on slower code, which is ready sooner.
    async fn finish_compiling(&self);

    /// Runs a script once, in fresh instances that share the call's grant and limits.
    async fn run_script(&self, call: Call, script: Script) -> Outcome;

    /// Whether so many calls are running that one which only waits should make room.
    fn is_half_full(&self) -> bool;

    /// Waits until a call that runs elsewhere fits into its neuro's and its conversation's share of calls at once.
    async fn take_shares(&self, call: &Call) -> Result<Box<dyn Send>, Failure>;

    /// The other machines that take its calls, or why it cannot tell. `None` if it uses none.
    async fn workers(&self) -> Option<Result<Vec<WorkerInfo>, Failure>> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkerInfo {
    pub name: String,
    pub version: String,
    /// Calls that it runs at once.
    pub slots: u32,
}

pub trait Linked: Send + Sync {
    /// One way to call it, if it has that way.
    fn program(&self, entry: &EntryPoint) -> Result<Arc<dyn Program>, String>;
}

/// Where a call starts, and how its params and output travel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum EntryPoint {
    /// The `run` of Neo's own world.
    Run,
    /// `wasi:cli/run`, with the params on stdin and the output on stdout.
    Command,
    /// Any exported function, with its values mapped to and from JSON.
    Function {
        interface: Option<String>,
        name: String,
    },
}

#[derive(Clone)]
pub struct Code {
    pub wasm: Arc<[u8]>,
    /// Built from Neo's own source, so compiling it needs no guard.
    pub bundled: bool,
    /// Where it is kept. Of the versions from one place, only the latest few stay compiled.
    pub source: Option<PathBuf>,
}

#[async_trait]
pub trait Program: Send + Sync {
    /// Runs it once, in a fresh instance.
    async fn call(&self, call: Call) -> Outcome;

    /// The same on a person's own streams, if it runs commands.
    fn attached_to(&self, _stdio: Arc<dyn Stdio>) -> Option<Arc<dyn Program>> {
        None
    }
}

#[derive(Clone)]
pub struct Call {
    /// A JSON object.
    pub params: Arc<str>,
    pub prompt: Option<Arc<str>>,
    pub grant: Arc<Grant>,
    pub env: Arc<CallEnv>,
    pub services: Option<Arc<dyn Services>>,
    pub cancel: CancellationToken,
}

impl Call {
    /// One that can only compute, within the default limits.
    pub fn without_rights(params: String) -> Self {
        let grant = Arc::new(Grant::nothing());
        let cancel = CancellationToken::new();
        Self {
            params: params.into(),
            prompt: None,
            grant,
            env: Arc::default(),
            services: None,
            cancel,
        }
    }
}

/// Where a call works, and what it may never reach whatever its grant.
#[derive(Default)]
pub struct CallEnv {
    /// With links resolved. `None` if it was granted no files.
    pub workspace: Option<PathBuf>,
    /// Neo's home and every folder with neuros, with links resolved.
    pub protected: Vec<PathBuf>,
    /// The ports on this machine where Neo listens.
    pub own_ports: Vec<u16>,
    /// Every secret, not only the call's own, since each is kept out of its hosts' responses.
    pub secrets: Vec<Secret>,
    /// Without one, the call can change no file.
    pub journal: Option<JournalId>,
    pub commands: Option<Arc<CommandSettings>>,
    /// With one, no request leaves and no command runs.
    pub mock_io: Option<Arc<dyn MockIo>>,
    /// It takes down what the call gets from outside, or gives the call its clocks and random bytes.
    pub recorder: Option<Arc<IoRecorder>>,
    pub transaction: Option<Arc<dyn Transaction>>,
    pub relay: Option<Relay>,
    /// No one conversation's calls get all of the sandbox's slots.
    pub conversation: Option<neo_protocol::ConversationId>,
}

/// Isolates a call from all others. After a failure from either check, the call must not go ahead with that step.
#[async_trait]
pub trait Transaction: Send + Sync {
    /// Call it before looking at a real path in the workspace, or changing it. It never waits.
    fn lock_file(&self, path: &str, mode: LockMode) -> Result<(), Failure>;

    /// Call it before an effect that cannot be undone. From then on the call is never run again, even after a crash.
    async fn about_to(&self, what: &str) -> Result<(), Failure>;

    /// Locks all that the call could touch, so that it never has to start again after a conflict.
    fn make_irrevocable(&self) -> Result<(), Failure>;

    /// Forgets the values that the call has set, since it is about to run again from its start.
    fn discard_values(&self);
}

/// Answers in place of the outside world, once the grant has allowed the asking.
pub trait MockIo: Send + Sync {
    /// `sent` is the values of its headers, and then its body.
    fn http(&self, method: &str, url: &str, sent: &[&[u8]]) -> Result<HttpReply, Failure>;
    fn command(&self, argv: &[String], stdin: &[u8]) -> Result<CommandOutput, Failure>;
}

pub struct HttpReply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct CommandOutput {
    /// `None` if a signal ended it.
    pub exit_code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub truncated: bool,
}

/// Where a call records what its changes replace. The runtime then keeps them or rolls them back.
#[derive(Debug, Clone)]
pub struct JournalId {
    pub folder: PathBuf,
    pub name: String,
    /// What the person asked for, to name the changes by after a crash.
    pub title: String,
}

#[derive(Debug)]
pub struct Outcome {
    /// The guest's output, not yet checked.
    pub result: Result<String, Failure>,
    pub report: Report,
}

/// What a call used and did.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub fuel: u64,
    pub peak_memory: u64,
    /// Its stdout and stderr, interleaved.
    pub logs: String,
    pub touched: Touched,
}

pub type ModelStream = BoxStream<'static, Result<Piece, ModelError>>;

/// What stands behind the `model`, `store` and `conversation` imports. The sandbox checks the grant first.
#[async_trait]
pub trait Services: Send + Sync {
    fn own_name(&self) -> String;
    /// A worker has none.
    fn internal_api(self: Arc<Self>) -> Option<Arc<dyn InternalApi>>;
    /// Shows more of a log that is being written on a worker.
    fn stream_log(&self, _text: &str) {}
    /// Tells the person why the call is waiting.
    fn warn(&self, _message: String) {}
    /// Has the last word on a request, and may ask the person. `read` is all the files that the call has read
    /// so far, or `None` if they are too many to list.
    async fn admit_request(
        &self,
        _ask: Ask,
        access: HostAccess,
        _read: Option<Vec<String>>,
    ) -> Result<(), Failure> {
        access.unasked()
    }
    /// The files whose content came from elsewhere, so that it matters whether a command opens them.
    fn files_to_watch(&self) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }
    /// Hears which of those a command has opened. If it `has_changes`, this has the last word on keeping them.
    async fn admit_command(
        &self,
        _line: String,
        _opened: Vec<String>,
        _has_changes: bool,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// Returns true if the host has taken the guest's sleep on itself, and the guest is not to sleep.
    fn sleeps_for_it(&self, _time: std::time::Duration) -> bool {
        false
    }

    fn ask_model(&self, request: ModelRequest) -> ModelStream;

    async fn store_get(&self, key: String) -> Result<Option<Vec<u8>>, Failure>;
    /// `None` deletes.
    async fn store_set(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure>;
    async fn store_keys(&self, prefix: String) -> Result<Vec<String>, Failure>;

    async fn history(&self, limit: u32) -> Result<Vec<Message>, Failure>;
    fn goal(&self) -> String;
    fn results(&self) -> Value;
    fn catalogue(&self) -> Value;
    async fn variable(&self, name: String) -> Result<Option<String>, Failure>;
    async fn set_variable(&self, name: String, json: Option<String>) -> Result<(), Failure>;
    fn stream_reply(&self, text: &str);
}

/// A script neuro's files: each one's path in its folder, and its text.
pub type DraftFiles = Vec<(String, String)>;

/// What stands behind `wit/bundled`, which has each function's meaning. The sandbox checks the grant first.
#[async_trait]
pub trait InternalApi: Send + Sync {
    async fn variable_names(&self, prefix: String) -> Result<Vec<String>, Failure>;

    fn workspace(&self) -> String;
    fn project(&self) -> Option<String>;
    async fn choose_project(&self, folder: Option<String>) -> Result<(), Failure>;

    fn search_neuros(&self, query: &str) -> Value;
    async fn todos(&self, replacement: Option<String>) -> Result<Value, Failure>;
    fn delegate(&self, tasks: Vec<String>, read_only: bool) -> Result<(), Failure>;

    async fn remember(&self, text: String) -> Result<String, Failure>;
    async fn forget(&self, name: String) -> Result<String, Failure>;
    async fn recall(&self, query: String) -> Result<Value, Failure>;
    async fn schedule(&self, request: String) -> Result<String, Failure>;

    async fn try_draft(&self, files: DraftFiles) -> Result<Value, Failure>;
    async fn load_neuro(&self, name: String) -> Result<DraftFiles, Failure>;
    async fn save_neuro(&self, files: DraftFiles) -> Result<String, Failure>;
}

/// A call that never began.
impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let mut report = Report::default();
        report
            .touched
            .refusals
            .extend((failure.kind == FailureKind::Denied).then(|| failure.clone()));
        Self {
            result: Err(failure),
            report,
        }
    }
}
