//! Starts the runs of jobs: a schedule's when its time has come, and a webhook's on a delivery.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use neo_protocol::{ConversationId, Failure, TurnId, json, text};
use neo_store::{JobClaim, JobRow};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::scheduler::{Scheduler, Submitted};
use crate::jobs::{Definition, Headers, JobKind, Jobs, authenticate, conversation_of, is_a_jobs};
use crate::settings::{Authority, Delivery, JobRun, StateOverrides};

/// A clock that goes back further was wrong. After a smaller step, what has run does not run again.
const WRONG_CLOCK_SECONDS: i64 = 3 * 60 * 60;

/// A run that has been started.
#[derive(Debug, Serialize, ToSchema)]
pub struct Started {
    pub cid: ConversationId,
    pub turn: TurnId,
    /// An earlier delivery of the same started it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_a_repeat: bool,
}

pub(crate) struct Triggers<'a>(pub &'a Arc<Scheduler>);

impl Triggers<'_> {
    /// However many of its times have passed, a schedule runs once.
    pub async fn start_what_is_due(&self, now: Timestamp) -> Result<Vec<Submitted>, Failure> {
        let host = &self.0.executor.host;
        let now = now.as_second();
        if self.0.schedules_seen_at.swap(now, Ordering::Relaxed) > now {
            self.follow_the_clock_back(now).await?;
        }
        let mut busy = BTreeSet::new();
        for open in host.store.open_turns(None)? {
            busy.extend(is_a_jobs(&open.cid).then_some(open.cid));
        }
        if !busy.is_empty() {
            // Another server may have died in one.
            self.0.resume_if(None, is_a_jobs).await?;
        }
        let mut started = Vec::new();
        for row in host.store.due_jobs(&host.workspace.key(), now)? {
            let starting = async {
                let claim = JobClaim::Due {
                    job: row.id,
                    due: row.due.unwrap_or_default(),
                    next: Definition::of(&row)?.next_after(now)?,
                };
                self.start(&row, claim, None).await
            };
            if !busy.contains(conversation_of(&row)?.as_str()) {
                match starting.await {
                    Ok(submitted) => started.push(submitted),
                    Err(failure) => tracing::info!(job = row.id, %failure, "schedule not started"),
                }
            }
        }
        Ok(started)
    }

    pub async fn run_now(&self, id: &str) -> Result<(ConversationId, Submitted), Failure> {
        let row = Jobs(&self.0.conversations).find(JobKind::Schedule, id)?;
        if row.workspace != self.0.executor.host.workspace.key() {
            let workspace = text::shell_word(&row.workspace);
            return Err(
                Failure::failed("that schedule belongs to another workspace")
                    .remedy(format!("run it with --workspace {workspace}")),
            );
        }
        let submitted = self.start(&row, JobClaim::ByHand, None).await?;
        Ok((conversation_of(&row)?, submitted))
    }

    /// It is `denied` alike for a wrong secret and a wrong name.
    pub async fn deliver(
        &self,
        name: &str,
        header: Headers<'_>,
        body: &[u8],
    ) -> Result<Started, Failure> {
        let host = &self.0.executor.host;
        let admit = |row: JobRow| {
            let secret = std::fs::read_to_string(host.home.webhook_secret(row.id)).ok()?;
            let now = Timestamp::now().as_second();
            Some((authenticate(secret.trim(), header, body, now)?, row))
        };
        let ((key, kept), row) = host.store.job(name)?.and_then(admit).ok_or_else(|| {
            Failure::denied(
                "there is no such webhook, or this lacks its secret; send `Authorization: Bearer SECRET`, or sign it",
            )
        })?;
        if row.is_paused || row.workspace != host.workspace.key() {
            return Err(Failure::failed(
                "that webhook is paused, or belongs to another workspace than this server's",
            ));
        }
        let claim = JobClaim::Delivery {
            job: row.id,
            key: key.clone(),
            kept,
        };
        let delivery = Delivery {
            webhook: name.into(),
            body: read_body(header, body),
        };
        let (turn, is_a_repeat) = match self.start(&row, claim, Some(delivery)).await {
            Ok(submitted) => (submitted.turn, false),
            Err(failure) => (host.store.delivery(row.id, &key)?.ok_or(failure)?, true),
        };
        Ok(Started {
            cid: conversation_of(&row)?,
            turn,
            is_a_repeat,
        })
    }

    async fn start(
        &self,
        row: &JobRow,
        claim: JobClaim,
        delivery: Option<Delivery>,
    ) -> Result<Submitted, Failure> {
        let definition = Definition::of(row)?;
        let overrides = StateOverrides {
            profile: Some(definition.profile),
            job: Some(Arc::new(JobRun {
                delivery,
                ..definition.run
            })),
            ..StateOverrides::default()
        };
        let cid = conversation_of(row)?;
        let text = &definition.text;
        self.0
            .submit_claiming(&cid, text, Authority::Anyone, false, overrides, Some(claim))
            .await
    }

    async fn follow_the_clock_back(&self, now: i64) -> Result<(), Failure> {
        let host = &self.0.executor.host;
        for row in host.store.due_jobs(&host.workspace.key(), i64::MAX)? {
            let times = Definition::of(&row).and_then(|job| job.timetable());
            if let (Ok(Some(times)), Some(due)) = (times, row.due)
                && times
                    .after(now + WRONG_CLOCK_SECONDS)
                    .is_some_and(|latest| latest < due)
            {
                host.store.move_job(row.id, due, times.after(now)).await?;
            }
        }
        Ok(())
    }
}

/// JSON and forms become values, and anything else is a text.
fn read_body(header: Headers<'_>, body: &[u8]) -> Value {
    let words = text::read_loosely(body);
    let is_a_form = header("content-type")
        .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
    match json::parse(&words) {
        Ok(value) if value.is_object() || value.is_array() => value,
        _ if is_a_form && words.contains('=') && !words.contains([' ', '\n']) => {
            let fields = url::form_urlencoded::parse(body);
            fields
                .map(|(key, value)| (key, Value::from(value)))
                .collect()
        }
        _ => words.into(),
    }
}
