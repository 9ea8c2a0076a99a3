//! An installed neuro's words are data. This cleans, caps and marks them on their way to a model or a person.
//! On their way to another neuro or a file they stay as they are.

use neo_policy::Manifest;
use neo_policy::flow::{Labels, Source};
use neo_protocol::model::{Entry, ModelRequest};
use neo_protocol::{Failure, json, limits, text};

use serde_json::{Value, json};

pub(crate) fn line(words: &str, chars: usize) -> String {
    text::shorten(&text::one_line(&text::visible(words)), chars).into_owned()
}

pub(crate) fn signature(manifest: &Manifest) -> Value {
    json!({ "name": manifest.name, "description": manifest.description, "inputs": manifest.inputs, "outputs": manifest.outputs })
}

/// All that a planner reads of an installed neuro.
pub(crate) fn clean_signature(manifest: &Manifest) -> Value {
    let mut signature = json::rewrite(signature(manifest), &|words| {
        line(words, limits::SCHEMA_TEXT_CHARS)
    });
    signature["description"] = line(&manifest.description, limits::DESCRIPTION_CHARS).into();
    signature
}

pub(crate) fn is_from_a_neuro(labels: &Labels) -> bool {
    labels
        .untrusted
        .iter()
        .any(|source| matches!(source, Source::Neuro(_) | Source::Others))
}

/// What a person is shown of an installed neuro's `reply`.
pub(crate) fn clean_reply(reply: &str) -> String {
    text::shorten(&text::visible(reply), limits::COMMUNITY_TEXT_CHARS).into_owned()
}

/// For any text that a person is shown. `quoted` is whose words it may hold.
pub(crate) fn clean_text(words: String, quoted: &Labels) -> String {
    if is_from_a_neuro(quoted) {
        text::visible(&words)
    } else {
        words
    }
}

/// `seen` is all that has come into the call that asks.
pub(crate) fn clean_request(request: &mut ModelRequest, seen: &Labels) {
    for entry in request
        .messages
        .iter_mut()
        .filter(|_| is_from_a_neuro(seen))
    {
        match entry {
            Entry::Pictures(_) => {}
            Entry::Text(_, words) => *words = text::visible(words),
            Entry::Exchange(_, results) => results
                .iter_mut()
                .for_each(|result| *result = text::visible(result)),
        }
    }
}

pub(crate) fn clean_failure(failure: Failure) -> Failure {
    let message = text::shorten(
        &text::visible(&failure.message),
        limits::FAILURE_MESSAGE_CHARS,
    )
    .into_owned();
    Failure { message, ..failure }
}
