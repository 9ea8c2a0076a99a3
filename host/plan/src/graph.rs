//! A plan that has passed the check: its nodes, and what each waits for.

use std::sync::Arc;

use neo_policy::{Field, Manifest};
use neo_protocol::Object;
use serde_json::Value;

use crate::OnError;
use crate::reference::ReferenceTarget;
use crate::template::Template;

#[derive(Debug)]
pub struct Plan {
    pub(crate) nodes: Vec<Node>,
    /// An order in which they could run one at a time.
    pub(crate) sequence: Vec<usize>,
}

#[derive(Debug)]
pub struct Node {
    pub id: String,
    pub neuro: String,
    pub on_error: OnError,
    /// Another node uses its output, so its `reply` is not for the user.
    pub referred_to: bool,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) written_params: Object,
    pub(crate) written_when: Option<Value>,
    pub(crate) written_for_each: Option<Value>,
    pub(crate) params: Vec<(String, Template)>,
    pub(crate) when: Option<Template>,
    pub(crate) for_each: Option<Template>,
    /// The node before it in a pipe.
    pub(crate) fed_by: Option<String>,
    pub(crate) retries: u64,
    /// Nodes whose outputs it uses. If one has none, this one is skipped.
    pub(crate) uses: Vec<usize>,
    /// Those, and the ones in `after`.
    pub(crate) needs: Vec<usize>,
    /// Those, and earlier nodes that touch the same files.
    pub(crate) waits_for: Vec<usize>,
}

impl Node {
    /// Whether another node of its plan runs before it.
    pub fn waits(&self) -> bool {
        !self.waits_for.is_empty()
    }

    pub fn is_for_each(&self) -> bool {
        self.for_each.is_some()
    }

    /// The nodes, of this plan or an earlier one, whose outputs it is given or depends on.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let mut references = Vec::new();
        let templates = self
            .params
            .iter()
            .map(|(_, template)| template)
            .chain(&self.when)
            .chain(&self.for_each);
        templates.for_each(|template| template.collect_references(&mut references));
        let named = references
            .into_iter()
            .filter_map(|reference| match &reference.source {
                ReferenceTarget::Node(id) => Some(id.as_str()),
                ReferenceTarget::Item => None,
            });
        named.chain(self.fed_by.as_deref())
    }

    /// Its literal params, and of a URL with references in it, as much as fixes its host. Also whether
    /// those fix every host and command that it is given.
    pub fn predicted_params(&self) -> (Value, bool) {
        let has_format = |name: &str, format| {
            self.manifest
                .input(name)
                .is_some_and(|(_, field)| field.has_format(format))
        };
        let predicted = |(name, template): &(String, Template)| {
            let value = match template {
                Template::Literal(value) => value,
                Template::Text(parts) if has_format(name, "uri") => match parts.first()? {
                    Template::Literal(start)
                        if start
                            .as_str()?
                            .split_once("://")?
                            .1
                            .contains(['/', '?', '#']) =>
                    {
                        start
                    }
                    _ => return None,
                },
                _ => return None,
            };
            Some((name.clone(), value.clone()))
        };
        let known: Object = self.params.iter().filter_map(predicted).collect();
        let is_open = |name: &String| {
            let is_given =
                self.fed_by.is_some() || self.params.iter().any(|(given, _)| given == name);
            is_given
                && !known.contains_key(name)
                && ["uri", "command", "shell"]
                    .into_iter()
                    .any(|format| has_format(name, format))
        };
        let is_aimed = !self
            .manifest
            .inputs
            .keys()
            .chain(self.params.iter().map(|(name, _)| name))
            .any(is_open);
        (known.into(), is_aimed)
    }

    pub fn written_params(&self) -> &Object {
        &self.written_params
    }

    /// The params that are known before anything runs, and whether that is all of them. `None` if one
    /// that narrows its grant is not among them.
    pub fn known_params(&self) -> Option<(Value, bool)> {
        let is_fixed = self.for_each.is_none() && self.fed_by.is_none();
        let mut known = Object::new();
        for (name, template) in &self.params {
            if let Template::Literal(value) = template {
                known.insert(name.clone(), value.clone());
            }
        }
        let is_open = |(name, field): (&String, &Field)| {
            let mut names = std::iter::once(name).chain(field.aliases());
            let is_written = self
                .params
                .iter()
                .any(|(given, _)| names.clone().any(|name| name == given));
            field.narrows_the_grant()
                && !names.any(|name| known.contains_key(name))
                && (is_written || self.fed_by.is_some())
        };
        let is_complete = is_fixed && known.len() == self.params.len();
        (!self.manifest.inputs.iter().any(is_open)).then(|| (known.into(), is_complete))
    }
}

impl Plan {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Each after all that it waits for.
    pub fn in_order(&self) -> impl Iterator<Item = &Node> {
        self.sequence.iter().map(|position| &self.nodes[*position])
    }

    /// The nodes that this one does not wait for, either directly or through others.
    pub fn not_awaited_by(&self, node: &Node) -> Vec<&Node> {
        let mut is_awaited = vec![false; self.nodes.len()];
        let mut rest = Vec::new();
        for &position in self.sequence.iter().rev() {
            let other = &self.nodes[position];
            if is_awaited[position] || other.id == node.id {
                other
                    .waits_for
                    .iter()
                    .for_each(|awaited| is_awaited[*awaited] = true);
            } else {
                rest.push(other);
            }
        }
        rest
    }
}
