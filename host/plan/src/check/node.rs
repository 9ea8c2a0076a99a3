//! Checks one node: its neuro, its options and its params.

use std::collections::{HashMap, HashSet};

use neo_policy::{Given, JsonType, Manifest};
use neo_protocol::{Failure, json, limits};
use serde_json::Value;

use super::Context;
use super::checker::Checker;
use crate::draft::Dialect;
use crate::reference::{Reference, ReferenceTarget};
use crate::template::Template;
use crate::{Draft, Node};

pub(super) struct Checked {
    /// `None` if its neuro cannot be used.
    pub node: Option<Node>,
    pub needs: Vec<usize>,
    pub faults: Vec<String>,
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
        written_when: written.when.clone(),
        written_for_each: written.for_each.clone(),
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

impl Checker<'_> {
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
            .check_ahead(given)
            .into_iter()
            .for_each(|fault| self.fault(fault));
    }

    /// A written `3.10` has been read as 3.1 by now, so in a text it would not be what was written.
    fn decimals_in_text(&mut self, list: &Template, params: &[(String, Template)]) {
        let items = list.written_items();
        let decimal = params
            .iter()
            .flat_map(|(_, template)| template.references_in_text())
            .filter(|reference| reference.source == ReferenceTarget::Item)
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
                .filter(|_| reference.source == ReferenceTarget::Item);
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
