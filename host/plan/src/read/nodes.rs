//! Reads a plan's nodes, which every form of plan writes the same way.

use neo_protocol::{Object, json, limits, text};
use serde_json::Value;

use crate::draft::DraftNode;
use crate::{Draft, OnError};

const NODE_KEYS: [&str; 10] = [
    "neuro",
    "params",
    "after",
    "when",
    "for_each",
    "retries",
    "on_error",
    "next",
    "id",
    "description",
];

const MAX_ID_CHARS: usize = 128;

pub(super) const EXAMPLE: &str =
    r#"{"nodes": {"a": {"neuro": "NAME", "params": {"KEY": "VALUE"}}}}"#;

pub(crate) fn check_size(nodes: usize) -> Result<(), String> {
    match nodes {
        0 => Err(format!("the plan has no nodes; write it like {EXAMPLE}")),
        1..=limits::PLAN_NODES => Ok(()),
        _ => Err(format!(
            "the plan has {nodes} nodes, and the limit is {}; use `for_each`",
            limits::PLAN_NODES
        )),
    }
}

/// Models also write the nodes as a list, or as JSON inside a string.
pub(super) fn written_nodes(nodes: &Value) -> Result<Vec<(String, Value)>, String> {
    match nodes {
        Value::Object(nodes) => {
            check_size(nodes.len()).map(|()| nodes.clone().into_iter().collect())
        }
        Value::Array(nodes) => check_size(nodes.len()).map(|()| {
            let id = |index, node: &Value| {
                node["id"]
                    .as_str()
                    .map_or_else(|| format!("n{index}"), str::to_owned)
            };
            nodes
                .iter()
                .enumerate()
                .map(|(index, node)| (id(index, node), node.clone()))
                .collect()
        }),
        Value::String(text) if json::starts_a_collection(text) => written_nodes(
            &json::parse(text).map_err(|error| format!("`nodes` is not valid JSON: {error}"))?,
        ),
        other => Err(format!(
            "`nodes` must be an object, not {}; write it like {EXAMPLE}",
            json::describe(other)
        )),
    }
}

pub(super) fn unknown_keys<'a>(
    fields: &'a Object,
    known: &'a [&str],
) -> impl Iterator<Item = String> + 'a {
    let unknown = fields
        .keys()
        .filter(|key| !known.contains(&key.as_str()))
        .take(20);
    unknown.map(|key| {
        format!(
            "unknown key `{}`; {}",
            text::shorten(key, 64),
            text::suggest(key, known.iter().copied())
        )
    })
}

pub(crate) fn add_node(draft: &mut Draft, id: &str, written: &Value) {
    let mut node = DraftNode {
        id: text::shorten(id, MAX_ID_CHARS).into_owned(),
        ..DraftNode::default()
    };
    let mut faults = Vec::new();
    if id.is_empty() || node.id != id {
        faults.push(format!("an id must have 1 to {MAX_ID_CHARS} characters"));
    }
    match written {
        Value::Object(fields) => {
            faults.extend(unknown_keys(fields, &NODE_KEYS));
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            faults.extend(given.filter_map(|(key, value)| {
                let wanted = set(&mut node, key, value).err()?;
                Some(format!(
                    "`{key}` must be {wanted}, not {}",
                    json::describe(value)
                ))
            }));
            if written["neuro"].is_null() {
                faults.push("`neuro` is missing; it names the neuro to call".into());
            }
        }
        other => faults.push(format!(
            "a node must be an object with `neuro`, not {}",
            json::describe(other)
        )),
    }
    faults
        .into_iter()
        .for_each(|fault| draft.fault(&node.id, fault));
    draft.nodes.push(node);
}

/// The error is what the value should have been.
fn set(node: &mut DraftNode, key: &str, value: &Value) -> Result<(), String> {
    match key {
        "neuro" => node.neuro = Some(value.as_str().ok_or("a name")?.to_owned()),
        "params" => node.params = value.as_object().ok_or("an object")?.clone(),
        "after" => {
            let ids = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            let ids: Option<_> = ids
                .iter()
                .map(|id| {
                    id.as_str()
                        .map(str::to_owned)
                        .or_else(|| Some(id.as_u64()?.to_string()))
                })
                .collect();
            node.after = ids.ok_or("node ids, like [\"a\"]")?;
        }
        "when" => node.when = Some(value.clone()),
        "for_each" => node.for_each = Some(value.clone()),
        "retries" => {
            let retries = value.as_u64().or_else(|| value.as_str()?.parse().ok());
            let wanted = || format!("a whole number from 0 to {}", limits::NODE_RETRIES);
            node.retries = retries
                .filter(|retries| *retries <= limits::NODE_RETRIES)
                .ok_or_else(wanted)?;
        }
        "on_error" => {
            node.on_error = match value.as_str() {
                Some("replan") => OnError::Replan,
                Some("skip") => OnError::Skip,
                Some("abort") => OnError::Abort,
                _ => return Err("\"replan\", \"skip\" or \"abort\"".into()),
            }
        }
        _ => {}
    }
    Ok(())
}
