//! Runs one node: its condition, its references, its items and its retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, future, stream};
use neo_protocol::{Failure, FailureKind, limits};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{CallAttempt, Runner};
use crate::params::{count_against_limit, lookup, resolve};
use crate::reference::Reference;
use crate::template::Template;
use crate::{Effects, Node, NodeResult, NodeResults, OnError, Plan};

pub(super) enum NodeEnd {
    Finished { replan: bool },
    Failed,
    Skipped,
}

/// `lacking` is a node that this one uses and that has no output.
pub(super) async fn run<R: Runner>(
    plan: &Plan,
    node: &Node,
    lacking: Option<&Node>,
    runner: &R,
    results: &NodeResults,
    cancel: &CancellationToken,
) -> NodeEnd {
    let reason = match (lacking, &node.when) {
        (Some(lacking), _) => Some(format!("`{}` has no output", lacking.id)),
        (None, Some(when)) if !condition_holds(when, results) => {
            Some("its `when` is false".to_owned())
        }
        _ => None,
    };
    if let Some(reason) = reason {
        runner.skip(node, &reason).await;
        return NodeEnd::Skipped;
    }

    let resolved = resolve(node, results);
    if resolved
        .as_ref()
        .is_ok_and(|params| results.repeats(node, params, || plan.not_awaited_by(node)))
    {
        runner.reuse(node).await;
        return NodeEnd::Finished { replan: false };
    }
    let Ok(running) = runner.start(node, resolved.as_ref().ok(), cancel).await else {
        return NodeEnd::Failed;
    };
    let calls = Calls {
        node,
        runner,
        running: &running,
        results,
        cancel,
        effects: Mutex::default(),
    };
    let ((result, partial), params) = match resolved {
        Ok(params) => (calls.all(&params).await, params),
        Err(failure) => ((Err(failure), None), node.written_params.clone().into()),
    };
    let record = Arc::new(NodeResult {
        id: node.id.clone(),
        neuro: node.neuro.clone(),
        params,
        result,
        partial,
    });
    results.add_node(node, record.clone(), calls.effects.into_inner());
    runner.end(node, running, &record).await;
    match &record.result {
        Ok(_) => NodeEnd::Finished {
            replan: record.outputs(node).iter().any(asks_to_replan),
        },
        Err(_) => NodeEnd::Failed,
    }
}

impl NodeResult {
    /// What the neuro returned: one output, or one for each item. None if it failed.
    pub fn outputs(&self, node: &Node) -> &[Value] {
        match &self.result {
            Ok(out) if node.is_for_each() => out["items"].as_array().map_or(&[], Vec::as_slice),
            Ok(out) => std::slice::from_ref(out),
            Err(_) => &[],
        }
    }
}

fn asks_to_replan(out: &Value) -> bool {
    is_true(&out["replan"]) || is_true(&out[neo_python_neo::plan::REPLAN])
}

fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && !text.eq_ignore_ascii_case("false"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// An optional output that is absent counts as false.
fn condition_holds(when: &Template, results: &NodeResults) -> bool {
    let lookup = |reference: &Reference| {
        Ok(lookup(reference, results, &Value::Null)
            .is_ok_and(|value| is_true(&value))
            .into())
    };
    when.fill(&lookup, &mut { limits::PARAMS_BYTES }) == Ok(Value::Bool(true))
}

struct Calls<'a, R: Runner> {
    node: &'a Node,
    runner: &'a R,
    running: &'a R::Running,
    results: &'a NodeResults,
    cancel: &'a CancellationToken,
    /// Of all its calls.
    effects: Mutex<Effects>,
}

impl<R: Runner> Calls<'_, R> {
    /// The result, and [`NodeResult::partial`].
    async fn all(&self, params: &Value) -> (Result<Value, Failure>, Option<Value>) {
        let Value::Array(items) = params else {
            return (self.one(params).await.0, None);
        };
        // Items may write the same file, so writers take turns.
        let width = if self.node.manifest.capabilities.write.is_empty()
            && self.node.manifest.capabilities.commands.is_empty()
        {
            limits::FOR_EACH_WIDTH
        } else {
            1
        };
        let stopped = &AtomicBool::new(false);
        let mut results: Vec<_> = stream::iter(0..items.len())
            .take_while(|_| future::ready(!stopped.load(Ordering::Relaxed)))
            .map(|index| async move {
                let (result, effects) = self.one(&items[index]).await;
                stopped.fetch_or(
                    result
                        .as_ref()
                        .is_err_and(|failure| self.stops_the_rest(failure)),
                    Ordering::Relaxed,
                );
                (index, result, effects)
            })
            .buffer_unordered(width)
            .collect()
            .await;
        results.sort_by_key(|(index, ..)| *index);
        let any_failed = results.iter().any(|(_, result, _)| result.is_err());
        let mut good = Vec::new();
        let mut bad = Vec::new();
        for (index, result, effects) in results {
            if let Some(effects) = effects.filter(|_| result.is_ok() && any_failed) {
                self.results
                    .spend(self.node, &items[index], result.clone(), effects);
            }
            match result {
                Ok(out) => good.push(out),
                Err(failure) => bad.push((index, failure)),
            }
        }
        let Some((index, first)) = bad.first() else {
            return (Ok(json!({ "items": good })), None);
        };
        let failed = bad.iter().map(|(item, failure)| json!({ "item": item, "error": failure.kind.as_str(), "message": failure.message }));
        let partial = (!good.is_empty())
            .then(|| json!({ "failed": failed.collect::<Value>(), "items": good }));
        let may_skip = !stopped.load(Ordering::Relaxed)
            && bad
                .iter()
                .all(|(_, failure)| failure.kind != FailureKind::Denied);
        match partial {
            Some(partial) if self.node.on_error == OnError::Skip && may_skip => (Ok(partial), None),
            partial => (
                Err(Failure {
                    message: format!("item {index}: {}", first.message),
                    ..first.clone()
                }),
                partial,
            ),
        }
    }

    /// Otherwise a bad item holds up no other.
    fn stops_the_rest(&self, failure: &Failure) -> bool {
        self.node.on_error == OnError::Abort
            || matches!(
                failure.kind,
                FailureKind::Cancelled | FailureKind::Interrupted | FailureKind::Quota
            )
    }

    /// It has no effects if an earlier result stood in for the call.
    async fn one(&self, params: &Value) -> (Result<Value, Failure>, Option<Effects>) {
        if let Some(earlier) = self.results.spent(self.node, params) {
            return (earlier, None);
        }
        let mut retry = 0;
        loop {
            let given = params.as_object().cloned().unwrap_or_default();
            let CallAttempt { result, effects } = self
                .runner
                .call(self.running, given, retry, self.cancel)
                .await;
            self.effects.lock().add(&effects);
            match result {
                Ok(out) => return (count_against_limit(self.results, out.into()), Some(effects)),
                Err(failure) if effects.is_irreversible => {
                    let message = "this same call has failed once after an effect that still stands, so it was not made again";
                    self.results
                        .spend(self.node, params, Err(Failure::failed(message)), effects);
                    return (Err(failure), None);
                }
                Err(failure) if retry == self.node.retries || is_final(failure.kind) => {
                    return (Err(failure), None);
                }
                Err(_) => retry += 1,
            }
        }
    }
}

/// A second try with the same params and grant would end the same way.
fn is_final(kind: FailureKind) -> bool {
    matches!(
        kind,
        FailureKind::InvalidInput | FailureKind::Denied | FailureKind::Cancelled
    )
}
