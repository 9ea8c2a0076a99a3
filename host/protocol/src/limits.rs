//! Every bound on what people, models and guests can make Neo hold or do. `docs/limits.md` lists them.

use std::time::Duration;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

// What comes in.

/// A request body or a plan. Twice an output, so that any output can be sent back in.
pub const REQUEST_BYTES: usize = 16 * MIB;
/// A chat message. Several times the largest model's context.
pub const MESSAGE_BYTES: usize = 4 * MIB;
/// Nesting is walked by recursion. The margin to serde_json's 128 lets events wrap a value.
pub const JSON_DEPTH: usize = 100;
/// A manifest, prompt, profile or configuration file. All are read whole.
pub const TEXT_FILE_BYTES: usize = MIB;
/// A component, which is read whole and compiled. One with Python inside has 18 MB.
pub const COMPONENT_BYTES: usize = 128 * MIB;
/// A script's modules together, all of which go to the engine at each call.
pub const SCRIPT_BYTES: usize = 8 * MIB;
/// Files and folders in a script's folder, each of which is looked at on each call.
pub const SCRIPT_FILES: usize = 1_000;
/// Functions of one foreign component, each of which is a line in the planner's prompt.
pub const FOREIGN_FUNCTIONS: usize = 256;
/// Types in one function's signature, written out. A few lines of WIT can double them again and again.
pub const SIGNATURE_TYPES: usize = 2_000;
/// The schemas of all its functions, in which each use of a type repeats its names and doc comments.
pub const FOREIGN_SCHEMA_BYTES: usize = 4 * MIB;
/// A signature's nesting. Each level takes up to four of a schema's.
pub const SIGNATURE_DEPTH: usize = 20;
/// The values in one call's arguments, where a small `{}` can stand for a record of many options.
pub const FOREIGN_VALUES: usize = 2_000_000;
/// One of the Python Neo's conversation files, which is read whole and stored in one transaction.
pub const IMPORTED_CONVERSATION_BYTES: usize = 64 * MIB;
pub const CONVERSATION_ID_CHARS: usize = 128;
/// Turns that may wait in one conversation, each holding its message.
pub const QUEUED_TURNS: usize = 256;
/// Turns that run or wait in all conversations together, and likewise runs over HTTP outside any.
pub const OPEN_TURNS: usize = 12_288;

// A turn.

/// Ordering the nodes that touch files takes time in the square of this.
pub const PLAN_NODES: usize = 2_000;
pub const FOR_EACH_ITEMS: usize = 10_000;
/// Items of one node that run at once, so that one node does not take every slot.
pub const FOR_EACH_WIDTH: usize = 32;
/// A plan starts this many nodes that write files at a time. One that runs for longer than [`QUICK_WRITE`] no longer counts.
pub const QUICK_WRITERS: usize = 8;
pub const QUICK_WRITE: Duration = Duration::from_millis(20);
pub const NODE_RETRIES: u64 = 10;
/// A node's params, references filled in. A plan could otherwise double a value at each node.
pub const PARAMS_BYTES: usize = REQUEST_BYTES;
/// The params and outputs of all its nodes, which it holds in memory.
pub const TURN_DATA_BYTES: usize = 256 * MIB;
/// Times that a faulty plan goes back to the planner.
pub const PLAN_REPAIRS: u32 = 3;
pub const REPLANS: u32 = 3;
/// The earlier messages that a neuro gets at once, newest first.
pub const HISTORY_BYTES: usize = MIB;
/// Plans in one turn, for a planner that keeps asking to be called again, unless a budget says otherwise.
pub const TURN_STEPS: u32 = 40;
/// The signatures in a prompt, however large the model's context. Past this, a planner gets a shortlist.
pub const CATALOGUE_BYTES: usize = 48 * KIB;
/// One result as a planner or a replier is shown it. The rest is cut.
pub const SHOWN_RESULT_BYTES: usize = 32 * KIB;
/// `AGENTS.md`, as a planner is shown it.
pub const WORKSPACE_NOTES_BYTES: usize = 32 * KIB;
/// Of earlier turns, how many calls a model is shown, and how much of their stored output is read for that.
pub const REMEMBERED_CALLS: u32 = 200;
pub const REMEMBERED_BYTES: usize = 32 * MIB;
pub const PICTURE_BYTES: usize = 5 * MIB;
/// In one request to a model. The latest are sent.
pub const PICTURES: usize = 20;
/// Named with `@` in one message.
pub const ATTACHED_FILES: usize = 50;
pub const SUMMARY_BYTES: usize = 16 * KIB;
/// Model calls for one summary. What is older than they can take in is left out of it.
pub const SUMMARY_CALLS: usize = 8;
/// Times that a prompt is made smaller after the model has refused it as too long.
pub const OVERFLOW_RETRIES: u32 = 3;
pub const TODOS: usize = 50;
/// Times that a planner is sent back to its open todos in one turn.
pub const NUDGES: u32 = 5;

// Turns that outlive their process, and recordings.

/// A turn that was cut off longer ago is not taken up again, since nobody expects it to act any more.
pub const RESUME_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// Times in a row that a turn is taken up and gets no further. It may be what ends the process.
pub const FRUITLESS_RESUMES: u32 = 8;
/// How long a stopping server lets its turns run on, by default.
pub const DRAIN_TIME: Duration = Duration::from_secs(10);
/// All that one call got from outside. Past this it cannot be replayed.
pub const RECORDING_BYTES: usize = 4 * MIB;
/// Recordings, and apart from them the versions of neuros that they were made with.
pub const RECORDED_BYTES: u64 = 256 << 20;
pub const RECORDED_DAYS: u16 = 14;
/// Files read, files written and hosts that a `node.done` lists, of each.
pub const TRACED_PATHS: usize = 50;
pub const WORKFLOW_DEPTH: usize = 8;
/// Each may run many more, so depth alone is no bound.
pub const WORKFLOWS_IN_A_TURN: usize = 10_000;
/// A goal's milestones, and likewise its evidence.
pub const GOAL_ITEMS: usize = 30;
pub const GOAL_CHARS: usize = 1_000;
pub const GOAL_ITEM_CHARS: usize = 200;
pub const TITLE_CHARS: usize = 200;
/// A slash command, with any text that it takes.
pub const COMMAND_BYTES: usize = 4 * KIB;

// The page.

/// A file that is attached to a message, or downloaded from the undo log.
pub const ATTACHMENT_BYTES: usize = 256 * MIB;
/// By one connection.
pub const WATCHED_ROUTES: usize = 2_000;

// Schedules, webhooks and memories.

/// Schedules and webhooks in one home.
pub const JOBS: u32 = 1_000;
/// How long a question waits in a run that nobody is watching.
pub const UNATTENDED_APPROVAL_TIME: Duration = Duration::from_secs(23 * 60 * 60);
pub const WEBHOOK_BYTES: usize = 4 * MIB;
pub const DELIVERIES_A_MINUTE: u32 = 60;
/// How long a delivery's id is remembered.
pub const DELIVERY_ID_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// For so long, the same body with no id counts as a repeat.
pub const DELIVERY_BODY_AGE: Duration = Duration::from_secs(10 * 60);
/// How far a signed time may be from this machine's.
pub const SIGNATURE_AGE: Duration = Duration::from_secs(5 * 60);
pub const REMEMBERED: usize = 5_000;
/// Of one that the model saves.
pub const NEW_MEMORY_BYTES: usize = 4 * KIB;
/// Of the memories in one prompt.
pub const RECALLED_BYTES: usize = 8 * KIB;

// MCP.

/// How long a turn waits for a new server's tools.
pub const MCP_FIRST_LISTING: Duration = Duration::from_secs(3);
/// How long a login waits for the browser.
pub const MCP_LOGIN_TIME: Duration = Duration::from_secs(5 * 60);
pub const MCP_START_TIME: Duration = Duration::from_secs(30);
pub const MCP_CALL_TIME: Duration = Duration::from_secs(120);
/// Of one server.
pub const MCP_TOOLS: usize = 500;

// Sub-agents.

pub const AGENT_DEPTH: u32 = 2;
pub const AGENT_STEPS: u32 = 20;
pub const AGENT_TIME: Duration = Duration::from_secs(10 * 60);
pub const AGENTS_AT_ONCE: usize = 6;
/// At all depths together.
pub const AGENTS_IN_A_TURN: usize = 48;

// A call. A manifest may ask for more fuel, memory or time.

/// A few seconds of computing.
pub const DEFAULT_FUEL: u64 = 10_000_000_000;
pub const DEFAULT_MEMORY_BYTES: u64 = 256 << 20;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// All that a 32-bit guest can address.
pub const MOST_MEMORY_BYTES: u64 = 4 << 30;
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

pub const OUTPUT_BYTES: usize = 8 * MIB;
/// Logs past this are cut, and the guest goes on.
pub const LOG_BYTES: usize = 256 * KIB;
/// A guest's own failure message, which is stored, shown and sent to the planner.
pub const FAILURE_MESSAGE_CHARS: usize = 4_000;
/// Bytes written, holes in sparse files included.
pub const DISK_BYTES: u64 = 256 << 20;
pub const NEW_FILES: u64 = 10_000;
/// Each is a descriptor of Neo's own process, which all calls share.
pub const OPEN_FILES: u64 = 64;
/// One read, so that a guest cannot make the host allocate much.
pub const READ_BYTES: usize = 64 * KIB;
pub const PATH_BYTES: usize = 4 * KIB;
/// Names in a path. Each one is a step in every walk to it.
pub const PATH_DEPTH: usize = 64;
/// Entries in a folder that is renamed, each of which is checked at both ends.
pub const MOVED_ENTRIES: usize = 100_000;
pub const HTTP_REQUESTS: u64 = 100;
pub const HTTP_RESPONSE_BYTES: u64 = 64 << 20;
/// A request's body is held whole before it is sent.
pub const HTTP_UPLOAD_BYTES: u64 = 64 << 20;
/// Each one costs the person money, and stops the call's clock while it lasts.
pub const MODEL_REQUESTS: u64 = 50;
/// Sent and received, at an estimated four bytes a token, since not every server reports them.
pub const MODEL_TOKENS: u64 = 2_000_000;
/// One answer's text, reasoning and tool calls, from a server that may never stop.
pub const MODEL_ANSWER_BYTES: usize = 4 * MIB;
/// The same on the wire, where each token comes wrapped in a few hundred bytes.
pub const MODEL_STREAM_BYTES: usize = 64 * MIB;
/// How long a model server may stay silent by default. A local one may have to load the model first.
pub const MODEL_SILENCE: Duration = Duration::from_secs(300);
/// Further tries after a failure that may pass.
pub const MODEL_RETRIES: u32 = 3;
/// A server that asks for a longer wait is not tried again.
pub const MODEL_RETRY_WAIT: Duration = Duration::from_secs(60);
/// One whole answer, from a server that only sends keep-alives.
pub const MODEL_ANSWER_TIME: Duration = Duration::from_secs(60 * 60);

/// What one host call may copy out of a guest. An output must fit, with room to say that it is too long.
pub const HOST_CALL_BYTES: usize = 16 * MIB;
/// Streams, requests, timers and the like. Each holds host memory that the guest's limit does not see.
pub const HANDLES: usize = 512;
/// One set of HTTP headers. This multiplies with the handles.
pub const HEADER_BYTES: usize = 64 * KIB;
/// Each part of a request's URL, and its method. This too multiplies with the handles.
pub const URL_BYTES: usize = 16 * KIB;
/// One request for random bytes, which cannot be interrupted and burns no fuel.
pub const RANDOM_BYTES: u64 = 1 << 20;
/// In one table. A component with Python inside uses a few thousand.
pub const TABLE_ELEMENTS: usize = 200_000;
/// In one component. The pool sets address space aside for each.
pub const MEMORIES: u32 = 4;
pub const TABLES: u32 = 8;
/// Core instances in one component. Each native Python module adds one.
pub const INSTANCES: u32 = 128;

// Host commands.

/// In one call.
pub const COMMANDS: u32 = 100;
/// Each of a command's stdout and stderr. The middle of a longer one is cut.
pub const COMMAND_OUTPUT_BYTES: usize = MIB;
/// What one command may write, or half of the free space if that is less. Its memory is half of the machine's.
pub const COMMAND_DISK_BYTES: u64 = 16 << 30;
pub const COMMAND_PROCESSES: u64 = 1_024;
pub const COMMAND_THREADS: u64 = 4_096;
/// Installing a large project's packages takes thousands.
pub const COMMAND_HTTP_REQUESTS: u64 = 20_000;
/// Connections to the proxy that are open at once. Each is a descriptor of Neo's own process.
pub const COMMAND_CONNECTIONS: usize = 128;
/// A workspace's package caches, and a skill's environment, go once they have not been used for this long.
pub const COMMAND_CACHE_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// A command's changes to folders such as `target` are in the undo log only up to these.
pub const JOURNALLED_CACHE_PATHS: usize = 2_000;
pub const JOURNALLED_CACHE_BYTES: u64 = 64 << 20;
/// How long a command that has ended waits for another call's locks, before it gives way and runs again.
pub const COMMAND_LOCK_WAIT: Duration = Duration::from_millis(250);

// Scripts that an interpreter runs.

/// Processes that wait for one another in one call, such as a shell, Python in it, and a shell in that.
pub const PROCESS_DEPTH: u32 = 4;
/// What one process prints for another, which is held whole.
pub const PIPE_BYTES: usize = 32 * MIB;
/// Hosts that one call may have the person asked about.
pub const HOST_QUESTIONS: usize = 10;
/// The Python packages of one neuro, with all that they need, and their size once unpacked.
pub const PYTHON_PACKAGES: usize = 100;
pub const PYTHON_PACKAGE_BYTES: usize = 128 * MIB;
/// A package index's list of one package's files.
pub const PACKAGE_LIST_BYTES: usize = 32 * MIB;

// An installed neuro, whose words go into prompts.

pub const DESCRIPTION_CHARS: usize = 1_024;
/// Each text in an input's or an output's schema.
pub const SCHEMA_TEXT_CHARS: usize = 300;
/// All that a planner reads of its neuros together. A person must be able to read it before they agree.
pub const SIGNATURES_BYTES: usize = 16 * KIB;
/// Its reply, and its output as a model is shown it.
pub const COMMUNITY_TEXT_CHARS: usize = 16_000;
/// All the files of an Agent Skill, which are held in memory while it is loaded.
pub const AGENT_SKILL_FILES: usize = 2_000;
pub const AGENT_SKILL_BYTES: usize = 20 * MIB;
/// The skills of one install together, which are held in memory until the person has answered.
pub const COLLECTION_BYTES: usize = 1024 * MIB;
/// A git repository's latest files, which are written out to find the skills among them.
pub const REPOSITORY_FILES: usize = 200_000;
pub const REPOSITORY_BYTES: u64 = 2 << 30;
pub const DOWNLOAD_SILENCE: Duration = Duration::from_secs(30);
/// For a server that never falls silent, but barely sends.
pub const DOWNLOAD_TIME: Duration = Duration::from_secs(30 * 60);

// Data-flow labels, which are stored with a conversation. Past these they are merged, and never dropped.

pub const LABEL_SOURCES: usize = 12;
pub const LABELLED_FILES: usize = 100;
/// Versions of files whose labels outlast their conversation, over all workspaces. The oldest go first.
pub const LABELLED_VERSIONS: u32 = 200_000;

// A draft, which a model wrote and nobody has agreed to yet.

pub const DRAFT_FILES: usize = 50;
/// It is kept in one variable, twice over while a change to it can still be discarded.
pub const DRAFT_BYTES: usize = 256 * KIB;
/// All of its test cases together, whatever time its own manifest asks for.
pub const DRAFT_TEST_TIME: Duration = Duration::from_secs(60);

// Undo.

/// Existing files that one call may change, all of which are copied first. Also the most that is
/// copied before an unconfined command.
pub const JOURNAL_BYTES: u64 = 1 << 30;
pub const SNAPSHOT_PATHS: usize = 200_000;
/// A larger file is not copied before an unconfined command.
pub const SNAPSHOT_FILE_BYTES: u64 = 64 << 20;
/// Only days with an entry count, so that a wrong clock cannot age the log.
pub const UNDO_DAYS: u16 = 30;
/// Contents, before and after, over all entries. The newest entry is kept whatever its size.
pub const UNDO_BYTES: u64 = 2 << 30;
/// A larger file is named in a diff, but not compared.
pub const DIFFED_FILE_BYTES: u64 = 1 << 20;
pub const DIFF_BYTES: usize = 4 * MIB;
/// How long a question waits by default, before it counts as a no.
pub const APPROVAL_TIME: Duration = Duration::from_secs(300);

// Isolation.

/// Times that a call runs again after a conflict before it locks all that it could touch.
pub const RESTARTS_BEFORE_FULL_LOCK: u32 = 3;
/// Locks that a call holds before it locks whole folders, and then the whole workspace or store.
pub const LOCKS_ON_NAMES: usize = 256;
pub const LOCKS_ON_FOLDERS: usize = 512;
/// A call that waits longer for another says so.
pub const UNANNOUNCED_WAIT: Duration = Duration::from_secs(1);
/// How long a commit or a rollback waits for a free file descriptor.
pub const DESCRIPTOR_WAIT: Duration = Duration::from_secs(30);

// All calls together.

/// Calls that run at once. The rest wait their turn.
pub const CONCURRENT_CALLS: u32 = 256;
/// The same where address space is short.
pub const CONCURRENT_CALLS_COMPACT: u32 = 48;
/// How long a call waits for its turn.
pub const SLOT_WAIT: Duration = Duration::from_secs(10 * 60);
/// Memory that a call gets at once. To grow further, it waits until its whole limit can be set aside.
pub const UNRESERVED_MEMORY_BYTES: u64 = 16 << 20;
/// Request bodies that are being held until they are sent.
pub const HELD_UPLOAD_BYTES: usize = 512 * MIB;
/// Compiling cannot be interrupted, so it is a process that can be killed. Python takes about 10 s.
pub const COMPILE_TIME: Duration = Duration::from_secs(180);
pub const COMPILE_MEMORY_BYTES: u64 = 4 << 30;
/// Compiled code on disk. Past this, the entries that were written longest ago go.
pub const CODE_CACHE_BYTES: u64 = 2 << 30;
/// Of one neuro, so that going back a step needs no compile.
pub const CACHED_VERSIONS: usize = 4;

/// The audit trail keeps this many, and drops the oldest.
pub const AUDITED_CALLS: u32 = 100_000;

// Workers.

/// How long a call waits with no broker or no worker in sight, by default.
pub const WORKER_WAIT: Duration = Duration::from_secs(15);
/// How long it waits for workers that are all busy.
pub const WORKER_QUEUE_TIME: Duration = Duration::from_secs(60 * 60);
/// A worker that has said nothing for this long counts as dead.
pub const WORKER_SILENCE: Duration = Duration::from_secs(5);
/// Workers that may be lost during one call. It may be what ends them.
pub const WORKER_ATTEMPTS: u32 = 5;
pub const WORKER_NAME_CHARS: usize = 64;
/// Components that a worker keeps ready in memory.
pub const WORKER_COMPONENTS: usize = 64;
/// One message between Neo and a worker. Params and a script must fit together.
pub const RELAYED_BYTES: usize = 64 * MIB;

// What a neuro keeps.

pub const KEY_BYTES: usize = 512;
pub const VALUE_BYTES: usize = MIB;
/// Keys and values in one neuro's store, and likewise its variables in one conversation.
pub const STORE_BYTES: u64 = 64 << 20;
/// Every key can be listed in one call.
pub const STORE_KEYS: u64 = 10_000;

/// A size as people write it, such as `256 MiB`.
pub fn size(bytes: impl TryInto<u64>) -> String {
    let bytes = bytes.try_into().unwrap_or(u64::MAX);
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units
        .iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift)
    {
        Some((shift, unit)) => format!("{} {unit}", bytes >> shift),
        None => format!("{bytes} bytes"),
    }
}
