//! The facade that programs embed. Each method hands its work to one of the parts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::Stream;
use neo_events::{Answer, Question};
use neo_interpreters::InterpreterCache;
use neo_policy::sandbox::{Sandbox, WorkerInfo};
use neo_policy::{Denial, Secret};
use neo_protocol::model;
use neo_protocol::task::blocking;
use neo_protocol::{ConversationId, Event, Failure, Message, Object, Picture, TurnId};
use neo_registry::install::{DownloadProgress, ExpectedPackage, InstallSource};
use neo_registry::{Change, Key, Neuro, Package, Pin, Problem};
use neo_store::{Conversation, Hit, Window};
use serde_json::Value;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use crate::approvals::elsewhere;
use crate::approvals::standing::{self, StandingAnswer};
use crate::authoring::{Workflow, Workflows};
use crate::conversations::{self, Backup, Format, Overview, Spending, Task, Trace, Tree};
use crate::environment::LiveEnv;
use crate::exec::plan::{PlanCheck, PlanRun, Rejected};
use crate::exec::{self, CallResult, Caller, Executor, Host};
use crate::home::{Edit, Home, ProcessLock};
use crate::import::{self, Imported};
use crate::jobs::{self, Job, JobKind, JobRequest, JobReview, Jobs};
use crate::neuros::mcp::{self, ChangedTools, NewToolServer, ToolServerStatus};
use crate::neuros::{self, Described, Review, SecretBinding, SourceFiles, Tool};
use crate::sessions::{
    Builtins, Scheduler, Started, Submitted, Thread, ThreadError, Threads, Triggers,
};
use crate::settings::{Authority, Options};
use crate::slash::SlashCommand;
use crate::testkit::{self, Case, CaseResult, Replay, Replayer, SavedCase, Suite, Trial};
use crate::undo::{Diff, Direction, LogEntry, Restored};

/// Cheap to clone. It must be used inside a tokio runtime.
#[derive(Clone)]
pub struct Runtime(Arc<Scheduler>);

impl Runtime {
    /// Opens the home, creating it if need be, and rolls back the calls that a dead process left half done.
    /// Also returns what that took back, for the person to read. [`Self::resume_turns`] goes on with its turns.
    pub async fn open(
        options: Options,
        sandbox: Arc<dyn Sandbox>,
    ) -> Result<(Self, Vec<String>), Failure> {
        let (host, rolled_back) = Host::open(options, sandbox).await?;
        let executor = Executor {
            host,
            environment: Arc::new(LiveEnv),
            extensions: &Builtins,
        };
        Ok((Self(Scheduler::new(executor)), rolled_back))
    }

    fn executor(&self) -> &Executor {
        &self.0.executor
    }

    fn host(&self) -> &Host {
        &self.0.executor.host
    }

    fn saved_workflows(&self) -> Workflows<'_> {
        Workflows {
            executor: self.executor(),
            conversations: &self.0.conversations,
        }
    }

    fn replayer(&self) -> Replayer<'_> {
        Replayer {
            executor: self.executor(),
            conversations: &self.0.conversations,
        }
    }
}

/// Neuros.
impl Runtime {
    /// A neuro's current version, compiled.
    pub async fn load(&self, name: &str) -> Result<Arc<Neuro>, Failure> {
        self.host().load(name).await
    }

    /// The interpreters, to set them up ahead of time or to watch that happen.
    pub fn interpreters(&self) -> &InterpreterCache {
        self.host().catalog.registry.interpreters()
    }

    pub fn command_settings(&self) -> Arc<neo_policy::CommandSettings> {
        self.host().settings.current().commands.clone()
    }

    /// The files of one of the person's own scripts.
    pub async fn source(&self, name: &str) -> Result<SourceFiles, Failure> {
        neuros::source(&self.host().installer, name).await
    }

    /// None is saved if one has changed since it was read.
    pub async fn save_source(
        &self,
        name: &str,
        edits: BTreeMap<String, Edit>,
    ) -> Result<SourceFiles, Failure> {
        neuros::save_source(&self.host().installer, name, edits).await
    }

    /// Every neuro that has a working version, by name. Nothing is compiled.
    pub async fn neuros(&self) -> Result<Vec<Described>, Failure> {
        self.host().list_new_tools().await?;
        self.host().catalog.describe_all().await
    }

    pub async fn describe(&self, name: &str) -> Result<Described, Failure> {
        self.host().look_for_a_tool(name).await?;
        self.host().catalog.describe(name).await
    }

    /// Each place whose files are not what runs, and why.
    pub fn problems(&self) -> Vec<Problem> {
        self.host().catalog.registry.problems()
    }

    /// Those that may be why a name does not run what the person saved.
    pub fn problems_of(&self, name: &str) -> Vec<Problem> {
        self.host().catalog.registry.problems_of(name)
    }

    /// The folder of the neuro with this name, even one that is not built yet.
    pub fn folder_of(&self, name: &str) -> Result<PathBuf, Failure> {
        self.host().catalog.folder_of(name)
    }

    /// The neuros that a name stands for: itself, or all of the foreign component that is called so.
    pub fn members(&self, name: &str) -> Vec<String> {
        self.host().catalog.members(name)
    }

    /// Compiles what was just built for a folder, to prove that it loads before it replaces anything.
    pub async fn try_package(
        &self,
        package: &Package,
        folder: &Path,
    ) -> Result<Vec<Arc<Neuro>>, Failure> {
        self.host().catalog.try_package(package, folder).await
    }

    /// Agrees to what a neuro requests now but for `deny`, and to each `KIND=VALUE` in `allow`. With
    /// neither, what was denied before is granted too.
    pub async fn grant(
        &self,
        name: &str,
        allow: &[String],
        deny: &[String],
    ) -> Result<Described, Failure> {
        self.host().look_for_a_tool(name).await?;
        let keeps_denials = !allow.is_empty() || !deny.is_empty();
        let stays_denied = move |_: &Denial| keeps_denials;
        (self.host().catalog)
            .grant(name, allow, deny, stays_denied)
            .await
    }

    /// Like [`Self::grant`], but of what was denied before it grants only those in `restore`.
    pub async fn regrant(
        &self,
        name: &str,
        allow: &[String],
        deny: &[String],
        restore: Vec<String>,
    ) -> Result<Described, Failure> {
        let stays_denied = move |denial: &Denial| !restore.contains(&denial.clone().into());
        (self.host().catalog)
            .grant(name, allow, deny, stays_denied)
            .await
    }

    /// Also takes back every answer that stands for it.
    pub async fn revoke(&self, name: &str) -> Result<Described, Failure> {
        self.host().look_for_a_tool(name).await?;
        self.host().catalog.revoke(name).await
    }

    /// Gives a neuro the data that an earlier one of its name left behind.
    pub async fn inherit_data(&self, name: &str) -> Result<(), Failure> {
        self.host().catalog.inherit_data(name).await
    }

    /// Each swap, broken save and removal from now on. [`Self::watch`] must be running.
    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.host().catalog.registry.changes()
    }

    /// Loads neuros as they are saved, and tells `on_change`. Runs until it is dropped.
    pub fn watch<F: Fn(&Change) + Send>(
        &self,
        on_change: F,
    ) -> impl Future<Output = ()> + Send + use<F> {
        self.host().catalog.watch(on_change)
    }

    /// Those that the profile offers and the person has not revoked.
    pub async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        self.host().list_new_tools().await?;
        self.host().catalog.registry.refresh().await;
        let run = self
            .executor()
            .start_outside_a_chat(String::new(), CancellationToken::new())?;
        neuros::tools(&self.host().catalog, exec::catalogue::offered(&run))
    }

    /// The neuro, if it is one of [`Self::tools`]. The call itself checks the profile and the consent.
    pub async fn load_tool(&self, name: &str) -> Result<Arc<Neuro>, Failure> {
        let neuro = self.load(name).await?;
        neuros::check_tool(&neuro).map(|()| neuro)
    }
}

/// MCP servers.
impl Runtime {
    pub async fn add_tool_server(&self, server: NewToolServer) -> Result<(), Failure> {
        mcp::add(self.home(), &self.host().store, server).await
    }

    /// With its tokens, and its tools' standing answers.
    pub async fn remove_tool_server(&self, name: &str) -> Result<(), Failure> {
        mcp::remove(self.home(), &self.host().store, name).await
    }

    /// Starts one server, or all of them, and asks for their tools.
    pub async fn tool_servers(&self, name: Option<&str>) -> Result<Vec<ToolServerStatus>, Failure> {
        self.host().update_tool_servers()?;
        self.host().tool_servers.statuses(name).await
    }

    /// The caller vouches that the person has read them.
    pub async fn accept_tools(&self, shown: ChangedTools) -> Result<(), Failure> {
        self.host().tool_servers.decide(shown, true).await
    }

    /// `show` gets the address that the person must open in a browser.
    pub async fn log_in(&self, server: &str, show: &(dyn Fn(&str) + Sync)) -> Result<(), Failure> {
        self.host().tool_servers.log_in(server, show).await
    }

    /// What has gone wrong with the servers since this was last called, for the person to read.
    pub fn tool_warnings(&self) -> Vec<String> {
        self.host().tool_servers.take_warnings()
    }
}

/// Schedules and webhooks.
impl Runtime {
    /// Works out its times and its rights. Nothing is saved.
    pub async fn review_job(&self, request: JobRequest) -> Result<JobReview, Failure> {
        let state = self.host().settings.current().launch.initial_state();
        jobs::review(self.executor(), request, state).await
    }

    /// The same for one that is to take another's place, with its profile and its project.
    pub async fn review_job_change(
        &self,
        kind: JobKind,
        id: &str,
        request: JobRequest,
    ) -> Result<JobReview, Failure> {
        Jobs(&self.0.conversations)
            .review_change(self.executor(), kind, id, request)
            .await
    }

    /// The caller vouches that the person has agreed to the review. With no `secret`, a webhook gets a new one.
    pub async fn add_job(&self, review: JobReview, secret: Option<String>) -> Result<Job, Failure> {
        Jobs(&self.0.conversations).add(review, secret).await
    }

    pub async fn jobs(&self, kind: JobKind) -> Result<Vec<Job>, Failure> {
        Jobs(&self.0.conversations).list(kind).await
    }

    pub async fn pause_job(
        &self,
        kind: JobKind,
        id: &str,
        is_paused: bool,
    ) -> Result<Job, Failure> {
        Jobs(&self.0.conversations).pause(kind, id, is_paused).await
    }

    pub async fn remove_job(&self, kind: JobKind, id: &str) -> Result<(), Failure> {
        self.cancel(&Jobs(&self.0.conversations).remove(kind, id).await?);
        Ok(())
    }

    /// Runs it now, besides its usual times, and gives the conversation that the run is in.
    pub async fn run_schedule(&self, id: &str) -> Result<(ConversationId, Submitted), Failure> {
        Triggers(&self.0).run_now(id).await
    }

    /// Starts this workspace's schedules whose time has come by `now`. Whoever serves calls it every second.
    pub async fn start_due_schedules(&self, now: SystemTime) -> Result<Vec<Submitted>, Failure> {
        let now = now.try_into().map_err(Failure::bug)?;
        Triggers(&self.0).start_what_is_due(now).await
    }

    /// `header` gives a header of the request, by its name in lower case.
    pub async fn deliver(
        &self,
        webhook: &str,
        header: &(dyn Fn(&str) -> Option<String> + Sync),
        body: &[u8],
    ) -> Result<Started, Failure> {
        Triggers(&self.0).deliver(webhook, header, body).await
    }
}

/// Strangers' neuros.
impl Runtime {
    /// One for each neuro in a source, or for those `chosen` by name. Also says why any others are left out.
    pub async fn review(
        &self,
        source: &InstallSource,
        chosen: &[String],
        expected: &ExpectedPackage,
        deny: &[String],
        progress: DownloadProgress<'_>,
    ) -> Result<(Vec<Review>, Vec<Failure>), Failure> {
        self.host()
            .installer
            .review(source, chosen, expected, deny, progress)
            .await
    }

    /// Of what its source holds now.
    pub async fn review_update(
        &self,
        name: &str,
        progress: DownloadProgress<'_>,
    ) -> Result<Review, Failure> {
        self.host().installer.review_update(name, progress).await
    }

    /// Of the version that the last update replaced. Its words were agreed to then.
    pub async fn review_rollback(&self, name: &str) -> Result<Review, Failure> {
        self.host().installer.review_rollback(name).await
    }

    /// One for each neuro in a lock file, at the digest that it pins.
    pub async fn review_lock(
        &self,
        file: &Path,
        progress: DownloadProgress<'_>,
    ) -> Result<Vec<Review>, Failure> {
        self.host().installer.review_lock(file, progress).await
    }

    /// The caller vouches that the review's need is met. `is_read` is whether a person has now read all of its words.
    pub async fn install(&self, review: &Review, is_read: bool) -> Result<(), Failure> {
        self.host().installer.install(review, is_read, &[]).await
    }

    /// The same for a person who has read the review, and chosen to withhold each `KIND[=VALUE]` in `deny`.
    pub async fn install_denying(&self, review: &Review, deny: &[String]) -> Result<(), Failure> {
        self.host().installer.install(review, true, deny).await
    }

    /// Fetches Python and the packages of a skill's scripts, so that its first call need not wait.
    pub async fn prepare_to_run(&self, review: &Review) -> Result<(), Failure> {
        self.host().installer.prepare_to_run(review).await
    }

    /// Compiles one of a review's neuros, for a trial.
    pub async fn load_reviewed(&self, review: &Review, name: &str) -> Result<Arc<Neuro>, Failure> {
        self.host().installer.load_reviewed(review, name).await
    }

    /// Its consent, its standing answers and its store go with it. For a neuro whose folder is gone, they are
    /// all that is left to delete.
    pub async fn remove(&self, name: &str) -> Result<(), Failure> {
        self.host().installer.remove(name).await
    }

    /// Returns it as it will be installed from the target. With no key, it is unsigned.
    pub async fn publish(
        &self,
        folder: &Path,
        target: &InstallSource,
        key: Option<&Key>,
    ) -> Result<Pin, Failure> {
        self.host().installer.publish(folder, target, key).await
    }

    /// Compiles a neuro without installing it, for a trial.
    pub async fn fetch(
        &self,
        source: &InstallSource,
        progress: DownloadProgress<'_>,
    ) -> Result<Arc<Neuro>, Failure> {
        self.host().installer.fetch(source, progress).await
    }

    pub fn installed(&self) -> Result<Vec<String>, Failure> {
        self.host().installer.installed()
    }
}

/// Calls and plans outside a conversation.
impl Runtime {
    /// Runs one neuro outside any conversation.
    pub async fn run(
        &self,
        neuro: &Arc<Neuro>,
        params: Object,
        caller: impl Into<Caller>,
    ) -> CallResult {
        match self
            .executor()
            .start_outside_a_chat(["run ", &neuro.manifest.name].concat(), caller)
        {
            Ok(run) => exec::hooks::call_with_hooks(&run, neuro, params).await,
            Err(failure) => failure.into(),
        }
    }

    /// Finds every fault in a plan. Nothing runs.
    pub async fn check_plan(&self, plan: &Value) -> PlanCheck {
        exec::plan::check_written(self.executor(), plan).await
    }

    /// Checks a plan and runs it, outside any conversation. There is no planner to call on a failure.
    pub async fn run_plan(
        &self,
        plan: &Value,
        caller: impl Into<Caller>,
    ) -> Result<PlanRun, Rejected> {
        exec::plan::run_written(self.executor(), plan, caller.into(), |_| Ok(())).await
    }

    /// The same, of only the neuros that [`Self::load_tool`] gives.
    pub async fn run_plan_of_tools(
        &self,
        plan: &Value,
        caller: Caller,
    ) -> Result<PlanRun, Rejected> {
        exec::plan::run_written(self.executor(), plan, caller, neuros::check_tool).await
    }
}

/// Turns.
impl Runtime {
    /// Stores a message and queues its turn. A `quota` failure means that the queue is full.
    pub async fn submit(
        &self,
        cid: &ConversationId,
        text: &str,
        from: Authority,
    ) -> Result<Submitted, Failure> {
        self.0
            .submit(cid, text, from, false, Default::default())
            .await
    }

    /// Keeps pictures with a conversation. A message of it shows one to the model by holding its [`Picture::mention`].
    pub async fn add_pictures(
        &self,
        cid: &ConversationId,
        pictures: Vec<Picture>,
    ) -> Result<(), Failure> {
        Ok(self.host().store.add_pictures(cid, pictures).await?)
    }

    pub fn picture(&self, cid: &ConversationId, name: &str) -> Result<Option<Picture>, Failure> {
        Ok(self.host().store.picture(cid, name)?)
    }

    /// Saves a file in the conversation's project, over no other. Returns what a message names it by, after `@`.
    pub async fn attach(
        &self,
        cid: &ConversationId,
        name: String,
        content: Vec<u8>,
    ) -> Result<String, Failure> {
        let project = self.0.conversations.state(cid)?.project;
        let workspace = self.host().workspace.clone();
        blocking(move || workspace.attach(project.as_deref(), &name, &content)).await
    }

    /// Where to read a conversation from, to get `turns` turns before `from` or before its end, and all later ones.
    pub fn window(
        &self,
        cid: &ConversationId,
        from: Option<TurnId>,
        turns: u32,
    ) -> Result<Window, Failure> {
        Ok(self.host().store.window(cid, from, turns)?)
    }

    /// Like [`Self::submit`], for a command that a program gives.
    pub async fn submit_command(
        &self,
        cid: &ConversationId,
        command: &SlashCommand,
        from: Authority,
    ) -> Result<Submitted, Failure> {
        self.submit(cid, &command.to_string(), from).await
    }

    /// Like [`Self::submit`]. A command or a direct call is not for a planner, so it always waits.
    pub async fn steer(
        &self,
        cid: &ConversationId,
        text: &str,
        from: Authority,
    ) -> Result<Submitted, Failure> {
        self.0
            .submit(cid, text, from, true, Default::default())
            .await
    }

    /// Like [`Self::submit`], for a message that brings a profile, earlier messages or sampling settings.
    pub async fn submit_with(
        &self,
        cid: &ConversationId,
        text: &str,
        from: Authority,
        options: crate::MessageOptions,
    ) -> Result<Submitted, Failure> {
        self.0.submit_with(cid, text, from, options).await
    }

    /// The models of the local Ollama, each as `--model` takes it.
    pub async fn ollama_models(&self) -> Result<Vec<String>, Failure> {
        let settings = self.host().settings.current();
        settings.models.in_ollama().await.map_err(Failure::failed)
    }

    /// Makes this the home's model. It must have none yet.
    pub fn set_up_model(&self, name: &str) -> Result<(), Failure> {
        self.host().settings.set_up_model(name)
    }

    /// The same for the default model of the provider whose key this is. The key is kept in the home.
    pub fn set_up_key(&self, key: &str) -> Result<(), Failure> {
        self.host().settings.set_up_key(key)
    }

    /// A conversation's events after the given seq, or else from the start of its latest turn, and
    /// then each new one. It ends only if the database fails.
    pub fn events(
        &self,
        cid: ConversationId,
        after: Option<u64>,
    ) -> Result<impl Stream<Item = Result<Arc<Event>, Failure>> + Send + use<>, Failure> {
        self.0.events(cid, after)
    }

    /// Cancels a conversation's running turn and those that wait, but for changes of its settings. Returns how many there were.
    pub fn cancel(&self, cid: &ConversationId) -> usize {
        self.0.queue.cancel(cid)
    }

    /// Goes on with the turns that a dead process left open: one conversation's, or all in this workspace.
    /// Returns those that now run here, oldest first.
    pub async fn resume_turns(&self, cid: Option<&ConversationId>) -> Result<Vec<TurnId>, Failure> {
        self.0.resume(cid).await
    }

    /// Takes no more messages, and lets the running turns go on for a while. Any that are left then stay
    /// open for the next process, as do those that wait for an answer or have not begun.
    pub async fn drain(&self, timeout: Duration) {
        self.0.drain(timeout).await
    }

    /// Ends every turn as `interrupted`, and waits until all is stored. Call it before the program exits.
    pub async fn stop(&self) {
        self.0.stop().await
    }

    /// The caller vouches that this is the person's answer. Each question takes one.
    pub fn answer(&self, id: &str, answer: Answer) -> Result<(), Failure> {
        self.host().questions.answer(id, answer)
    }

    pub fn open_questions(&self) -> Vec<Arc<Question>> {
        self.host().questions.list()
    }

    /// With those of other processes' turns.
    pub async fn all_open_questions(&self) -> Result<Vec<Arc<Question>>, Failure> {
        let host = self.host();
        elsewhere::list(&host.questions, &host.store, &host.process).await
    }

    /// Like [`Self::answer`], for any of [`Self::all_open_questions`].
    pub async fn answer_any(&self, id: &str, answer: Answer) -> Result<(), Failure> {
        elsewhere::answer(&self.host().questions, &self.host().store, id, answer).await
    }

    /// The answers that the person gave for a conversation or for always.
    pub async fn standing_answers(&self) -> Result<Vec<StandingAnswer>, Failure> {
        standing::list(&self.host().store).await
    }

    pub async fn revoke_answer(&self, id: &str) -> Result<StandingAnswer, Failure> {
        standing::revoke(&self.host().store, id).await
    }

    /// Each question from now on, whether or not it belongs to a conversation.
    pub fn questions(&self) -> broadcast::Receiver<Arc<Question>> {
        self.host().questions.subscribe()
    }
}

/// Background tasks.
impl Runtime {
    /// `folder` is absolute, or from the workspace, and must lie in it.
    pub async fn start_thread(
        &self,
        message: &str,
        folder: &str,
    ) -> Result<ConversationId, ThreadError> {
        Threads(&self.0).start(message, folder).await
    }

    /// Steers it if it is running, and else goes on with it. This answers no approval.
    pub async fn give_feedback(
        &self,
        cid: &ConversationId,
        message: &str,
    ) -> Result<(), ThreadError> {
        Threads(&self.0).give_feedback(cid, message).await
    }

    pub async fn thread(&self, cid: &ConversationId) -> Result<Thread, Failure> {
        Threads(&self.0).get(cid).await
    }

    /// The latest in this workspace, newest first.
    pub async fn threads(&self) -> Result<Vec<Thread>, Failure> {
        Threads(&self.0).list().await
    }

    /// Returns once it has stopped.
    pub async fn stop_thread(&self, cid: &ConversationId) -> Result<Thread, Failure> {
        Threads(&self.0).stop(cid).await
    }
}

/// Conversations.
impl Runtime {
    /// The most recently active first.
    pub async fn conversations(&self) -> Result<Vec<Conversation>, Failure> {
        self.0.conversations.list().await
    }

    pub async fn conversation(&self, cid: &ConversationId) -> Result<Conversation, Failure> {
        self.0.conversations.get(cid).await
    }

    /// Empty for a conversation that does not exist.
    pub async fn messages(&self, cid: &ConversationId) -> Result<Vec<Message>, Failure> {
        self.0.conversations.messages(cid).await
    }

    /// Outside any conversation with `None`. One that does not exist yet is as it would start.
    pub fn overview(&self, cid: Option<&ConversationId>) -> Result<Overview, Failure> {
        conversations::overview(self.executor(), &self.0.conversations, cid)
    }

    pub async fn rename(&self, cid: &ConversationId, title: &str) -> Result<Conversation, Failure> {
        self.0.conversations.rename(cid, title).await
    }

    /// For good, with its variables and recordings. Its file changes stay, and so does the undo log.
    pub async fn delete_conversation(&self, cid: &ConversationId) -> Result<(), Failure> {
        self.0.conversations.delete(cid).await
    }

    /// The messages that hold all of the words, newest first.
    pub async fn search(&self, words: &str, limit: u32) -> Result<Vec<Hit>, Failure> {
        self.0.conversations.search(words, limit).await
    }

    pub async fn export(&self, cid: &ConversationId, format: Format) -> Result<String, Failure> {
        self.0.conversations.export(cid, format).await
    }

    /// The latest turns of one conversation or of all, newest first.
    pub async fn tasks(
        &self,
        cid: Option<&ConversationId>,
        limit: u32,
    ) -> Result<Vec<Task>, Failure> {
        self.0.conversations.tasks(cid, limit).await
    }

    pub async fn task(&self, turn: TurnId) -> Result<Task, Failure> {
        self.0.conversations.task(turn).await
    }

    pub async fn trace(&self, turn: TurnId) -> Result<Trace, Failure> {
        self.0.conversations.trace(turn).await
    }

    pub async fn tree(&self, cid: &ConversationId, limit: u32) -> Result<Tree, Failure> {
        self.0.conversations.tree(cid, limit).await
    }

    /// Starts a conversation as this one was after a turn, by default its last. The two share the workspace.
    pub async fn fork(
        &self,
        cid: &ConversationId,
        through: Option<TurnId>,
        from: Authority,
    ) -> Result<ConversationId, Failure> {
        self.0.conversations.fork(cid, through, from).await
    }

    pub async fn spending(&self, cid: &ConversationId) -> Result<Spending, Failure> {
        self.0.conversations.spending(cid).await
    }
}

/// Undo.
impl Runtime {
    /// The workspace's changes, newest first.
    pub async fn log(&self, limit: u32) -> Result<Vec<LogEntry>, Failure> {
        self.host().undo.entries(limit).await
    }

    /// One entry's changes; by default, those that `undo` would take back.
    pub async fn diff(&self, id: Option<i64>) -> Result<Diff, Failure> {
        self.diff_of(id, None).await
    }

    /// The same, for one of its files or for all.
    pub async fn diff_of(&self, id: Option<i64>, path: Option<String>) -> Result<Diff, Failure> {
        self.host().undo.diff(id, path).await
    }

    /// The changes of one conversation's turns, starting at `from`, newest first.
    pub async fn log_of(
        &self,
        cid: &ConversationId,
        from: Option<TurnId>,
        limit: u32,
    ) -> Result<Vec<LogEntry>, Failure> {
        self.host().undo.entries_of(cid, from, limit).await
    }

    /// A file as an entry left it.
    pub async fn logged_file(&self, id: i64, path: String) -> Result<Vec<u8>, Failure> {
        self.host().undo.file(id, path).await
    }

    /// Undoes or redoes an entry, whole or not at all. Where that would destroy later work it fails as
    /// `denied`, unless forced.
    pub async fn restore(
        &self,
        direction: Direction,
        id: Option<i64>,
        force: bool,
    ) -> Result<Restored, Failure> {
        self.host().undo.restore(direction, id, force).await
    }

    /// Drops the entries of the undo log from before its last `days` days, or past `bytes`, with their contents.
    pub async fn collect(&self, days: u16, bytes: u64) -> Result<(), Failure> {
        self.host().undo.collect(days, bytes).await
    }
}

/// Workflows, tests and replays.
impl Runtime {
    pub async fn workflows(&self) -> Result<Vec<Workflow>, Failure> {
        self.saved_workflows().list().await
    }

    pub async fn workflow(&self, name: &str) -> Result<Workflow, Failure> {
        self.saved_workflows().get(name).await
    }

    /// Saves a conversation's last plan. Each of `inputs` is `NAME=VALUE` or `NAME=NODE.PARAM`.
    pub async fn save_workflow(
        &self,
        cid: &ConversationId,
        name: &str,
        inputs: &[String],
    ) -> Result<Workflow, Failure> {
        self.saved_workflows().save(cid, name, inputs).await
    }

    /// Returns where its files are now.
    pub async fn delete_workflow(&self, name: &str) -> Result<PathBuf, Failure> {
        self.saved_workflows().delete(name).await
    }

    pub async fn suite(&self, folder: &Path) -> Result<Suite, Failure> {
        Suite::read(&self.host().catalog.registry, folder).await
    }

    /// It needs no consent, and gets all that it requests.
    pub async fn run_case(
        &self,
        suite: &Suite,
        case: &Case,
        cancel: CancellationToken,
    ) -> Result<CaseResult, Failure> {
        testkit::run_case(self.executor(), suite, case, cancel).await
    }

    pub async fn trial(
        &self,
        neuro: &Arc<Neuro>,
        params: Object,
        deny: &[String],
        cancel: CancellationToken,
    ) -> Result<Trial, Failure> {
        testkit::trial(self.executor(), neuro, params, deny, cancel).await
    }

    /// With `current`, on each neuro as it is now and not as it was.
    pub async fn replay(
        &self,
        turn: TurnId,
        current: bool,
        cancel: CancellationToken,
    ) -> Result<Replay, Failure> {
        self.replayer().replay(turn, current, cancel).await
    }

    /// `node` is an id, or `LANE/ID`. Of several calls, the last is taken. Only a case that passes is saved.
    pub async fn save_case(
        &self,
        turn: TurnId,
        node: &str,
        cancel: CancellationToken,
    ) -> Result<SavedCase, Failure> {
        testkit::save_case(&self.replayer(), turn, node, cancel).await
    }
}

/// The home and the process.
impl Runtime {
    pub fn home(&self) -> &Home {
        &self.host().home
    }

    pub fn workspace(&self) -> &Path {
        &self.host().workspace.path
    }

    /// Keeps the neuros of every process on this home away from a port, until the result is dropped.
    pub fn claim_port(&self, port: u16) -> Result<ProcessLock, Failure> {
        self.host().process.claim_port(port)
    }

    /// See [`Sandbox::workers`].
    pub async fn workers(&self) -> Option<Result<Vec<WorkerInfo>, Failure>> {
        self.host().sandbox.workers().await
    }

    /// Asks a profile's model, with no neuro and no conversation.
    pub async fn ask_model(
        &self,
        profile: &str,
        request: model::ModelRequest,
    ) -> Result<model::ModelAnswer, Failure> {
        self.host()
            .settings
            .current()
            .ask_model(profile, request)
            .await
    }

    /// Asks the model for one word, to see that it answers.
    pub async fn check_model(&self) -> Result<(), Failure> {
        self.host().settings.current().check_model().await
    }

    /// A warning for each key of `[neuro_models]` that names no neuro. It may be in a folder that is not given this time.
    pub fn unused_model_choices(&self) -> Vec<String> {
        let Host {
            settings, catalog, ..
        } = self.host();
        let settings = settings.current();
        let unknown = settings
            .neuro_models
            .keys()
            .filter(|name| !catalog.registry.knows(name));
        unknown
            .map(|name| format!("[neuro_models] in config.toml: {}", catalog.unknown(name)))
            .collect()
    }

    /// Replaces any secret of the same name.
    pub fn set_secret(&self, secret: Secret) -> Result<SecretBinding, Failure> {
        self.host().secrets.set(&secret).map(|()| secret.into())
    }

    pub fn secrets(&self) -> Result<Vec<SecretBinding>, Failure> {
        Ok(self
            .host()
            .secrets
            .all()?
            .into_iter()
            .map(SecretBinding::from)
            .collect())
    }

    pub fn remove_secret(&self, name: &str) -> Result<(), Failure> {
        self.host().secrets.remove(name)
    }

    /// To a new folder, or only the database to a new file whose name ends in `.db`. It appears whole or not at all.
    pub async fn backup(&self, path: Option<PathBuf>) -> Result<Backup, Failure> {
        conversations::backup(self.host(), path).await
    }

    /// `original` is the folder with its `conversations/`, `profiles/` and `neuros/`.
    pub async fn import(&self, original: &Path) -> Result<Vec<Imported>, Failure> {
        let Host {
            home,
            store,
            catalog,
            settings,
            ..
        } = self.host();
        import::import(
            original,
            home,
            store,
            &catalog.registry,
            &settings.current(),
        )
        .await
    }

    /// The latest calls, of one neuro or of all, newest first.
    pub async fn audit_trail(
        &self,
        neuro: Option<String>,
        limit: u32,
    ) -> Result<Vec<Value>, Failure> {
        self.host().audit.latest(neuro, limit).await
    }

    /// In the OpenMetrics text format.
    pub async fn metrics(&self) -> Result<String, Failure> {
        let Host {
            audit,
            metrics,
            questions,
            ..
        } = self.host();
        // A call is counted as it is audited.
        audit.flush().await?;
        let workers = self
            .workers()
            .await
            .and_then(Result::ok)
            .unwrap_or_default();
        metrics.encode(
            self.0.queue.busy_conversations().len(),
            questions.list().len(),
            workers,
        )
    }
}
