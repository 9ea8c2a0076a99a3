//! Runs one node: its condition, its references, its items and its retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, future, stream};
use neo_protocol::{Failure, FailureKind, Object, json, limits};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Attempt, Runner};
use crate::reference::{Reference, Source};
use crate::template::Template;
use crate::{Effects, Node, NodeResult, NodeResults, Plan};

pub(super) enum End {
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
    ledger: &NodeResults,
    cancel: &CancellationToken,
) -> End {
    let reason = match (lacking, &node.when) {
        (Some(lacking), _) => Some(format!("`{}` has no output", lacking.id)),
        (None, Some(when)) if !holds(when, ledger) => Some("its `when` is false".to_owned()),
        _ => None,
    };
    if let Some(reason) = reason {
        runner.skip(node, &reason).await;
        return End::Skipped;
    }

    let resolved = resolve(node, ledger);
    if resolved.as_ref().is_ok_and(|params| ledger.repeats(node, params, || plan.not_awaited_by(node))) {
        return End::Finished { replan: false };
    }
    let Ok(running) = runner.start(node, resolved.as_ref().ok(), cancel).await else { return End::Failed };
    let calls = Calls { node, runner, running: &running, ledger, cancel, effects: Mutex::default() };
    let (result, params) = match resolved {
        Ok(params) => (calls.all(&params).await, params),
        Err(failure) => (Err(failure), node.written_params.clone().into()),
    };
    let record = Arc::new(NodeResult { id: node.id.clone(), neuro: node.neuro.clone(), params, result });
    ledger.add_node(node, record.clone(), calls.effects.into_inner());
    runner.end(node, running, &record).await;
    match &record.result {
        Ok(_) => End::Finished { replan: record.outputs(node).iter().any(asks_to_replan) },
        Err(_) => End::Failed,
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
    is_true(&out["replan"]) || is_true(&out["needs_replan"])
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
fn holds(when: &Template, ledger: &NodeResults) -> bool {
    let lookup = |reference: &Reference| {
        Ok(lookup(reference, ledger, &Value::Null).is_ok_and(|value| is_true(&value)).into())
    };
    when.fill(&lookup, &mut { limits::PARAMS_BYTES }) == Ok(Value::Bool(true))
}

fn lookup(reference: &Reference, ledger: &NodeResults, item: &Value) -> Result<Value, Failure> {
    let found = match &reference.source {
        Source::Item => reference.follow(item).cloned(),
        Source::Node(id) => {
            ledger.finished(id).and_then(|record| reference.follow(record.result.as_ref().ok()?).cloned())
        }
    };
    found.ok_or_else(|| {
        Failure::invalid_input(format!("`{}` has no value in the output that it refers to", reference.text))
    })
}

/// The node's params, or with `for_each` a list of them.
pub(crate) fn resolve(node: &Node, ledger: &NodeResults) -> Result<Value, Failure> {
    let params = |item: &Value| {
        let mut budget = limits::PARAMS_BYTES;
        let mut params = Object::new();
        for (name, template) in &node.params {
            let mut value = template.fill(&|reference| lookup(reference, ledger, item), &mut budget)?;
            if let Some((_, field)) = node.manifest.input(name).filter(|_| is_computed(node, template)) {
                field.mend_computed(&mut value);
            }
            params.insert(name.clone(), value);
        }
        feed(node, ledger, &mut params);
        let params = Value::Object(params);
        if json::depth(&params) > limits::JSON_DEPTH {
            return Err(Failure::quota(format!("its params are nested deeper than {}", limits::JSON_DEPTH)));
        }
        hold(ledger, params)
    };
    let Some(list) = &node.for_each else { return params(&Value::Null) };
    match list.fill(&|reference| lookup(reference, ledger, &Value::Null), &mut { limits::PARAMS_BYTES })? {
        Value::Array(items) if items.len() <= limits::FOR_EACH_ITEMS => items.iter().map(params).collect(),
        Value::Array(items) => Err(Failure::quota(format!(
            "`for_each` got {} items, and the limit is {}",
            items.len(),
            limits::FOR_EACH_ITEMS
        ))),
        other => Err(Failure::invalid_input(format!(
            "`for_each` needs a list, but got {}",
            json::describe(&other)
        ))),
    }
}

/// Whether its value comes from a neuro, rather than from the plan's own text.
fn is_computed(node: &Node, template: &Template) -> bool {
    let mut references = Vec::new();
    template.collect_references(&mut references);
    let has_written_items = matches!(node.for_each, Some(Template::Literal(_)));
    references.iter().any(|reference| reference.source != Source::Item || !has_written_items)
}

/// Fills the inputs that are still open from the outputs of the node before it in a pipe.
fn feed(node: &Node, ledger: &NodeResults, params: &mut Object) {
    let Some(feeder) = node.fed_by.as_ref().and_then(|id| ledger.finished(id)) else { return };
    let Ok(out) = &feeder.result else { return };
    for (name, field) in &node.manifest.inputs {
        let mut names = std::iter::once(name).chain(field.aliases());
        if !names.clone().any(|name| params.contains_key(name))
            && let Some(value) = names.find_map(|name| out.get(name))
        {
            let mut value = value.clone();
            field.mend_computed(&mut value);
            params.insert(name.clone(), value);
        }
    }
}

/// Counts a value against what one turn may keep in memory.
fn hold(ledger: &NodeResults, value: Value) -> Result<Value, Failure> {
    if ledger.weigh(&value) > limits::TURN_DATA_BYTES {
        let limit = limits::size(limits::TURN_DATA_BYTES);
        return Err(Failure::quota(format!("the turn's params and outputs come to more than {limit}")));
    }
    Ok(value)
}

struct Calls<'a, R: Runner> {
    node: &'a Node,
    runner: &'a R,
    running: &'a R::Running,
    ledger: &'a NodeResults,
    cancel: &'a CancellationToken,
    /// Of all its calls.
    effects: Mutex<Effects>,
}

impl<R: Runner> Calls<'_, R> {
    async fn all(&self, params: &Value) -> Result<Value, Failure> {
        let Value::Array(items) = params else { return self.one(params).await.0 };
        // Items may write the same file, so writers take turns.
        let width = if self.node.manifest.capabilities.write.is_empty()
            && self.node.manifest.capabilities.commands.is_empty()
        {
            limits::FOR_EACH_WIDTH
        } else {
            1
        };
        let failed = &AtomicBool::new(false);
        let mut results: Vec<_> = stream::iter(0..items.len())
            .take_while(|_| future::ready(!failed.load(Ordering::Relaxed)))
            .map(|index| async move {
                let (result, effects) = self.one(&items[index]).await;
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
                (index, result, effects)
            })
            .buffer_unordered(width)
            .collect()
            .await;
        results.sort_by_key(|(index, ..)| *index);
        for (index, result, effects) in &mut results {
            if let Some(effects) = effects.take().filter(|_| result.is_ok() && failed.load(Ordering::Relaxed))
            {
                self.ledger.spend(self.node, &items[*index], result.clone(), effects);
            }
        }
        let outputs = results.into_iter().map(|(index, result, _)| {
            result.map_err(|failure| Failure {
                message: format!("item {index}: {}", failure.message),
                ..failure
            })
        });
        Ok(json!({ "items": outputs.collect::<Result<Value, _>>()? }))
    }

    /// It has no effects if an earlier result stood in for the call.
    async fn one(&self, params: &Value) -> (Result<Value, Failure>, Option<Effects>) {
        if let Some(earlier) = self.ledger.spent(self.node, params) {
            return (earlier, None);
        }
        let mut retry = 0;
        loop {
            let given = params.as_object().cloned().unwrap_or_default();
            let Attempt { result, effects } = self.runner.call(self.running, given, retry, self.cancel).await;
            self.effects.lock().add(&effects);
            match result {
                Ok(out) => return (hold(self.ledger, out.into()), Some(effects)),
                Err(failure) if effects.is_irreversible => {
                    let message = "this same call has failed once after an effect that still stands, so it was not made again";
                    self.ledger.spend(self.node, params, Err(Failure::failed(message)), effects);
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
    matches!(kind, FailureKind::InvalidInput | FailureKind::Denied | FailureKind::Cancelled)
}
