//! Tells a bundled neuro's caller which files it may have meant. The neuro cannot look, since its grant is for one path.

use std::sync::Arc;

use neo_policy::{FileRights, Grant};
use neo_protocol::Failure;
use neo_protocol::task::blocking;

use crate::exec::context::RunContext;

/// How WASI's C library words it.
const NOT_FOUND: &str = "No such file or directory";

pub(super) async fn added_to(failure: Failure, run: &RunContext, grant: &Arc<Grant>) -> Failure {
    let is_mocked = run.shared.executor.environment.clone().mock_io().is_some();
    if is_mocked || !grant.is_bundled() || !failure.message.contains(NOT_FOUND) {
        return failure;
    }
    let host = run.host.clone();
    let grant = grant.clone();
    let message = failure.message.clone();
    let search = move || {
        let rights = FileRights::for_any_params(grant.clone());
        let project = format!("{}/", rights.project());
        let as_given = |path: &str| format!("`{}`", path.strip_prefix(&project).unwrap_or(path));
        let shows = |path: &str, is_a_folder| {
            let whole = host.workspace.path.join(path);
            rights.shows(path, is_a_folder)
                && !host
                    .protected
                    .iter()
                    .any(|protected| whole.starts_with(protected))
        };
        let missing = grant
            .named_paths()
            .find(|path| message.contains(&as_given(path)));
        let near =
            missing.map(|path| neo_workspace::near_misses(&host.workspace.path, path, shows));
        Ok(near
            .iter()
            .flatten()
            .map(|path| as_given(path))
            .collect::<Vec<_>>())
    };
    match blocking(search).await {
        Ok(near) if !near.is_empty() => {
            failure.adding(&format!("did you mean {}?", near.join(" or ")))
        }
        _ => failure,
    }
}
