//! Schedules and webhooks.

use std::time::{Duration, SystemTime};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use neo_protocol::{Failure, FailureKind, limits};
use neo_runtime::{Authority, Job, JobKind, JobRequest, JobReview, Runtime, Started, Trigger};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, JsonResult, busy, conflict, missing};
use crate::extract::{Body, Name, read_body};
use crate::guard;

/// Also how soon a schedule that another process adds is seen.
const TICK: Duration = Duration::from_secs(1);

/// Until it is dropped.
pub(crate) async fn run_schedules(runtime: Runtime) {
    loop {
        if let Err(failure) = runtime.start_due_schedules(SystemTime::now()).await {
            tracing::warn!(%failure, "schedules not read");
        }
        tokio::time::sleep(TICK).await;
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ScheduleRequest {
    #[schema(example = "0 8 * * 1-5")]
    cron: String,
    time_zone: Option<String>,
    text: String,
    #[serde(default)]
    allow: Vec<String>,
    notify: Option<String>,
    /// Only say what it would be.
    #[serde(default)]
    preview: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookRequest {
    name: String,
    /// By default, a new one.
    secret: Option<String>,
    text: String,
    #[serde(default)]
    allow: Vec<String>,
    notify: Option<String>,
    /// Only say what it would be.
    #[serde(default)]
    preview: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum Added {
    Job(Box<Job>),
    Preview(Box<JobReview>),
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Removed {
    removed: String,
}

/// Each of these starts work with rights of its own.
fn for_the_owner(from: Authority) -> Result<(), ApiError> {
    match from {
        Authority::Owner => Ok(()),
        Authority::Anyone => Err(guard::needs_the_token()),
    }
}

async fn add(
    app: &App,
    request: JobRequest,
    secret: Option<String>,
    preview: bool,
) -> JsonResult<Added> {
    let review = app.runtime.review_job(request).await?;
    Ok(Json(match preview {
        true => Added::Preview(review.into()),
        false => Added::Job(app.runtime.add_job(review, secret).await?.into()),
    }))
}

async fn pause(app: &App, kind: JobKind, id: &str, is_paused: bool) -> JsonResult<Job> {
    let job = app.runtime.pause_job(kind, id, is_paused).await;
    job.map(Json).map_err(missing)
}

async fn remove(app: &App, kind: JobKind, id: String) -> JsonResult<Removed> {
    app.runtime.remove_job(kind, &id).await.map_err(missing)?;
    Ok(Json(Removed { removed: id }))
}

/// Lists schedules
#[utoipa::path(get, path = "/schedules", responses((status = 200, description = "Each of them", body = Vec<Job>)))]
pub(crate) async fn schedules(State(app): State<App>) -> JsonResult<Vec<Job>> {
    Ok(Json(app.runtime.jobs(JobKind::Schedule).await?))
}

/// Adds a schedule. It needs the token
#[utoipa::path(post, path = "/schedules", request_body = ScheduleRequest, responses((status = 200, description = "The schedule, or its preview", body = Added)))]
pub(crate) async fn add_schedule(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    body: Body,
) -> JsonResult<Added> {
    for_the_owner(from)?;
    let wanted: ScheduleRequest = body.read(r#"{"cron": "0 8 * * 1-5", "text": "report"}"#)?;
    let request = JobRequest {
        trigger: Trigger::Schedule {
            cron: wanted.cron,
            time_zone: wanted.time_zone,
        },
        text: wanted.text,
        allow: wanted.allow,
        notify: wanted.notify,
    };
    add(&app, request, None, wanted.preview).await
}

/// Runs a schedule now. It needs the token
#[utoipa::path(post, path = "/schedules/{id}/run", params(("id" = String, Path)), responses((status = 200, description = "It has started", body = Started)))]
pub(crate) async fn run_schedule(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Name(id): Name,
) -> JsonResult<Started> {
    for_the_owner(from)?;
    let started = app.runtime.run_schedule(&id).await;
    let (cid, submitted) = started.map_err(|failure| match failure.kind {
        FailureKind::InvalidInput => missing(failure),
        _ => conflict(failure),
    })?;
    Ok(Json(Started {
        cid,
        turn: submitted.turn,
        is_a_repeat: false,
    }))
}

/// Pauses a schedule
#[utoipa::path(post, path = "/schedules/{id}/pause", params(("id" = String, Path)), responses((status = 200, description = "The schedule", body = Job)))]
pub(crate) async fn pause_schedule(State(app): State<App>, Name(id): Name) -> JsonResult<Job> {
    pause(&app, JobKind::Schedule, &id, true).await
}

/// Lets a paused schedule run again. It needs the token
#[utoipa::path(post, path = "/schedules/{id}/resume", params(("id" = String, Path)), responses((status = 200, description = "The schedule", body = Job)))]
pub(crate) async fn resume_schedule(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Name(id): Name,
) -> JsonResult<Job> {
    for_the_owner(from)?;
    pause(&app, JobKind::Schedule, &id, false).await
}

/// Removes a schedule
#[utoipa::path(delete, path = "/schedules/{id}", params(("id" = String, Path)), responses((status = 200, description = "It is removed", body = Removed)))]
pub(crate) async fn remove_schedule(State(app): State<App>, Name(id): Name) -> JsonResult<Removed> {
    remove(&app, JobKind::Schedule, id).await
}

/// Lists webhooks
#[utoipa::path(get, path = "/webhooks", responses((status = 200, description = "Each of them", body = Vec<Job>)))]
pub(crate) async fn webhooks(State(app): State<App>) -> JsonResult<Vec<Job>> {
    Ok(Json(app.runtime.jobs(JobKind::Webhook).await?))
}

/// Adds a webhook. It needs the token
#[utoipa::path(post, path = "/webhooks", request_body = WebhookRequest, responses((status = 200, description = "The webhook with its secret, or its preview", body = Added)))]
pub(crate) async fn add_webhook(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    body: Body,
) -> JsonResult<Added> {
    for_the_owner(from)?;
    let wanted: WebhookRequest = body.read(r#"{"name": "issues", "text": "Sum up this issue"}"#)?;
    let request = JobRequest {
        trigger: Trigger::Webhook { name: wanted.name },
        text: wanted.text,
        allow: wanted.allow,
        notify: wanted.notify,
    };
    add(&app, request, wanted.secret, wanted.preview).await
}

/// Pauses a webhook
#[utoipa::path(post, path = "/webhooks/{name}/pause", params(("name" = String, Path)), responses((status = 200, description = "The webhook", body = Job)))]
pub(crate) async fn pause_webhook(State(app): State<App>, Name(name): Name) -> JsonResult<Job> {
    pause(&app, JobKind::Webhook, &name, true).await
}

/// Lets a paused webhook run again. It needs the token
#[utoipa::path(post, path = "/webhooks/{name}/resume", params(("name" = String, Path)), responses((status = 200, description = "The webhook", body = Job)))]
pub(crate) async fn resume_webhook(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    Name(name): Name,
) -> JsonResult<Job> {
    for_the_owner(from)?;
    pause(&app, JobKind::Webhook, &name, false).await
}

/// Removes a webhook
#[utoipa::path(delete, path = "/webhooks/{name}", params(("name" = String, Path)), responses((status = 200, description = "It is removed", body = Removed)))]
pub(crate) async fn remove_webhook(
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<Removed> {
    remove(&app, JobKind::Webhook, name).await
}

/// Starts a webhook's run. It needs that webhook's secret, and not the token
#[utoipa::path(post, path = "/hooks/{name}", params(("name" = String, Path)), request_body(content = String, content_type = "*/*"), responses((status = 200, description = "The delivery is stored", body = Started)))]
pub(crate) async fn deliver(
    State(app): State<App>,
    Name(name): Name,
    request: Request,
) -> JsonResult<Started> {
    // Anyone can get this far, and each holds a body.
    let _place = app.deliveries.admit("deliveries").map_err(busy)?;
    let headers = request.headers().clone();
    let body = read_body(request, limits::WEBHOOK_BYTES).await?;
    let header = move |name: &str| Some(headers.get(name)?.to_str().ok()?.to_owned());
    let started = app.runtime.deliver(&name, &header, &body).await;
    started
        .map(Json)
        .map_err(|failure: Failure| match failure.kind {
            FailureKind::Denied => ApiError(StatusCode::UNAUTHORIZED, failure),
            FailureKind::Quota => busy(failure),
            _ => conflict(failure),
        })
}
