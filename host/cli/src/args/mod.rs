//! The command line.

mod conversations;
mod jobs;
mod mcp;
mod skill;
mod workers;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use neo_policy::Mode;
use neo_protocol::ConversationId;
use reqwest::Url;

pub use self::conversations::{ConversationCommand, ConversationDataCommand};
pub use self::jobs::{
    AnswerArg, ApprovalsCommand, JobArgs, JobCommand, ScheduleCommand, WebhookCommand,
};
pub use self::mcp::{McpCommand, NewServerArgs};
pub use self::skill::{InstallArgs, PublishArgs, SkillCommand};
pub use self::workers::{BrokerArgs, WorkerArgs};

/// A local-first agent whose every skill is a sandboxed WASI component. With no command, it opens a chat.
#[derive(Parser)]
#[command(
    name = "neo",
    version,
    after_help = "Exit status: 0 done, 1 the work failed, 2 the request was invalid."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub chat: ChatArgs,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    pub fn parse_checked() -> Self {
        let matches = Self::command().get_matches();
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let is_typed = |flag: &str| matches.value_source(flag) == Some(ValueSource::CommandLine);
        let conflict = |why: String| -> ! {
            Self::command()
                .error(ErrorKind::ArgumentConflict, why)
                .exit()
        };
        cli.global.home_is_typed = is_typed("home");
        let chat = match &cli.command {
            Some(_) if cli.chat != ChatArgs::default() => {
                conflict("the chat's flags go after `chat`, or with no command".into())
            }
            Some(Command::Chat(chat)) => chat,
            _ => &cli.chat,
        };
        let for_workers = BrokerArgs::FLAGS.into_iter().find(|flag| is_typed(flag));
        cli.global.broker.is_typed = for_workers.is_some();
        match (&cli.command, for_workers) {
            (Some(Command::Worker(_)), _) if is_typed("remote") => {
                conflict("a worker takes any call; give --remote to the Neo that sends them".into())
            }
            (Some(command), Some(flag)) if !command.uses_workers() => conflict(format!(
                "--{flag} does nothing here, since this command sends no call to a worker"
            )),
            _ => {}
        }
        let for_the_server = ["workspace", "skills", "model", "trust"]
            .into_iter()
            .find(|flag| is_typed(flag))
            .or(for_workers);
        if let Some(flag) = for_the_server
            .filter(|_| chat.url.is_some() || chat.host.is_some() || chat.port.is_some())
        {
            conflict(format!(
                "--{flag} cannot change a server that is running; give it to `neo serve`"
            ));
        }
        cli
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// Where Neo keeps its database, settings and neuros [default: ~/.neo]
    #[arg(long, global = true, env = "NEO_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// It came from the flag, and not the variable.
    #[arg(skip)]
    pub home_is_typed: bool,
    /// The one folder that neuros can be granted [default: the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Another folder of neuros; repeatable
    #[arg(long, global = true, value_name = "DIR")]
    pub skills: Vec<PathBuf>,
    /// Which planner and neuros to use [default: general]
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// read-only, strict, balanced or autonomous [default: balanced]
    #[arg(long, global = true)]
    pub mode: Option<Mode>,
    /// The model, as openai/NAME, responses/NAME, anthropic/NAME, ollama/NAME or a provider in config.toml
    #[arg(long, global = true, env = "NEO_MODEL")]
    pub model: Option<String>,
    /// Answer yes to whatever the mode would ask. It grants nothing, except on `skill install`
    #[arg(long, short, global = true)]
    pub yes: bool,
    /// Answer yes to data flows to or from this host, or from this installed neuro; repeatable
    #[arg(long, global = true, value_name = "HOST")]
    pub trust: Vec<String>,
    /// Print JSON; in a chat, one event to a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Log to stderr: info has requests, turns and model calls, and debug adds each call of a neuro
    #[arg(long, global = true, env = "NEO_LOG", value_name = "LEVEL")]
    pub log: Option<tracing::level_filters::LevelFilter>,
    /// Log as JSON, a line at a time. With no --log, that is at info
    #[arg(long, global = true)]
    pub log_json: bool,
    #[command(flatten)]
    pub broker: BrokerArgs,
}

impl Global {
    /// Prints a result, as JSON if that was asked for and otherwise in words.
    pub fn report(&self, value: &impl serde::Serialize, words: impl FnOnce() -> String) {
        if self.json {
            crate::output::json(value)
        } else {
            crate::output::line(&words())
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Chat in this terminal
    Chat(ChatArgs),
    /// Serve the chat, neuros and plans over HTTP
    Serve(ServeArgs),
    /// Manage the MCP servers whose tools Neo uses. With no command, serve an MCP client on stdio
    Mcp {
        #[command(subcommand)]
        command: Option<McpCommand>,
    },
    /// Run a message or a call at set times, while `neo serve` runs
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// Run a message or a call on each request from another service
    #[command(subcommand)]
    Webhook(WebhookCommand),
    /// List the questions that wait for you in any process, or answer one
    Approvals {
        #[command(subcommand)]
        command: Option<ApprovalsCommand>,
    },
    /// Run calls for other Neos, which come through NATS
    Worker(WorkerArgs),
    /// Make, build, test, run, grant, install and publish neuros
    #[command(subcommand)]
    Skill(SkillCommand),
    /// Check or run a plan from a file
    #[command(subcommand)]
    Plan(PlanCommand),
    /// Run conversations from files, and check what they do
    Scenario(ScenarioArgs),
    /// Bring in the conversations, profiles and neuros of the original Python Neo
    Import {
        /// The folder that it ran in
        dir: PathBuf,
        /// Copy its neuros, but leave building them to `neo skill build`
        #[arg(long)]
        no_build: bool,
    },
    /// List what neuros changed in the workspace, newest first
    Log {
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: u32,
    },
    /// Show an entry's changes [default: the latest]
    Diff { id: Option<i64> },
    /// Take back an entry's changes [default: the latest]
    Undo(RestoreArgs),
    /// Put an entry's changes back [default: the one last undone]
    Redo(RestoreArgs),
    #[command(flatten)]
    Record(ConversationDataCommand),
    /// Keep tokens that neuros can use but never see
    #[command(subcommand)]
    Secret(SecretCommand),
    /// List the answers that you gave for a conversation or for always, or take one back
    Answers {
        #[command(subcommand)]
        command: Option<AnswersCommand>,
    },
    /// Show what the latest calls used, touched and were refused
    Audit(AuditArgs),
    /// Check the home, the model and the toolchains, and say how to fix each
    Doctor {
        /// First fetch and compile Python, so that no script waits for it. With no network, give its two archives
        #[arg(long, value_name = "FILE", num_args = 0..)]
        fetch: Option<Vec<PathBuf>>,
    },
    /// Print a script that completes commands and flags in your shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum AnswersCommand {
    /// List them, each with its id
    List,
    /// Take one back, so that Neo asks again
    Revoke { id: String },
}

impl Command {
    pub fn uses_the_workspace(&self) -> bool {
        match self {
            Self::Skill(command) => matches!(
                command,
                SkillCommand::Run { .. } | SkillCommand::Exec { .. }
            ),
            Self::Record(_)
            | Self::Mcp { command: Some(_) }
            | Self::Schedule(ScheduleCommand::Other(_))
            | Self::Webhook(WebhookCommand::Other(_))
            | Self::Approvals { .. }
            | Self::Secret(_)
            | Self::Answers { .. }
            | Self::Audit(_)
            | Self::Doctor { .. }
            | Self::Scenario(_)
            | Self::Import { .. } => false,
            _ => true,
        }
    }

    pub fn uses_workers(&self) -> bool {
        use SkillCommand::{Install, Run, Test, Update};
        matches!(
            self,
            Self::Chat(_)
                | Self::Serve(_)
                | Self::Mcp { command: None }
                | Self::Schedule(ScheduleCommand::Run { .. })
                | Self::Worker(_)
                | Self::Doctor { .. }
                | Self::Plan(PlanCommand::Run { .. })
                | Self::Record(ConversationDataCommand::Replay { .. })
                | Self::Skill(Run { .. } | Test { .. } | Install { .. } | Update { .. })
        )
    }

    pub fn uses_the_model(&self) -> bool {
        self.uses_the_workspace() || matches!(self, Self::Doctor { .. } | Self::Scenario(_))
    }

    /// Whether even its failures are JSON on stdout.
    pub fn prints_json(&self) -> bool {
        matches!(
            self,
            Self::Skill(SkillCommand::Run { .. }) | Self::Plan(PlanCommand::Run { .. })
        )
    }
}

#[derive(Args, Default, PartialEq)]
pub struct ChatArgs {
    /// Run one turn with this message, then exit
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Go on with this conversation, or start one under this id
    #[arg(long, value_name = "ID")]
    pub cid: Option<ConversationId>,
    /// Go on with the latest conversation in this workspace
    #[arg(short, long = "continue", conflicts_with = "cid")]
    pub continues: bool,
    /// Chat through the server at this address, and not in this process
    #[arg(long, value_parser = url, conflicts_with_all = ["host", "port"])]
    url: Option<Url>,
    /// The same, as the original Neo's client took it [default: localhost]
    #[arg(long)]
    host: Option<String>,
    /// [default: 8000]
    #[arg(long)]
    port: Option<u16>,
    /// Start with /dev on
    #[arg(long)]
    pub dev: bool,
    /// Start with /dag off
    #[arg(long)]
    pub no_dag: bool,
    /// Start with /debug on
    #[arg(long)]
    pub debug: bool,
}

impl ChatArgs {
    /// `None` for a chat in this process.
    pub fn server(&self) -> Result<Option<Url>, String> {
        if self.host.is_none() && self.port.is_none() {
            return Ok(self.url.clone());
        }
        let host = self.host.as_deref().unwrap_or("localhost");
        let port = self.port.unwrap_or(8000);
        let host = if host.parse::<std::net::Ipv6Addr>().is_ok() {
            format!("[{host}]")
        } else {
            host.to_owned()
        };
        let found = url(&format!("http://{host}:{port}"))
            .ok()
            .filter(|url| url.path() == "/");
        found
            .map(Some)
            .ok_or_else(|| format!("`{host}` is not a host; for a whole address, use --url"))
    }
}

fn url(text: &str) -> Result<Url, String> {
    let whole = if text.contains("://") {
        text.to_owned()
    } else {
        format!("http://{text}")
    };
    let parsed = Url::parse(&whole)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| "write it like http://127.0.0.1:8000".to_owned())
}

#[derive(Args)]
#[command(
    after_help = "Each file gets a throwaway home and workspace, unless --home or --workspace is given."
)]
pub struct ScenarioArgs {
    /// A JSON list of steps, like [{"text": "hello"}]
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// How long each step may take
    #[arg(long, default_value = "5m", value_parser = neo_scenario::read_timeout)]
    pub timeout: Duration,
    /// Ask your model, and not the files' scripted replies, so as to score it
    #[arg(long)]
    pub live: bool,
    /// Also write the results here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

#[derive(Args)]
pub struct ServeArgs {
    /// Off loopback, every request needs the token
    #[arg(long, default_value = "127.0.0.1:8000", value_name = "ADDRESS", value_parser = address)]
    pub listen: SocketAddr,
    /// Need the token on loopback too. It is NEO_TOKEN, or else the file `token` in the home
    #[arg(long)]
    pub require_token: bool,
    /// Also answer to this host name, as behind a proxy, and need the token; repeatable
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// How long running turns get once it is told to stop. The rest go on at the next start [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub drain: Option<Duration>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text
        .to_socket_addrs()
        .ok()
        .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "write it like 127.0.0.1:8000".to_owned())
}

#[derive(Subcommand)]
pub enum PlanCommand {
    /// Print a plan's faults, without running it
    Check {
        /// A JSON file, or - for stdin
        file: PathBuf,
    },
    /// Run a plan, and print its status and outputs as JSON
    Run {
        /// A JSON file, or - for stdin
        file: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Store a secret, reading its value from stdin
    Set {
        /// The environment variable in which a neuro finds its placeholder
        name: String,
        /// A host that it may be sent to; repeatable
        #[arg(long, required = true)]
        host: Vec<String>,
        /// Let it go in URLs as well as in headers
        #[arg(long)]
        in_url: bool,
        /// Read the value from a variable instead [default: the secret's name]
        #[arg(long, value_name = "VARIABLE", require_equals = true)]
        from_env: Option<Option<String>>,
    },
    /// List the secrets and their hosts, but not their values
    List,
    /// Delete a secret
    Remove { name: String },
}

#[derive(Args)]
pub struct AuditArgs {
    /// Only this neuro's calls
    pub name: Option<String>,
    #[arg(long, short = 'n', default_value_t = 20)]
    pub limit: u32,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// An entry in `neo log`
    pub id: Option<i64>,
    /// Go ahead even if files have changed since, keeping what is overwritten
    #[arg(long)]
    pub force: bool,
}
