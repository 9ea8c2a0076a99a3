//! Runs the work that a call hands on: a workflow's plan, or sub-agents.

use super::checkpoint::Checkpoint;
use super::invoke::Invoked;
use super::request::CallRequest;
use crate::exec::context::SubRunCaller;
use crate::exec::result::SubRunResult;

/// A workflow's output is that of its plan, and a neuro that asked for sub-agents gives their reports.
/// They start only now, since instances that wait for instances could fill the pool and never end.
pub(super) async fn delegate(
    CallRequest {
        run,
        neuro,
        site,
        cancel,
    }: &CallRequest<'_>,
    invoked: &Invoked,
    checkpoint: Option<&Checkpoint>,
) -> Option<SubRunResult> {
    invoked.outcome.result.as_ref().ok()?;
    let services = &invoked.instance.as_ref()?.services;
    let workflow_inputs = invoked
        .inputs
        .params
        .as_deref()
        .filter(|_| neuro.plan.is_some());
    let delegation = services.delegation.lock().take();
    if workflow_inputs.is_none() && delegation.is_none() {
        return None;
    }
    // It has changed nothing itself, and the calls that it starts must not wait for it.
    services.transaction.release();
    let key = checkpoint.map_or("", |checkpoint| &checkpoint.intent.key);
    let caller = SubRunCaller {
        run,
        neuro,
        node: &site.id,
        key,
        cancel,
    };
    let extensions = run.shared.executor.extensions;
    Some(match workflow_inputs {
        Some(inputs) => {
            extensions
                .run_workflow(
                    caller,
                    inputs,
                    services.taint.output(neuro, &Default::default()),
                )
                .await
        }
        None => {
            extensions
                .run_sub_agents(caller, delegation?, services.taint.all())
                .await
        }
    })
}
