//! Which neuros a planner is shown when there are too many to show them all.

use std::sync::Arc;

use neo_protocol::json;
use serde_json::Value;

use crate::exec::ranking::{name_of, rank};
use crate::exec::{RunContext, catalogue};

/// With more than this, a model chooses badly even where it has the room.
const LISTED: usize = 80;
const RANKED: usize = 15;

/// All that the profile offers, if that fits. If not, a part that is the same for every message, so
/// that a provider can cache it, and then those that suit the `queries`, which are marked `ranked`.
pub(super) fn shortlist(run: &RunContext, bytes: usize, queries: &[&str]) -> Vec<Arc<Value>> {
    let mut all = catalogue::signatures(run);
    all.retain(|entry| run.policy.profile.lists(name_of(entry)));
    if all.len() <= LISTED && length(&all) <= bytes {
        return all;
    }
    let registry = &run.host.catalog.registry;
    let roles = &run.settings.roles;
    let mut listed = Vec::from_iter(
        registry
            .list()
            .iter()
            .find(|listing| listing.manifest.name == roles.finder)
            .map(|listing| run.host.catalog.signatures.of(listing)),
    );
    let mut used = length(&listed);
    let mut fits = |entry: &Value, room: usize| {
        let fits = used + json::length(entry) <= room;
        used += if fits { json::length(entry) } else { 0 };
        fits
    };
    all.sort_by_key(|entry| {
        roles
            .essential
            .iter()
            .position(|name| name_of(entry) == name)
            .unwrap_or(roles.essential.len())
    });
    listed.extend(all.extract_if(.., |entry| {
        registry.is_bundled(name_of(entry)) && fits(entry, bytes * 3 / 5)
    }));
    for mut entry in rank(all, queries)
        .into_iter()
        .take(RANKED)
        .filter(|entry| fits(entry, bytes))
    {
        Arc::make_mut(&mut entry)["ranked"] = true.into();
        listed.push(entry);
    }
    listed
}

/// In bytes of JSON.
pub(super) fn length(signatures: &[Arc<Value>]) -> usize {
    signatures.iter().map(|entry| json::length(entry)).sum()
}
