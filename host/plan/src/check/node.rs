//! Checks one node: its neuro, its references and its params.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use neo_policy::{Given, JsonType, Manifest};
use neo_protocol::{Failure, json, limits, text};
use serde_json::{Value, json};

use super::Context;
use crate::draft::{Dialect, DraftNode};
use crate::reference::{self, Reference, Source};
use crate::template::Template;
use crate::{Draft, Node};

/// Enough to act on. Each may cost a search for the nearest name.
const FAULTS_PER_NODE: usize = 50;
const SEARCHES_PER_NODE: usize = 200;

pub(super) struct Checked {
    /// `None` if its neuro cannot be used.
    pub node: Option<Node>,
    pub needs: Vec<usize>,
    pub faults: Vec<String>,
}

struct Checker<'a> {
    draft: &'a Draft,
    position: usize,
    index: &'a HashMap<&'a str, usize>,
    context: &'a Context<'a>,
    /// The schema of `{{item}}`, inside a `for_each`.
    item: Option<Value>,
    uses: Vec<usize>,
    /// The texts in braces that have been searched for a slip.
    searched: HashSet<String>,
    faults: Vec<String>,
}

pub(super) fn check(
    draft: &Draft,
    position: usize,
    index: &HashMap<&str, usize>,
    context: &Context<'_>,
) -> Checked {
    let written = &draft.nodes[position];
    let mut checker = Checker {
        draft,
        position,
        index,
        context,
        item: None,
        uses: Vec::new(),
        searched: HashSet::new(),
        faults: Vec::new(),
    };
    let manifest = checker.manifest(written).cloned();
    if let Some(Err(why)) = written
        .neuro
        .as_ref()
        .and_then(|neuro| context.manifests.get(neuro))
    {
        checker.faults.push(why.clone());
    }

    let when = written.when.as_ref().map(|when| checker.condition(when));
    let for_each = written.for_each.as_ref().map(|list| checker.list(list));
    let params: Vec<_> = written
        .params
        .iter()
        .map(|(name, value)| (name.clone(), checker.template(value)))
        .collect();
    let fed_by = position
        .checked_sub(1)
        .filter(|_| draft.dialect == Dialect::Pipe);
    checker.uses.extend(fed_by);
    if let Some(list) = &for_each {
        checker.decimals_in_text(list, &params);
    }
    if let Some(manifest) = &manifest {
        match &for_each {
            Some(Template::Literal(Value::Array(items)))
                if (1..=limits::FOR_EACH_ITEMS).contains(&items.len()) =>
            {
                // Each item costs a copy of the params. Any past this much are checked as they run.
                let checked = limits::PARAMS_BYTES / json::weight(&written.params.clone().into());
                items
                    .iter()
                    .take(checked.max(1))
                    .for_each(|item| checker.params_for_item(manifest, &params, item));
            }
            _ => checker.params(manifest, &params, fed_by),
        }
    }

    let mut needs = checker.uses.clone();
    for id in &written.after {
        match index.get(id.as_str()) {
            Some(needed) => needs.push(*needed),
            None if context.results.has_ended(id) => {}
            None => checker.no_such_node("`after`", id),
        }
    }
    needs.sort_unstable();
    needs.dedup();

    let node = manifest.map(|manifest| Node {
        id: written.id.clone(),
        neuro: manifest.name.clone(),
        on_error: written.on_error,
        referred_to: false,
        manifest,
        written_params: written.params.clone(),
        options: written.options(),
        params,
        when,
        for_each,
        fed_by: fed_by.map(|feeder| draft.nodes[feeder].id.clone()),
        retries: written.retries,
        uses: checker.uses,
        needs: needs.clone(),
        waits_for: needs.clone(),
    });
    Checked {
        node,
        needs,
        faults: checker.faults,
    }
}

impl<'a> Checker<'a> {
    fn manifest(&self, node: &DraftNode) -> Option<&'a Arc<Manifest>> {
        self.context
            .manifests
            .get(node.neuro.as_ref()?)?
            .as_ref()
            .ok()
    }

    fn fault(&mut self, fault: String) {
        if self.faults.len() < FAULTS_PER_NODE && !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    fn no_such_node(&mut self, place: &str, id: &str) {
        if self.faults.len() < FAULTS_PER_NODE {
            let others = self
                .draft
                .nodes
                .iter()
                .enumerate()
                .filter(|(at, _)| *at != self.position);
            let advice = match id {
                "item" => "`item` exists only in a node with `for_each`".to_owned(),
                _ => text::suggest(id, others.map(|(_, node)| node.id.as_str())),
            };
            self.fault(format!(
                "{place} names no node `{}`; {advice}",
                text::shorten(id, 64)
            ));
        }
    }

    fn template(&mut self, value: &Value) -> Template {
        if matches!(self.draft.dialect, Dialect::Pipe | Dialect::Literal) {
            return Template::Literal(value.clone());
        }
        self.check_braces(value);
        let template = Template::parse(value, &mut |inside, alone| self.meaning(inside, alone));
        let mut references = Vec::new();
        template.collect_references(&mut references);
        for reference in references {
            if let Source::Node(id) = &reference.source {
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
            "item" if self.item.is_some() => Source::Item,
            _ if is_node(name) => Source::Node(name.to_owned()),
            "state" if self.draft.dialect == Dialect::Chain => {
                return self.state(path.strip_prefix('.')?, text);
            }
            _ if alone => {
                self.no_such_node(&format!("`{text}`"), name);
                // Stands for a value of any type, so that the one mistake is one fault.
                return Some(Template::Whole(Reference {
                    source: Source::Item,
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

    /// Braces in a text may be a template's, such as `{{user.name}}`. This gives what they are more likely a slip for.
    fn likely_meant(&self, name: &str, path: &str) -> Option<String> {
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

    /// The original merged every output into one `state`, so a key means the latest node that gives it.
    fn state(&self, key: &str, text: String) -> Option<Template> {
        let previous = |at: &usize| {
            self.index
                .get(self.draft.nodes[*at].after.last()?.as_str())
                .copied()
        };
        let earlier = || {
            std::iter::successors(previous(&self.position), previous).take(self.draft.nodes.len())
        };
        let outputs = |at: &usize| {
            self.manifest(&self.draft.nodes[*at])
                .map(|manifest| manifest.outputs.as_ref())
        };
        let giver = match earlier().find(|at| {
            outputs(at)
                .flatten()
                .is_some_and(|outputs| outputs.contains_key(key))
        }) {
            None if key == "goal" => return Some(Template::Literal(self.context.goal.into())),
            None => earlier().find(|at| matches!(outputs(at), Some(None)))?,
            Some(giver) => giver,
        };
        let source = Source::Node(self.draft.nodes[giver].id.clone());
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

    fn schema_of(&self, reference: &Reference) -> Result<Value, String> {
        let schema = match &reference.source {
            Source::Item => self.item.clone().unwrap_or_default(),
            Source::Node(id) => match self.index.get(id.as_str()) {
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

    fn condition(&mut self, written: &Value) -> Template {
        let condition = self.template(written);
        if !matches!(
            condition,
            Template::Whole(_) | Template::Literal(Value::Bool(_))
        ) {
            self.fault(format!(
                "`when` must be one reference, like \"{{{{a.ok}}}}\", not {}",
                json::describe(written)
            ));
        }
        condition
    }

    fn list(&mut self, written: &Value) -> Template {
        let list = self.template(written);
        let schema = match &list {
            Template::Whole(reference) => self.schema_of(reference).unwrap_or_default(),
            _ => Value::Null,
        };
        let types = JsonType::of_schema(&schema);
        match (&list, written.as_array()) {
            (Template::Whole(_), _) if types.is_empty() || types.contains(&JsonType::Array) => {}
            (Template::Whole(_), _) => self.fault(format!(
                "`for_each` needs a list, but it would get {}",
                JsonType::list(&types)
            )),
            (_, Some(items)) if items.len() <= limits::FOR_EACH_ITEMS => {}
            (_, Some(_)) => self.fault(format!(
                "`for_each` has more than {} items",
                limits::FOR_EACH_ITEMS
            )),
            (_, None) => self.fault(format!(
                "`for_each` must be a list or a reference to one, not {}",
                json::describe(written)
            )),
        }
        self.item = Some(schema["items"].clone());
        list
    }

    fn params(
        &mut self,
        manifest: &Manifest,
        params: &[(String, Template)],
        fed_by: Option<usize>,
    ) {
        let mut given: Vec<(&str, Given<'_>)> = Vec::new();
        for (name, template) in params {
            let later = match template {
                Template::Literal(value) => {
                    given.push((name, Given::Value(value)));
                    continue;
                }
                Template::Whole(reference) => {
                    JsonType::of_schema(&self.schema_of(reference).unwrap_or_default())
                }
                Template::Text(_) => vec![JsonType::String],
                Template::List(_) => vec![JsonType::Array],
                Template::Object(_) => vec![JsonType::Object],
            };
            given.push((name, Given::Later(later)));
        }
        if let Some(feeder) = fed_by {
            let fed = self.fed(manifest, params, feeder);
            given.extend(
                fed.into_iter()
                    .map(|(name, types)| (name, Given::Later(types))),
            );
        }
        manifest
            .foresee(given)
            .into_iter()
            .for_each(|fault| self.fault(fault));
    }

    /// A written `3.10` has been read as 3.1 by now, so in a text it would not be what was written.
    fn decimals_in_text(&mut self, list: &Template, params: &[(String, Template)]) {
        let items = list.written_items();
        let decimal = params
            .iter()
            .flat_map(|(_, template)| template.references_in_text())
            .filter(|reference| reference.source == Source::Item)
            .flat_map(|reference| items.iter().filter_map(|item| reference.follow(item)))
            .find(|value| value.is_f64());
        if let Some(decimal) = decimal {
            self.fault(format!(
                "the number {decimal} in `for_each` goes into a text, where it could lose digits; put it in quotes"
            ));
        }
    }

    /// With the list written out, whatever uses only `{{item}}` is known already.
    fn params_for_item(
        &mut self,
        manifest: &Manifest,
        params: &[(String, Template)],
        item: &Value,
    ) {
        let lookup = |reference: &Reference| {
            let value = reference
                .follow(item)
                .filter(|_| reference.source == Source::Item);
            value
                .cloned()
                .ok_or_else(|| Failure::failed("it is not known yet"))
        };
        let known = |(name, template): &(String, Template)| {
            let filled = template.fill(&lookup, &mut { limits::PARAMS_BYTES });
            (
                name.clone(),
                filled.map_or_else(|_| template.clone(), Template::Literal),
            )
        };
        self.params(
            manifest,
            &params.iter().map(known).collect::<Vec<_>>(),
            None,
        );
    }

    /// The inputs that a pipe will fill, with their types.
    fn fed<'m>(
        &mut self,
        manifest: &'m Manifest,
        params: &[(String, Template)],
        feeder: usize,
    ) -> Vec<(&'m str, Vec<JsonType>)> {
        let is_given = |input: &String| {
            params
                .iter()
                .any(|(name, _)| manifest.input(name).is_some_and(|(own, _)| own == input))
        };
        let open = manifest.inputs.iter().filter(|(name, _)| !is_given(name));
        let Some((from, outputs)) = self
            .manifest(&self.draft.nodes[feeder])
            .and_then(|from| Some((from, from.outputs.as_ref()?)))
        else {
            return open.map(|(name, _)| (name.as_str(), Vec::new())).collect();
        };
        let fed: Vec<_> = open
            .filter_map(|(name, field)| {
                let output = std::iter::once(name)
                    .chain(field.aliases())
                    .find_map(|name| outputs.get(name))?;
                Some((name.as_str(), output.types().to_vec()))
            })
            .collect();
        // A neuro that reads the conversation gets the turn's outputs that way.
        if fed.is_empty() && !manifest.capabilities.conversation {
            let gives: Vec<_> = outputs.keys().map(|name| format!("`{name}`")).collect();
            self.fault(format!(
                "the pipe feeds it nothing: `{}` gives {}, and no open input has such a name",
                from.name,
                gives.join(", ")
            ));
        }
        fed
    }
}
