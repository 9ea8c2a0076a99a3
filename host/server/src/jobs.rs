//! Schedules and webhooks. Each route but a delivery's needs the token.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use neo_protocol::{Failure, FailureKind, limits};
use neo_runtime::{Job, JobKind, JobRequest, JobReview, Runtime, Started, Trigger};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, JsonResult, busy, conflict, missing};
use crate::extract::{JsonBody, Name, read_body};
use crate::guard::Owner;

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

/// A schedule has `cron` and any `time_zone`. A webhook has `name` and any `secret`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct JobBody {
    #[schema(example = "0 8 * * 1-5")]
    cron: Option<String>,
    time_zone: Option<String>,
    name: Option<String>,
    /// By default, a new one.
    secret: Option<String>,
    text: String,
    #[serde(default)]
    allow: Vec<String>,
    notify: Option<String>,
    /// Only say what it would be.
    #[serde(default)]
    preview: bool,
    /// The `rights` of the preview that the person saw. If they are others by now, nothing is saved.
    shown: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum Saved {
    Job(Box<Job>),
    Preview(Box<JobReview>),
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Removed {
    pub removed: String,
}

/// With an `id`, it takes that one's place.
async fn save(app: &App, kind: JobKind, id: Option<String>, body: JsonBody) -> JsonResult<Saved> {
    let example = match kind {
        JobKind::Schedule => r#"{"cron": "0 8 * * 1-5", "text": "report"}"#,
        JobKind::Webhook => r#"{"name": "issues", "text": "Sum up this issue"}"#,
    };
    let wanted: JobBody = body.read(example)?;
    let time_zone = wanted.time_zone;
    let secret = wanted.secret;
    let trigger = match (kind, wanted.cron, wanted.name) {
        (JobKind::Schedule, Some(cron), None) if secret.is_none() => {
            Trigger::Schedule { cron, time_zone }
        }
        (JobKind::Webhook, None, Some(name)) if time_zone.is_none() => Trigger::Webhook { name },
        _ => return Err(Failure::invalid_input(format!("the body must be like {example}")).into()),
    };
    if id.is_some() && secret.is_some() {
        let advice = "a webhook keeps its secret; for another, remove it and add it again";
        return Err(Failure::invalid_input(advice).into());
    }
    let request = JobRequest {
        trigger,
        text: wanted.text,
        allow: wanted.allow,
        notify: wanted.notify,
    };
    let review = match &id {
        Some(id) => app.runtime.review_job_change(kind, id, request).await?,
        None => app.runtime.review_job(request).await?,
    };
    if wanted.shown.is_some_and(|shown| shown != review.rights) {
        let changed = "the rights that it needs have changed; read them again";
        return Err(conflict(Failure::failed(changed)));
    }
    Ok(Json(match wanted.preview {
        true => Saved::Preview(review.into()),
        false => Saved::Job(app.runtime.add_job(review, secret).await?.into()),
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
pub(crate) async fn schedules(_: Owner, State(app): State<App>) -> JsonResult<Vec<Job>> {
    Ok(Json(app.runtime.jobs(JobKind::Schedule).await?))
}

/// Adds a schedule
#[utoipa::path(post, path = "/schedules", request_body = JobBody, responses((status = 200, description = "The schedule, or its preview", body = Saved)))]
pub(crate) async fn add_schedule(
    _: Owner,
    State(app): State<App>,
    body: JsonBody,
) -> JsonResult<Saved> {
    save(&app, JobKind::Schedule, None, body).await
}

/// Changes a schedule
#[utoipa::path(put, path = "/schedules/{id}", params(("id" = String, Path)), request_body = JobBody, responses((status = 200, description = "The schedule, or its preview", body = Saved)))]
pub(crate) async fn change_schedule(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
    body: JsonBody,
) -> JsonResult<Saved> {
    save(&app, JobKind::Schedule, Some(id), body).await
}

/// Runs a schedule now
#[utoipa::path(post, path = "/schedules/{id}/run", params(("id" = String, Path)), responses((status = 200, description = "It has started", body = Started)))]
pub(crate) async fn run_schedule(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
) -> JsonResult<Started> {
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
pub(crate) async fn pause_schedule(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
) -> JsonResult<Job> {
    pause(&app, JobKind::Schedule, &id, true).await
}

/// Lets a paused schedule run again
#[utoipa::path(post, path = "/schedules/{id}/resume", params(("id" = String, Path)), responses((status = 200, description = "The schedule", body = Job)))]
pub(crate) async fn resume_schedule(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
) -> JsonResult<Job> {
    pause(&app, JobKind::Schedule, &id, false).await
}

/// Removes a schedule
#[utoipa::path(delete, path = "/schedules/{id}", params(("id" = String, Path)), responses((status = 200, description = "It is removed", body = Removed)))]
pub(crate) async fn remove_schedule(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
) -> JsonResult<Removed> {
    remove(&app, JobKind::Schedule, id).await
}

/// Lists webhooks
#[utoipa::path(get, path = "/webhooks", responses((status = 200, description = "Each of them", body = Vec<Job>)))]
pub(crate) async fn webhooks(_: Owner, State(app): State<App>) -> JsonResult<Vec<Job>> {
    Ok(Json(app.runtime.jobs(JobKind::Webhook).await?))
}

/// Adds a webhook
#[utoipa::path(post, path = "/webhooks", request_body = JobBody, responses((status = 200, description = "The webhook with its secret, or its preview", body = Saved)))]
pub(crate) async fn add_webhook(
    _: Owner,
    State(app): State<App>,
    body: JsonBody,
) -> JsonResult<Saved> {
    save(&app, JobKind::Webhook, None, body).await
}

/// Changes a webhook
#[utoipa::path(put, path = "/webhooks/{name}", params(("name" = String, Path)), request_body = JobBody, responses((status = 200, description = "The webhook, or its preview", body = Saved)))]
pub(crate) async fn change_webhook(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
    body: JsonBody,
) -> JsonResult<Saved> {
    save(&app, JobKind::Webhook, Some(name), body).await
}

/// Pauses a webhook
#[utoipa::path(post, path = "/webhooks/{name}/pause", params(("name" = String, Path)), responses((status = 200, description = "The webhook", body = Job)))]
pub(crate) async fn pause_webhook(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<Job> {
    pause(&app, JobKind::Webhook, &name, true).await
}

/// Lets a paused webhook run again
#[utoipa::path(post, path = "/webhooks/{name}/resume", params(("name" = String, Path)), responses((status = 200, description = "The webhook", body = Job)))]
pub(crate) async fn resume_webhook(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<Job> {
    pause(&app, JobKind::Webhook, &name, false).await
}

/// Removes a webhook
#[utoipa::path(delete, path = "/webhooks/{name}", params(("name" = String, Path)), responses((status = 200, description = "It is removed", body = Removed)))]
pub(crate) async fn remove_webhook(
    _: Owner,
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
