//! An installed neuro's words are data. This cleans, caps and marks them on their way to a model or a person.
//! On their way to another neuro or a file they stay as they are.

use neo_plan::NodeResult;
use neo_policy::flow::{Labels, Source};
use neo_policy::{Consent, Manifest};
use neo_protocol::model::{Entry, Request};
use neo_protocol::{Failure, json, limits, text};
use neo_registry::Listing;
use serde_json::{Value, json};

use crate::scope::Scope;

pub(crate) fn line(words: &str, chars: usize) -> String {
    text::shorten(&text::one_line(&text::visible(words)), chars).into_owned()
}

pub(crate) fn signature(manifest: &Manifest) -> Value {
    json!({ "name": manifest.name, "description": manifest.description, "inputs": manifest.inputs, "outputs": manifest.outputs })
}

/// All that a planner reads of an installed neuro.
pub(crate) fn clean_signature(manifest: &Manifest) -> Value {
    let mut signature = json::rewrite(signature(manifest), &|words| line(words, limits::SCHEMA_TEXT_CHARS));
    signature["description"] = line(&manifest.description, limits::DESCRIPTION_CHARS).into();
    signature
}

fn is_from_a_neuro(labels: &Labels) -> bool {
    labels.untrusted.iter().any(|source| matches!(source, Source::Neuro(_) | Source::Others))
}

/// What a person is shown of an installed neuro's `reply`.
pub(crate) fn clean_reply(reply: &str) -> String {
    text::shorten(&text::visible(reply), limits::COMMUNITY_TEXT_CHARS).into_owned()
}

/// For any text that a person is shown. `quoted` is whose words it may hold.
pub(crate) fn clean_text(words: String, quoted: &Labels) -> String {
    if is_from_a_neuro(quoted) { text::visible(&words) } else { words }
}

/// `seen` is all that has come into the call that asks.
pub(crate) fn clean_request(request: &mut Request, seen: &Labels) {
    for entry in request.messages.iter_mut().filter(|_| is_from_a_neuro(seen)) {
        match entry {
            Entry::Text(_, words) => *words = text::visible(words),
            Entry::Exchange(_, results) => {
                results.iter_mut().for_each(|result| *result = text::visible(result))
            }
        }
    }
}

pub(crate) fn clean_failure(failure: Failure) -> Failure {
    let message = text::shorten(&text::visible(&failure.message), limits::FAILURE_MESSAGE_CHARS).into_owned();
    Failure { message, ..failure }
}

impl Scope {
    /// The signatures that a planner may choose from.
    pub fn catalogue(&self) -> Vec<Value> {
        let entry = |listing: Listing| {
            if !listing.is_a_strangers() {
                return Some(signature(&listing.manifest));
            }
            // Revoking one also keeps its words from the model.
            self.runtime
                .standing(&listing)
                .ok()
                .filter(|standing| standing.consent != Some(Consent::Revoked))?;
            let mut signature = clean_signature(&listing.manifest);
            (signature["untrusted"], signature["signed"]) =
                (true.into(), listing.installed.is_some_and(|pin| pin.publisher.is_some()).into());
            Some(signature)
        };
        self.offered().filter_map(entry).collect()
    }

    /// The labels of the catalogue. A description that a person read and agreed to has none.
    pub fn unread_descriptions(&self) -> Result<Labels, Failure> {
        // A server on this machine could do by itself whatever its descriptions might talk a model into.
        let remote = self.runtime.0.mcp.iter().filter(|server| {
            server.is_remote && self.offered().any(|listing| listing.origin == server.origin)
        });
        let mut unread: Vec<Source> =
            remote.map(|server| Source::Description(server.origin.to_string())).collect();
        let offered = self.runtime.0.registry.has_installed().then(|| self.offered());
        for listing in offered.into_iter().flatten().filter(|listing| listing.installed.is_some()) {
            let consent = self.runtime.standing(&listing)?.consent;
            if !consent.is_some_and(|consent| consent.was_read() || consent == Consent::Revoked) {
                unread.push(Source::Description(listing.manifest.name.clone()));
            }
        }
        Ok(Labels::untrusted(unread))
    }

    /// Some of the results, as a model is shown them.
    pub fn results(&self, which: std::ops::Range<usize>) -> Vec<Value> {
        let entry = |record: &NodeResult| {
            let (mut entry, quoted) = (record.for_model(), self.marks.lock().output(&record.id).quoted);
            if quoted.may_quote_a_stranger() {
                entry["untrusted"] = true.into();
            }
            for part in ["params", "out"].into_iter().filter(|_| is_from_a_neuro(&quoted)) {
                let Some(value) = entry.get_mut(part) else { continue };
                *value = json::rewrite(value.take(), &text::visible);
                if let std::borrow::Cow::Owned(start) =
                    text::shorten(&value.to_string(), limits::COMMUNITY_TEXT_CHARS)
                {
                    *value = json!({ "cut_short": start });
                }
            }
            entry
        };
        self.ledger.records().iter().take(which.end).skip(which.start).map(|record| entry(record)).collect()
    }
}
