//! What is asked for, stored and shown of a job.

use std::fmt;

use neo_protocol::{ConversationId, Failure, text};
use neo_store::JobRow;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::timetable::Timetable;
use crate::conversations::Task;
use crate::settings::JobRun;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    Schedule,
    Webhook,
}

#[derive(Debug, Clone)]
pub enum Trigger {
    Schedule {
        cron: String,
        /// By default, the machine's.
        time_zone: Option<String>,
    },
    Webhook {
        name: String,
    },
}

#[derive(Debug, Clone)]
pub struct JobRequest {
    pub trigger: Trigger,
    /// A message, or a direct call.
    pub text: String,
    /// Rights beyond those that the text shows, as `--allow` takes them.
    pub allow: Vec<String>,
    /// A direct call that gets each result as its `text`.
    pub notify: Option<String>,
}

/// It is a stored format: add only optional keys.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub text: String,
    pub cron: Option<String>,
    pub time_zone: Option<String>,
    pub profile: String,
    pub run: JobRun,
    /// As in its [`JobRequest`].
    pub allow: Vec<String>,
    /// As they were shown.
    pub rights: Vec<String>,
}

/// A schedule or a webhook.
#[derive(Debug, Serialize, ToSchema)]
pub struct Job {
    /// A schedule's number, or a webhook's name.
    pub id: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// The rights that were added by name.
    pub allow: Vec<String>,
    /// When it runs, in words.
    pub when: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub paused: bool,
    /// What it may do with no question, in words.
    pub rights: Vec<String>,
    pub notify: Option<String>,
    pub workspace: String,
    /// The conversation that has its runs.
    pub cid: ConversationId,
    pub last_run: Option<Task>,
    /// A webhook's, given only as it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl JobKind {
    pub(super) fn of(row: &JobRow) -> Self {
        match row.hook {
            Some(_) => Self::Webhook,
            None => Self::Schedule,
        }
    }
}

impl fmt::Display for JobKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Schedule => "schedule",
            Self::Webhook => "webhook",
        })
    }
}

/// By its number, which no later job gets, so that none inherits its answers.
pub(crate) fn conversation_of(row: &JobRow) -> Result<ConversationId, Failure> {
    format!("{}-{}", JobKind::of(row), row.id).parse()
}

pub(super) fn number_in(cid: &str) -> Option<i64> {
    let number = cid
        .strip_prefix("schedule-")
        .or(cid.strip_prefix("webhook-"));
    number?.parse::<u32>().ok().map(Into::into)
}

pub(crate) fn is_a_jobs(cid: &str) -> bool {
    number_in(cid).is_some()
}

impl Definition {
    pub fn of(row: &JobRow) -> Result<Self, Failure> {
        serde_json::from_str(&row.definition).map_err(|error| {
            Failure::failed(format!("the job {} cannot be read: {error}", row.id))
                .remedy("remove it, and add it again")
        })
    }

    /// `None` for a webhook.
    pub fn timetable(&self) -> Result<Option<Timetable>, Failure> {
        let cron = self.cron.as_ref();
        cron.map(|cron| Timetable::new(cron, self.time_zone.as_deref()))
            .transpose()
    }

    pub fn next_after(&self, time: i64) -> Result<Option<i64>, Failure> {
        Ok(self.timetable()?.and_then(|times| times.after(time)))
    }
}

pub(super) fn when(times: Option<&Timetable>, hook: Option<&str>) -> String {
    match times {
        Some(times) => times.in_words(),
        None => format!("On each POST to /hooks/{}", hook.unwrap_or_default()),
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = text::one_line(&self.text);
        writeln!(formatter, "{}  {}", self.id, text::shorten(&text, 200))?;
        write!(formatter, "   {}, in {}.", self.when, self.workspace)?;
        match &self.next {
            _ if self.paused => write!(formatter, " It is paused."),
            Some(next) => write!(formatter, " Next: {}.", crate::render::minute(next)),
            None => Ok(()),
        }?;
        for right in &self.rights {
            write!(formatter, "\n   It may {right}.")?;
        }
        match &self.last_run {
            Some(Task { turn, status, .. }) => write!(
                formatter,
                "\n   Its last run, turn {turn} in the conversation {}: {status}.",
                self.cid
            ),
            None => Ok(()),
        }
    }
}
