//! What is known while one node is checked, and the faults so far.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use neo_policy::Manifest;
use neo_protocol::text;
use serde_json::Value;

use super::Context;
use crate::Draft;
use crate::draft::DraftNode;

/// Enough to act on. Each may cost a search for the nearest name.
const FAULTS_PER_NODE: usize = 50;

pub(super) struct Checker<'a> {
    pub draft: &'a Draft,
    pub position: usize,
    pub index: &'a HashMap<&'a str, usize>,
    pub context: &'a Context<'a>,
    /// The schema of `{{item}}`, inside a `for_each`.
    pub item: Option<Value>,
    pub uses: Vec<usize>,
    /// The texts in braces that have been searched for a slip.
    pub searched: HashSet<String>,
    pub faults: Vec<String>,
}

impl<'a> Checker<'a> {
    pub fn manifest(&self, node: &DraftNode) -> Option<&'a Arc<Manifest>> {
        self.context
            .manifests
            .get(node.neuro.as_ref()?)?
            .as_ref()
            .ok()
    }

    pub fn fault(&mut self, fault: String) {
        if self.faults.len() < FAULTS_PER_NODE && !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    pub fn no_such_node(&mut self, place: &str, id: &str) {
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
}
