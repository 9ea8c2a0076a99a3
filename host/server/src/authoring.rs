//! Making, editing and testing a JavaScript or Python neuro. Each route needs the token.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use neo_builder::Language;
use neo_protocol::Failure;
use neo_runtime::{CaseResult, Edit, SourceFiles};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{JsonResult, conflict, missing};
use crate::extract::{JsonBody, Name};
use crate::guard::Owner;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ScriptLanguage {
    Js,
    Python,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewNeuro {
    name: String,
    language: ScriptLanguage,
}

/// Makes a neuro in the home's `skills/`, as `neo skill new` does
#[utoipa::path(post, path = "/skills", request_body = NewNeuro, responses((status = 200, description = "Its files", body = SourceFiles)))]
pub(crate) async fn create(
    _: Owner,
    State(app): State<App>,
    body: JsonBody,
) -> JsonResult<SourceFiles> {
    let NewNeuro { name, language } = body.read(r#"{"name": "greet", "language": "js"}"#)?;
    if app.runtime.describe(&name).await.is_ok() {
        let taken = format!("there is a neuro `{name}` already; choose another name");
        return Err(Failure::invalid_input(taken).into());
    }
    let language = match language {
        ScriptLanguage::Js => Language::Script,
        ScriptLanguage::Python => Language::Python,
    };
    neo_builder::create(&app.runtime.home().skills(), &name, language)?;
    Ok(Json(app.runtime.source(&name).await?))
}

/// A script's files
#[utoipa::path(get, path = "/skills/{name}/source", params(("name" = String, Path)), responses((status = 200, description = "Its files", body = SourceFiles)))]
pub(crate) async fn source(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<SourceFiles> {
    app.runtime.source(&name).await.map(Json).map_err(missing)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SaveRequest {
    files: BTreeMap<String, Edit>,
}

/// Saves some of them, unless one has changed since it was read
#[utoipa::path(put, path = "/skills/{name}/source", params(("name" = String, Path)), request_body = SaveRequest, responses((status = 200, description = "Its files as they are now", body = SourceFiles)))]
pub(crate) async fn save(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
    body: JsonBody,
) -> JsonResult<SourceFiles> {
    let SaveRequest { files } =
        body.read(r#"{"files": {"main.js": {"text": "…", "was": "…"}}}"#)?;
    let saved = app.runtime.save_source(&name, files).await;
    saved.map(Json).map_err(conflict)
}

/// Runs its test cases
#[utoipa::path(post, path = "/skills/{name}/test", params(("name" = String, Path)), responses((status = 200, description = "How each went", body = Vec<CaseResult>)))]
pub(crate) async fn test(
    _: Owner,
    State(app): State<App>,
    Name(name): Name,
) -> JsonResult<Vec<CaseResult>> {
    let folder = app.runtime.source(&name).await.map_err(missing)?.folder;
    let testing = app.run_cancellable(|runtime, cancel| async move {
        let suite = runtime.suite(folder.as_ref()).await?;
        let mut results = Vec::new();
        for case in suite.cases.iter().take_while(|_| !cancel.is_cancelled()) {
            results.push(runtime.run_case(&suite, case, cancel.clone()).await?);
        }
        Ok(results)
    });
    testing.await?.map(Json).map_err(conflict)
}
