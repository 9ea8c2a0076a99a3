//! Fills in a node's params from the outputs of earlier nodes.

use neo_protocol::{Failure, Object, json, limits};
use serde_json::Value;

use crate::reference::{Reference, ReferenceTarget};
use crate::template::Template;
use crate::{Node, NodeResults};

impl Node {
    /// Its params, or the list of them, if no other node has a part in them.
    pub fn resolved_params(&self) -> Option<Value> {
        resolve(self, &NodeResults::default())
            .ok()
            .filter(|_| self.fed_by.is_none())
    }

    /// The same, if only the nodes and inputs that have ended have a part in them.
    pub fn params_after(&self, results: &NodeResults) -> Option<Value> {
        let is_known = |id: &str| {
            let record = results.finished(id);
            record.is_some_and(|record| !matches!(record.result, Ok(Value::Null)))
        };
        (self.fed_by.is_none() && self.sources().all(is_known))
            .then(|| resolve(self, results).ok())?
    }
}

/// The node's params, or with `for_each` a list of them.
pub(crate) fn resolve(node: &Node, results: &NodeResults) -> Result<Value, Failure> {
    let params = |item: &Value| {
        let mut budget = limits::PARAMS_BYTES;
        let mut params = Object::new();
        for (name, template) in &node.params {
            let mut value =
                template.fill(&|reference| lookup(reference, results, item), &mut budget)?;
            if let Some((_, field)) = node
                .manifest
                .input(name)
                .filter(|_| is_computed(node, template))
            {
                field.coerce_computed(&mut value);
            }
            params.insert(name.clone(), value);
        }
        feed(node, results, &mut params);
        let params = Value::Object(params);
        if json::depth(&params) > limits::JSON_DEPTH {
            return Err(Failure::quota(format!(
                "its params are nested deeper than {}",
                limits::JSON_DEPTH
            )));
        }
        count_against_limit(results, params)
    };
    let Some(list) = &node.for_each else {
        return params(&Value::Null);
    };
    match list.fill(
        &|reference| lookup(reference, results, &Value::Null),
        &mut { limits::PARAMS_BYTES },
    )? {
        Value::Array(items) if items.len() <= limits::FOR_EACH_ITEMS => {
            items.iter().map(params).collect()
        }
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

pub(crate) fn lookup(
    reference: &Reference,
    results: &NodeResults,
    item: &Value,
) -> Result<Value, Failure> {
    let found = match &reference.source {
        ReferenceTarget::Item => reference.follow(item).cloned(),
        ReferenceTarget::Node(id) => results
            .finished(id)
            .and_then(|record| reference.follow(record.result.as_ref().ok()?).cloned()),
    };
    found.ok_or_else(|| {
        Failure::invalid_input(format!(
            "`{}` has no value in the output that it refers to",
            reference.text
        ))
    })
}

/// Whether its value comes from a neuro, rather than from the plan's own text.
fn is_computed(node: &Node, template: &Template) -> bool {
    let mut references = Vec::new();
    template.collect_references(&mut references);
    let has_written_items = matches!(node.for_each, Some(Template::Literal(_)));
    references
        .iter()
        .any(|reference| reference.source != ReferenceTarget::Item || !has_written_items)
}

/// Fills the inputs that are still open from the outputs of the node before it in a pipe.
fn feed(node: &Node, results: &NodeResults, params: &mut Object) {
    let Some(feeder) = node.fed_by.as_ref().and_then(|id| results.finished(id)) else {
        return;
    };
    let Ok(out) = &feeder.result else { return };
    for (name, field) in &node.manifest.inputs {
        let mut names = std::iter::once(name).chain(field.aliases());
        if !names.clone().any(|name| params.contains_key(name))
            && let Some(value) = names.find_map(|name| out.get(name))
        {
            let mut value = value.clone();
            field.coerce_computed(&mut value);
            params.insert(name.clone(), value);
        }
    }
}

/// Counts a value against what one turn may keep in memory.
pub(crate) fn count_against_limit(results: &NodeResults, value: Value) -> Result<Value, Failure> {
    if results.weigh(&value) > limits::TURN_DATA_BYTES {
        let limit = limits::size(limits::TURN_DATA_BYTES);
        return Err(Failure::quota(format!(
            "the turn's params and outputs come to more than {limit}"
        )));
    }
    Ok(value)
}
