//! Finds the node that a mistyped reference was meant for.

use neo_protocol::text;
use serde_json::Value;

use super::checker::Checker;
use crate::draft::DraftNode;
use crate::reference;

impl Checker<'_> {
    /// Braces in a text may be a template's, such as `{{user.name}}`. This gives what they are more likely a slip for.
    pub fn likely_meant(&self, name: &str, path: &str) -> Option<String> {
        let steps = reference::parse_path(path)?;
        // As in `{{steps.read.content}}`.
        if let [id, output, ..] = steps.as_slice()
            && let Some(node) = self.index.get(id.as_str()).map(|at| &self.draft.nodes[*at])
            && self
                .manifest(node)
                .and_then(|manifest| manifest.outputs.as_ref())
                .is_some_and(|all| all.contains_key(output))
        {
            return Some(id.clone());
        }
        let output = steps.into_iter().next();
        let is_short = |id: &str| id.chars().count() <= 2;
        let is_a_slip_for = |id: &str| text::is_a_slip(name, id) && !is_short(id);
        if self.item.is_some() && is_a_slip_for("item") && name != "items" {
            return Some("item".into());
        }
        // Each node with whether it has that output, if its outputs are known.
        let written = self
            .draft
            .nodes
            .iter()
            .enumerate()
            .filter(|(at, _)| *at != self.position)
            .map(|(_, node)| {
                let has_it = output.as_ref().and_then(|output| match node.for_each {
                    Some(_) => Some(output == "items"),
                    None => Some(self.manifest(node)?.outputs.as_ref()?.contains_key(output)),
                });
                (
                    node.id.clone(),
                    node.neuro.clone().unwrap_or_default(),
                    has_it,
                )
            });
        let ended = self.context.results.records().into_iter().map(|record| {
            let has_it = output
                .as_ref()
                .map(|output| record.result.iter().any(|out| out.get(output).is_some()));
            (record.id.clone(), record.neuro.clone(), has_it)
        });
        let is_meant = |(id, neuro, has_it): &(String, String, Option<bool>)| match has_it {
            // A short name is an id from an example, or from an earlier try.
            Some(true) => {
                text::is_a_slip(name, id)
                    || name == neuro
                    || is_short(name)
                    || self.is_never_used(id)
            }
            Some(false) => {
                is_a_slip_for(id)
                    && output
                        .as_ref()
                        .is_some_and(|output| self.nearly_gives(id, output))
            }
            None => is_a_slip_for(id) && !name.contains(id.as_str()) && !id.contains(name),
        };
        let candidates: Vec<_> = written
            .chain(ended)
            .filter(is_meant)
            .map(|(id, ..)| id)
            .collect();
        text::nearest(name, candidates.iter().map(String::as_str))
            .map(str::to_owned)
            .or(candidates.first().cloned())
    }

    /// Whether it is a node of this plan that only gives a result, and nothing refers to that.
    fn is_never_used(&self, id: &str) -> bool {
        let mentions = |value: &Value| {
            let texts = neo_protocol::json::leaves(value).filter_map(Value::as_str);
            texts
                .flat_map(|text| text.split("{{").skip(1))
                .any(|inside| inside.trim_start().starts_with(id))
        };
        let uses_it = |node: &DraftNode| {
            node.params
                .values()
                .chain(&node.when)
                .chain(&node.for_each)
                .any(mentions)
        };
        let manifest = self
            .index
            .get(id)
            .and_then(|at| self.manifest(&self.draft.nodes[*at]));
        manifest.is_some_and(|manifest| !manifest.capabilities.change_things())
            && !self.draft.nodes.iter().any(uses_it)
    }

    fn nearly_gives(&self, id: &str, output: &str) -> bool {
        let manifest = self
            .index
            .get(id)
            .and_then(|at| self.manifest(&self.draft.nodes[*at]));
        let outputs = manifest.and_then(|manifest| manifest.outputs.as_ref());
        outputs.is_some_and(|outputs| outputs.keys().any(|known| text::is_a_slip(output, known)))
    }
}
