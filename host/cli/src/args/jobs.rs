//! `neo schedule`, `neo webhook` and `neo approvals`.

use clap::{Args, Subcommand, ValueEnum};

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Show its times and its rights, and after a yes save it
    Add {
        /// The minute, hour, day, month and weekday, such as "0 8 * * 1-5"
        cron: String,
        #[command(flatten)]
        job: JobArgs,
        /// Such as Europe/Oslo [default: this machine's]
        #[arg(long, value_name = "NAME")]
        time_zone: Option<String>,
    },
    /// Run one now, besides its usual times
    Run { id: String },
    #[command(flatten)]
    Other(JobCommand),
}

#[derive(Subcommand)]
pub enum WebhookCommand {
    /// Show its rights, and after a yes save it and print its secret
    Add {
        /// It is served at /hooks/NAME
        name: String,
        #[command(flatten)]
        job: JobArgs,
        /// Take the secret from this variable, and make none
        #[arg(long, value_name = "VARIABLE")]
        secret_from_env: Option<String>,
    },
    #[command(flatten)]
    Other(JobCommand),
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// List them, each with its rights and its last run
    List,
    /// Keep one from running
    Pause { id: String },
    /// Let one that is paused run again
    Resume { id: String },
    /// Delete one. The conversation with its runs stays
    Remove { id: String },
}

#[derive(Args)]
pub struct JobArgs {
    /// A message for the model, or a direct call such as "report city=Oslo"
    pub text: String,
    /// Also let it do this: write=GLOB, hosts=HOST, post=HOST, mcp=SERVER or commands; repeatable
    #[arg(long, value_name = "RIGHT")]
    pub allow: Vec<String>,
    /// A neuro, with any key=value, that gets each result as its `text`
    #[arg(long, value_name = "CALL")]
    pub notify: Option<String>,
}

#[derive(Subcommand)]
pub enum ApprovalsCommand {
    /// List them, each with its id
    List,
    /// Answer one
    Answer {
        /// Its id, or the start of that
        id: String,
        answer: AnswerArg,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AnswerArg {
    #[value(alias = "yes")]
    Once,
    /// For a schedule or a webhook, that is all of its runs
    Conversation,
    Always,
    No,
}
