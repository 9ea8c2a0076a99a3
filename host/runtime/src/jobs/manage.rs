//! Adds, lists, pauses and removes jobs.

use jiff::Timestamp;
use neo_policy::Mode;
use neo_protocol::{ConversationId, Failure, random_hex, text};
use neo_store::JobRow;
use serde::Deserialize;
use serde_json::json;

use super::definition::{Definition, Job, JobKind, JobRequest, Trigger, conversation_of, when};
use super::review::{JobReview, review};
use super::signature;
use crate::conversations::Conversations;
use crate::exec::ask::propose;
use crate::exec::{Executor, Host, RunContext};

pub(crate) struct Jobs<'a>(pub &'a Conversations);

impl Jobs<'_> {
    /// The caller vouches that the person has agreed to the review. With no `secret`, a webhook gets a new one.
    pub async fn add(&self, review: JobReview, secret: Option<String>) -> Result<Job, Failure> {
        let host = &self.0.host;
        let secret = match (&review.hook, secret) {
            _ if review.replaces.is_some() => None,
            (None, _) => None,
            (Some(_), None) => Some(random_hex::<24>()?),
            (Some(_), Some(given)) => Some(signature::check_secret(&given)?),
        };
        let row = save(host, review).await?;
        if let Some(secret) = &secret {
            let path = host.home.webhook_secret(row.id);
            if let Err(error) = neo_outside::write_privately(&path, secret.as_bytes()) {
                host.store.remove_job(row.id).await?;
                return Err(Failure::failed(format!(
                    "cannot write {}: {error}",
                    path.display()
                )));
            }
        }
        Ok(Job {
            secret,
            ..self.describe(&row).await?
        })
    }

    /// It keeps the other's profile, project, conversation and secret.
    pub async fn review_change(
        &self,
        executor: &Executor,
        kind: JobKind,
        id: &str,
        request: JobRequest,
    ) -> Result<JobReview, Failure> {
        let host = &self.0.host;
        let row = self.find(kind, id)?;
        if row.workspace != host.workspace.key() {
            return Err(Failure::invalid_input(format!(
                "that {kind} belongs to {}; change it from a Neo that works there",
                row.workspace
            )));
        }
        let earlier = Definition::of(&row)?;
        let mut state = host.settings.current().launch.initial_state();
        (state.profile, state.project) = (earlier.profile, earlier.run.project);
        let review = review(executor, request, state).await?;
        if review.hook != row.hook {
            return Err(Failure::invalid_input(
                "a webhook keeps its name; for another, add a new one",
            ));
        }
        Ok(JobReview {
            replaces: Some(row.id),
            ..review
        })
    }

    /// Of every workspace.
    pub async fn list(&self, kind: JobKind) -> Result<Vec<Job>, Failure> {
        let mut jobs = Vec::new();
        for row in self.0.host.store.jobs().await? {
            if JobKind::of(&row) == kind {
                jobs.push(self.describe(&row).await?);
            }
        }
        Ok(jobs)
    }

    /// What it would have run meanwhile is skipped.
    pub async fn pause(&self, kind: JobKind, id: &str, is_paused: bool) -> Result<Job, Failure> {
        let row = self.find(kind, id)?;
        let due = match is_paused {
            true => None,
            false => Definition::of(&row)?.next_after(Timestamp::now().as_second())?,
        };
        self.0.host.store.pause_job(row.id, is_paused, due).await?;
        self.describe(&self.find(kind, id)?).await
    }

    /// Returns its conversation, which stays.
    pub async fn remove(&self, kind: JobKind, id: &str) -> Result<ConversationId, Failure> {
        let host = &self.0.host;
        let row = self.find(kind, id)?;
        host.store.remove_job(row.id).await?;
        // No later job has its number, so a file that is left opens nothing.
        let _ = std::fs::remove_file(host.home.webhook_secret(row.id));
        conversation_of(&row)
    }

    pub fn find(&self, kind: JobKind, id: &str) -> Result<JobRow, Failure> {
        let row = self.0.host.store.job(id)?;
        row.filter(|row| JobKind::of(row) == kind).ok_or_else(|| {
            Failure::invalid_input(format!(
                "there is no {kind} `{}`; `neo {kind} list` shows them",
                text::shorten(id, 80)
            ))
        })
    }

    async fn describe(&self, row: &JobRow) -> Result<Job, Failure> {
        let definition = Definition::of(row)?;
        let cid = conversation_of(row)?;
        let times = definition.timetable()?;
        let next = times.as_ref().zip(row.due);
        Ok(Job {
            id: row.hook.clone().unwrap_or_else(|| row.id.to_string()),
            when: when(times.as_ref(), row.hook.as_deref()),
            next: next.map(|(times, due)| times.show(due, "%Y-%m-%dT%H:%M:%S%:z")),
            paused: row.is_paused,
            notify: definition.run.notifier.map(|notifier| notifier.call),
            text: definition.text,
            cron: definition.cron,
            time_zone: definition.time_zone,
            allow: definition.allow,
            rights: definition.rights,
            workspace: row.workspace.clone(),
            last_run: self.0.tasks(Some(&cid), 1).await?.pop(),
            cid,
            secret: None,
        })
    }
}

async fn save(host: &Host, review: JobReview) -> Result<JobRow, Failure> {
    let row = JobRow {
        id: review.replaces.unwrap_or_default(),
        workspace: host.workspace.key(),
        hook: review.hook,
        definition: json!(review.definition).to_string(),
        due: review.definition.next_after(Timestamp::now().as_second())?,
        is_paused: false,
    };
    let saved = match review.replaces {
        Some(id) => {
            let job = (id, conversation_of(&row)?);
            host.store.replace_job(job, row.definition, row.due).await
        }
        None => host.store.add_job(row).await,
    };
    saved.map_err(|error| match error {
        neo_store::Error::Taken(why) => Failure::invalid_input(why),
        other => other.into(),
    })
}

#[derive(Deserialize)]
struct Proposal {
    cron: String,
    text: String,
    #[serde(default)]
    allow: Vec<String>,
    notify: Option<String>,
}

/// For a schedule that is asked for in a chat. Returns what to tell the person.
pub(crate) async fn propose_a_schedule(
    run: &RunContext,
    node: &str,
    proposal: &str,
) -> Result<String, Failure> {
    if run.policy.read_only || run.policy.mode == Mode::ReadOnly {
        return Err(Failure::denied("a read-only turn makes no schedule"));
    }
    let proposal: Proposal = serde_json::from_str(proposal).map_err(Failure::bug)?;
    let request = JobRequest {
        trigger: Trigger::Schedule {
            cron: proposal.cron,
            time_zone: None,
        },
        text: proposal.text,
        allow: proposal.allow,
        notify: proposal.notify.filter(|call| !call.trim().is_empty()),
    };
    let state = run.state.lock().clone();
    let review = review(&run.shared.executor, request, state).await?;
    let when = review.lines.first().cloned().unwrap_or_default();
    propose(
        run,
        (node, "schedule"),
        "make a schedule",
        review.lines.clone(),
    )
    .await?;
    let row = save(&run.host, review).await?;
    Ok(format!(
        "That is schedule {}. {when}. It runs while `neo serve` does, in this workspace, and its results go to the \
         conversation `{}`.",
        row.id,
        conversation_of(&row)?
    ))
}
