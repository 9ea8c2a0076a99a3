//! Strangers' neuros: reviewing, trying, installing and removing them. Each route needs the token.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use neo_protocol::{Failure, Object, task};
use neo_runtime::{
    ExpectedPackage, InstallSource, Manifest, Need, Pin, RequestedRight, Review, Trial,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{JsonResult, conflict, missing};
use crate::extract::{JsonBody, Name};
use crate::guard::Owner;
use crate::jobs::Removed;

/// It has one of `source`, `update` and `rollback`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReviewRequest {
    /// As for `neo skill install`. A relative path starts at the workspace.
    source: Option<String>,
    /// Which of the source's skills. By default, all.
    #[serde(default)]
    skills: Vec<String>,
    /// An installed neuro's name.
    update: Option<String>,
    /// Likewise.
    rollback: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Reviews {
    reviews: Vec<ShownReview>,
    /// Why others of the source cannot be installed.
    left_out: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct ShownReview {
    id: String,
    pin: Pin,
    /// The version that it would replace.
    earlier: Option<Pin>,
    /// Installing it would change nothing.
    is_installed: bool,
    neuros: Vec<Arc<Manifest>>,
    requests: Vec<RequestedRight>,
    /// What was withheld from the earlier version, and stays so.
    denied: Vec<String>,
    descriptions: Vec<String>,
    instructions: Option<String>,
    reworded: Vec<String>,
    asks_more: Vec<String>,
    asks_less: Vec<String>,
    scripts: Vec<String>,
    packages: Vec<String>,
    notes: Vec<String>,
    same_publisher: Vec<String>,
}

fn shown((id, review): (String, Arc<Review>)) -> ShownReview {
    ShownReview {
        id,
        pin: review.pin.clone(),
        earlier: review.earlier.clone(),
        is_installed: review.need == Need::Nothing && review.was_read,
        neuros: review.manifests().cloned().collect(),
        requests: Vec::from_iter(review.manifests().take(1).flat_map(|own| own.rights(None))),
        denied: review.denied.iter().cloned().map(String::from).collect(),
        descriptions: review.descriptions.clone(),
        instructions: review.instructions.clone(),
        reworded: review.reworded.clone(),
        asks_more: review.asks_more.clone(),
        asks_less: review.asks_less.clone(),
        scripts: Vec::from_iter(review.analysis.scripts.iter().map(ToString::to_string)),
        packages: review.analysis.packages_in_words(),
        notes: review.notes.clone(),
        same_publisher: review.same_publisher.clone(),
    }
}

/// Fetches and checks a neuro, and says what it asks for. None of it runs
#[utoipa::path(post, path = "/reviews", request_body = ReviewRequest, responses((status = 200, description = "One for each neuro", body = Reviews)))]
pub(crate) async fn review(
    _: Owner,
    State(app): State<App>,
    body: JsonBody,
) -> JsonResult<Reviews> {
    let wanted: ReviewRequest = body.read(r#"{"source": "oci://registry.example/weather:1"}"#)?;
    let _place = app.runs.admit("runs")?;
    let (runtime, progress) = (&app.runtime, |_, _| {});
    let alone = |review| (vec![review], Vec::new());
    let reviewed = match (wanted.source, wanted.update, wanted.rollback) {
        (Some(source), None, None) => {
            let source = InstallSource::parse(&source, runtime.workspace())?;
            let expected = ExpectedPackage::default();
            runtime
                .review(&source, &wanted.skills, &expected, &[], &progress)
                .await
        }
        (None, Some(name), None) if wanted.skills.is_empty() => {
            runtime.review_update(&name, &progress).await.map(alone)
        }
        (None, None, Some(name)) if wanted.skills.is_empty() => {
            runtime.review_rollback(&name).await.map(alone)
        }
        _ => Err(Failure::invalid_input(
            "give a `source` with any `skills`, or else `update` or `rollback`",
        )),
    };
    let (reviews, left_out) = reviewed.map_err(conflict)?;
    Ok(Json(Reviews {
        reviews: app.reviews.keep(reviews)?.into_iter().map(shown).collect(),
        left_out: left_out.iter().map(ToString::to_string).collect(),
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TrialRequest {
    neuro: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    params: Object,
    #[serde(default)]
    deny: Vec<String>,
}

/// Runs a reviewed neuro among decoys
#[utoipa::path(post, path = "/reviews/{id}/trial", params(("id" = String, Path)), request_body = TrialRequest, responses((status = 200, description = "What it tried", body = Trial)))]
pub(crate) async fn trial(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
    body: JsonBody,
) -> JsonResult<Trial> {
    let wanted: TrialRequest = body.read(r#"{"neuro": "weather", "params": {}}"#)?;
    let review = app.reviews.get(&id).map_err(missing)?;
    let neuro = app.runtime.load_reviewed(&review, &wanted.neuro).await?;
    let trying = app.run_cancellable(|runtime, cancel| async move {
        runtime
            .trial(&neuro, wanted.params, &wanted.deny, cancel)
            .await
    });
    Ok(Json(trying.await??))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct InstallRequest {
    #[serde(default)]
    deny: Vec<String>,
}

/// Installs what was reviewed, and grants it all but `deny`
#[utoipa::path(post, path = "/reviews/{id}/install", params(("id" = String, Path)), request_body = InstallRequest, responses((status = 200, description = "It is installed", body = Pin)))]
pub(crate) async fn install(
    _: Owner,
    State(app): State<App>,
    Name(id): Name,
    body: JsonBody,
) -> JsonResult<Pin> {
    let InstallRequest { deny } = body.read(r#"{"deny": ["model"]}"#)?;
    let review = app.reviews.get(&id).map_err(missing)?;
    let own = review.clone();
    let pin = review.pin.clone();
    let installing =
        app.run_cancellable(|runtime, _| async move { runtime.install_denying(&own, &deny).await });
    installing.await?.map_err(conflict)?;
    app.reviews.forget(&id);
    // If this fails, its first call tries again, and says why.
    task::spawn(async move { app.runtime.prepare_to_run(&review).await });
    Ok(Json(pin))
}

/// Removes an installed neuro, with its consent and its data
#[utoipa::path(delete, path = "/skills/{name}", params(("name" = String, Path)), responses((status = 200, description = "It is removed", body = Removed)))]
pub(crate) async fn remove(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<Removed> {
    app.runtime.remove(&name).await.map_err(missing)?;
    Ok(Json(Removed { removed: name }))
}
