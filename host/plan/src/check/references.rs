//! Reads the references in a node's values, and finds the schema of what each one gives.

use neo_protocol::text;
use neo_python_neo::plan::{self as python_neo, StateValue};
use serde_json::{Value, json};

use super::checker::Checker;
use crate::draft::Dialect;
use crate::reference::{self, Reference, ReferenceTarget};
use crate::template::Template;

const SEARCHES_PER_NODE: usize = 200;

impl Checker<'_> {
    pub fn template(&mut self, value: &Value) -> Template {
        if matches!(self.draft.dialect, Dialect::Pipe | Dialect::Literal) {
            return Template::Literal(value.clone());
        }
        self.check_braces(value);
        let template = Template::parse(value, &mut |inside, alone| self.meaning(inside, alone));
        let mut references = Vec::new();
        template.collect_references(&mut references);
        for reference in references {
            if let ReferenceTarget::Node(id) = &reference.source {
                self.uses.extend(self.index.get(id.as_str()));
            }
            if let Err(fault) = self.schema_of(reference) {
                self.fault(fault);
            }
        }
        template
    }

    fn meaning(&mut self, inside: &str, alone: bool) -> Option<Template> {
        let is_node = |id: &str| self.index.contains_key(id) || self.context.results.has_ended(id);
        // An id may itself have dots in it, so the longest that fits wins.
        let ends = std::iter::once(inside.len())
            .chain(inside.rmatch_indices(['.', '[']).map(|(at, _)| at));
        let named = ends
            .map(|end| inside.split_at(end))
            .find(|(id, _)| is_node(id));
        let (name, path) = named.unwrap_or_else(|| reference::split(inside));
        let text = format!("{{{{{inside}}}}}");
        let source = match name {
            "item" if self.item.is_some() => ReferenceTarget::Item,
            _ if is_node(name) => ReferenceTarget::Node(name.to_owned()),
            python_neo::STATE if self.draft.dialect == Dialect::Chain => {
                return self.state(path.strip_prefix('.')?, text);
            }
            _ if alone => {
                self.no_such_node(&format!("`{text}`"), name);
                // Stands for a value of any type, so that the one mistake is one fault.
                return Some(Template::Whole(Reference {
                    source: ReferenceTarget::Item,
                    path: Vec::new(),
                    text,
                }));
            }
            _ => {
                // Each search looks at every node, and a text may hold very many braces.
                let is_new =
                    self.searched.len() < SEARCHES_PER_NODE && self.searched.insert(text.clone());
                let meant = is_new.then(|| self.likely_meant(name, path))??;
                self.fault(format!(
                    "`{text}` names no node `{}`; did you mean `{meant}`? If it is meant as text, give that node another \
                     id, or set \"literal\": true",
                    text::shorten(name, 64)
                ));
                return None;
            }
        };
        let Some(path) = reference::parse_path(path) else {
            self.fault(format!(
                "`{text}` is not a reference; write it like {{{{{name}.items[0].url}}}}"
            ));
            return None;
        };
        Some(Template::Whole(Reference { source, path, text }))
    }

    /// A reference such as `{{read.content}` that lacks a closing brace.
    fn check_braces(&mut self, value: &Value) {
        let texts = neo_protocol::json::leaves(value).filter_map(Value::as_str);
        let is_unclosed = |rest: &&str| {
            let (inside, after) = rest.split_once('}').unwrap_or((rest, ""));
            let id = inside.trim_start().split_once('.').map(|(id, _)| id);
            !after.starts_with('}')
                && !inside.contains('"')
                && id.is_some_and(|id| self.index.contains_key(id))
        };
        if let Some(rest) = texts
            .flat_map(|text| text.split("{{").skip(1))
            .find(is_unclosed)
        {
            self.fault(format!(
                "`{{{{{}` is not closed; end it with two braces",
                text::shorten(rest, 40)
            ));
        }
    }

    fn state(&self, key: &str, text: String) -> Option<Template> {
        let previous = |at: &usize| {
            self.index
                .get(self.draft.nodes[*at].after.last()?.as_str())
                .copied()
        };
        let earlier = std::iter::successors(previous(&self.position), previous)
            .take(self.draft.nodes.len())
            .map(|at| &self.draft.nodes[at])
            .filter_map(|node| Some((node, &**self.manifest(node)?)));
        let giver = match python_neo::state_value(key, earlier)? {
            StateValue::Goal => return Some(Template::Literal(self.context.goal.into())),
            StateValue::OutputOf(giver) => giver,
        };
        let source = ReferenceTarget::Node(giver.id.clone());
        Some(Template::Whole(Reference {
            source,
            path: vec![key.to_owned()],
            text,
        }))
    }

    /// The schema of a node's output.
    fn output_schema(&self, position: usize) -> Value {
        let node = &self.draft.nodes[position];
        let closed = |fields: Value| json!({ "type": "object", "properties": fields, "additionalProperties": false });
        let one = match self
            .manifest(node)
            .and_then(|manifest| manifest.outputs.as_ref())
        {
            Some(outputs) => closed(json!(outputs)),
            None => json!({ "type": "object" }),
        };
        if node.for_each.is_some() {
            closed(json!({ "items": { "type": "array", "items": one } }))
        } else {
            one
        }
    }

    pub fn schema_of(&self, reference: &Reference) -> Result<Value, String> {
        let schema = match &reference.source {
            ReferenceTarget::Item => self.item.clone().unwrap_or_default(),
            ReferenceTarget::Node(id) => match self.index.get(id.as_str()) {
                Some(position) => self.output_schema(*position),
                None => {
                    let lacking =
                        |why: &str| format!("`{}` has no value: `{id}` {why}", reference.text);
                    let record = self
                        .context
                        .results
                        .finished(id)
                        .ok_or_else(|| lacking("failed"))?;
                    let found = record
                        .result
                        .iter()
                        .any(|out| out.is_null() || reference.follow(out).is_some());
                    return found
                        .then_some(Value::Null)
                        .ok_or_else(|| lacking("gave no such output"));
                }
            },
        };
        reference.follow_schema(&schema).cloned()
    }
}
