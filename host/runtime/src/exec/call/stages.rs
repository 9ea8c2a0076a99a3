//! One call, as its stages.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use neo_protocol::{Failure, Object};
use serde_json::Value;

use super::checkpoint::{Checkpoint, was_made};
use super::commit::commit;
use super::delegate::delegate;
use super::invoke::invoke;
use super::prepare::prepare;
use super::request::{Authorization, CallRequest};
use super::restore::restore;
use super::validate::validate;
use crate::approvals::Permit;
use crate::exec::authorize::{self, required_approvals};
use crate::exec::result::CallResult;

/// Authorizes a call, and gives its earlier outcome or else makes it. Live, recorded, mocked and replayed
/// calls all come through here.
pub(crate) async fn call(
    request: CallRequest<'_>,
    params: Object,
    authorization: Authorization<'_>,
) -> CallResult {
    let (permit, params) = match authorize(&request, params, authorization).await {
        Ok(authorized) => authorized,
        Err(refusal) => return refusal.into(),
    };
    let checkpoint = Checkpoint::next(&request, &params);
    let result = match restore(&request, checkpoint.as_ref(), &params, &permit).await {
        Some(earlier) => earlier,
        None => {
            let prepared = prepare(&request, params, &permit, checkpoint.as_ref());
            let invoked = invoke(&request, prepared).await;
            let delegated = delegate(&request, &invoked, checkpoint.as_ref()).await;
            let validated = validate(&request, invoked, delegated).await;
            commit(&request, validated, checkpoint.as_ref()).await
        }
    };
    if let Some(checkpoint) = checkpoint {
        checkpoint.end(&result);
    }
    if let Some(sub_run) = &request.run.sub_run {
        sub_run.has_effects.fetch_or(
            result.is_irreversible || result.has_changed,
            Ordering::Relaxed,
        );
    }
    result
}

async fn authorize<'a>(
    CallRequest {
        run,
        neuro,
        site,
        cancel,
    }: &CallRequest<'_>,
    params: Object,
    authorization: Authorization<'a>,
) -> Result<(Cow<'a, Permit>, Object), Failure> {
    let labels = match authorization {
        Authorization::Given(permit) => return Ok((Cow::Borrowed(permit), params)),
        Authorization::Needed(_) if was_made(run, site, &neuro.manifest.name, &params) => {
            return Ok((Cow::Owned(Permit::of_what_ended(None)), params));
        }
        Authorization::Needed(labels) => labels,
    };
    let mut params = Value::Object(params);
    let required = required_approvals(run, &run.taint.lock(), &site.id, neuro, &params, labels)?;
    let params = params
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    if !required.is_met() {
        // Nobody should be asked about a call that cannot be made.
        neuro.manifest.bind(params.clone())?;
    }
    Ok((
        Cow::Owned(authorize::authorize(run, neuro, required, cancel).await?),
        params,
    ))
}
