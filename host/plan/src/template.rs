//! A value with references in it. It is parsed once, so what a reference brings in stays data.

use neo_protocol::{Failure, json, limits};
use serde_json::Value;

use crate::reference::Reference;

/// Longer text between braces is not taken for a reference, which keeps parsing linear.
const MAX_REFERENCE_BYTES: usize = 1024;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Template {
    Literal(Value),
    /// Alone in its string, so it keeps its JSON type.
    Whole(Reference),
    /// Parts that are joined as text.
    Text(Vec<Template>),
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

/// Says what the text between a pair of braces stands for, given whether it fills its string.
/// `None` leaves it as text.
pub(crate) type Meaning<'a> = dyn FnMut(&str, bool) -> Option<Template> + 'a;

/// Finds the value of a reference.
pub(crate) type Lookup<'a> = dyn Fn(&Reference) -> Result<Value, Failure> + 'a;

impl Template {
    pub fn parse(value: &Value, meaning: &mut Meaning<'_>) -> Self {
        let template = match value {
            Value::String(text) => parse_text(text, meaning),
            Value::Array(items) => Self::List(
                items
                    .iter()
                    .map(|item| Self::parse(item, meaning))
                    .collect(),
            ),
            Value::Object(fields) => Self::Object(
                fields
                    .iter()
                    .map(|(name, field)| (name.clone(), Self::parse(field, meaning)))
                    .collect(),
            ),
            _ => Self::Literal(value.clone()),
        };
        if template
            .parts()
            .all(|part| matches!(part, Self::Literal(_)))
            && !matches!(template, Self::Whole(_))
        {
            // With nothing left to look up, the check can see the value itself.
            return template
                .fill(&|_| Ok(Value::Null), &mut 0)
                .map_or(template, Self::Literal);
        }
        template
    }

    fn parts(&self) -> impl Iterator<Item = &Self> {
        let (listed, named): (&[Self], &[(String, Self)]) = match self {
            Self::Text(parts) | Self::List(parts) => (parts, &[]),
            Self::Object(fields) => (&[], fields),
            Self::Literal(_) | Self::Whole(_) => (&[], &[]),
        };
        listed.iter().chain(named.iter().map(|(_, part)| part))
    }

    pub fn collect_references<'a>(&'a self, found: &mut Vec<&'a Reference>) {
        if let Self::Whole(reference) = self {
            found.push(reference);
        }
        self.parts().for_each(|part| part.collect_references(found));
    }

    /// The references whose values become a part of a text.
    pub fn references_in_text(&self) -> Vec<&Reference> {
        let mut found = Vec::new();
        match self {
            Self::Text(_) => self.collect_references(&mut found),
            _ => found.extend(self.parts().flat_map(Self::references_in_text)),
        }
        found
    }

    /// Of a list, the items that are written out in full.
    pub fn written_items(&self) -> Vec<&Value> {
        match self {
            Self::Literal(Value::Array(items)) => items.iter().collect(),
            _ => self
                .parts()
                .filter_map(|part| match part {
                    Self::Literal(item) => Some(item),
                    _ => None,
                })
                .collect(),
        }
    }

    /// The value, with references filled in. What they bring in is taken from `budget`.
    pub fn fill(&self, lookup: &Lookup<'_>, budget: &mut usize) -> Result<Value, Failure> {
        Ok(match self {
            Self::Literal(value) => value.clone(),
            Self::Whole(reference) => {
                let value = lookup(reference)?;
                *budget = budget.checked_sub(json::weight(&value)).ok_or_else(|| {
                    Failure::quota(format!(
                        "its params come to more than {}",
                        limits::size(limits::PARAMS_BYTES)
                    ))
                })?;
                value
            }
            Self::Text(parts) => {
                let mut text = String::new();
                for part in parts {
                    match part.fill(lookup, budget)? {
                        Value::String(part) => text += &part,
                        other => text += &other.to_string(),
                    }
                }
                text.into()
            }
            Self::List(items) => items
                .iter()
                .map(|item| item.fill(lookup, budget))
                .collect::<Result<_, _>>()?,
            Self::Object(fields) => fields
                .iter()
                .map(|(name, field)| Ok((name.clone(), field.fill(lookup, budget)?)))
                .collect::<Result<_, Failure>>()?,
        })
    }
}

fn parse_text(text: &str, meaning: &mut Meaning<'_>) -> Template {
    let mut parts = Vec::new();
    let (mut copied, mut searched) = (0, 0);
    while let Some(close) = text[searched..].find("}}").map(|at| searched + at) {
        // The last opening pair, so that `{"a": {{{b.c}}}}` finds the reference inside.
        let open = text[searched..close].rfind("{{").map(|at| searched + at);
        searched = close + 2;
        let Some(open) = open.filter(|open| close - open <= MAX_REFERENCE_BYTES) else {
            continue;
        };
        let alone = open == 0 && searched == text.len();
        match meaning(text[open + 2..close].trim(), alone) {
            Some(template) if alone => return template,
            Some(template) => {
                parts.extend([Template::Literal(text[copied..open].into()), template])
            }
            None => continue,
        }
        copied = searched;
    }
    parts.push(Template::Literal(text[copied..].into()));
    Template::Text(parts)
}
