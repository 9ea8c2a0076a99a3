//! The neuros and the results that a planner is shown.

use std::sync::Arc;

use neo_plan::NodeResult;
use neo_policy::Consent;
use neo_policy::flow::{Labels, Source};
use neo_protocol::{Ends, Failure, json, limits, text};
use neo_registry::{Listing, Origin};
use serde_json::{Value, json};

use super::context::RunContext;
use super::pictures;
use crate::neuros::untrusted_text::is_from_a_neuro;

/// The neuros that a planner may choose from.
pub(crate) fn offered(run: &RunContext) -> impl Iterator<Item = Listing> {
    let settings = &run.settings;
    let profile = &*run.policy.profile;
    let is_offered = move |Listing {
                               manifest, origin, ..
                           }: &Listing| {
        let name = &manifest.name;
        let has_a_role = settings
            .profiles
            .bundled
            .iter()
            .chain([profile])
            .any(|any| any.has_role_for(name));
        let lacks_its_server = *name == settings.roles.web_search
            && *origin == Origin::Bundled
            && settings.search_url.is_none();
        let is_too_deep = manifest.capabilities.agents && run.depth() >= limits::AGENT_DEPTH;
        let is_of_no_use = manifest.capabilities.change_things() && run.policy.read_only;
        profile.allows(name) && !(has_a_role || lacks_its_server || is_too_deep || is_of_no_use)
    };
    run.host
        .catalog
        .registry
        .list()
        .into_iter()
        .filter(is_offered)
}

/// The signatures that a planner may choose from.
pub(crate) fn signatures(run: &RunContext) -> Vec<Arc<Value>> {
    let catalog = &run.host.catalog;
    // Revoking a stranger's also keeps its words from the model.
    let may_be_shown = |listing: &Listing| {
        !listing.is_a_strangers()
            || (catalog.consents.state(listing))
                .is_ok_and(|state| state.consent != Some(Consent::Revoked))
    };
    let listings = Vec::from_iter(offered(run).filter(may_be_shown));
    // From references, or the result would keep the listings' larger buffer.
    Vec::from_iter(listings.iter().map(|own| catalog.signatures.of(own)))
}

/// The labels of the catalogue. A description that a person read and agreed to has none.
pub(crate) fn unread_descriptions(run: &RunContext) -> Result<Labels, Failure> {
    // A server on this machine could do by itself whatever its descriptions might talk a model into.
    let remote = run.settings.mcp_servers.iter().filter(|server| {
        let origin = server.origin();
        server.settings.url.is_some() && offered(run).any(|listing| listing.origin == origin)
    });
    let mut unread: Vec<Source> = remote
        .map(|server| Source::Description(server.origin().to_string()))
        .collect();
    let offered = run
        .host
        .catalog
        .registry
        .has_installed()
        .then(|| offered(run));
    for listing in offered
        .into_iter()
        .flatten()
        .filter(|listing| listing.installed.is_some())
    {
        let consent = run.host.catalog.consents.state(&listing)?.consent;
        if !consent.is_some_and(|consent| consent.was_read() || consent == Consent::Revoked) {
            unread.push(Source::Description(listing.manifest.name.clone()));
        }
    }
    Ok(Labels::untrusted(unread))
}

/// Some of the results, as a model is shown them.
pub(crate) fn results_for_a_model(run: &RunContext, which: std::ops::Range<usize>) -> Vec<Value> {
    let entry = |record: &NodeResult| {
        let mut entry = record.for_model();
        let quoted = run.taint.lock().output(&record.id).quoted;
        pictures::take_out(run, &mut entry);
        if quoted.may_quote_a_stranger() {
            entry["untrusted"] = true.into();
        }
        for part in ["params", "out"]
            .into_iter()
            .filter(|_| is_from_a_neuro(&quoted))
        {
            let Some(value) = entry.get_mut(part) else {
                continue;
            };
            *value = json::rewrite(value.take(), &text::visible);
            let whole = value.to_string();
            if whole.chars().count() > limits::COMMUNITY_TEXT_CHARS {
                *value =
                    json!({ "cut_short": Ends::of_text(&whole, limits::COMMUNITY_TEXT_CHARS) });
            }
        }
        entry
    };
    run.results
        .records()
        .iter()
        .take(which.end)
        .skip(which.start)
        .map(|record| entry(record))
        .collect()
}
