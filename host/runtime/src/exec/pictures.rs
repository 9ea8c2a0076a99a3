//! Takes pictures out of results, and joins them to the requests that mention them.

use std::collections::HashSet;

use neo_protocol::model::{Entry, ModelRequest, Role};
use neo_protocol::{Picture, limits};
use serde_json::Value;

use super::context::RunContext;

/// Replaces each picture in a value with its mention.
pub(super) fn take_out(run: &RunContext, value: &mut Value) {
    if let (Some(media_type), Some(data)) = (value["media_type"].as_str(), value["data"].as_str())
        && media_type.starts_with("image/")
    {
        *value = match Picture::new(media_type, data) {
            Ok(picture) => {
                let mention = picture.mention();
                run.shared.pictures.lock().insert(picture.name(), picture);
                mention.into()
            }
            Err(failure) => format!("[A picture is left out: {}]", failure.message).into(),
        };
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| take_out(run, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| take_out(run, field)),
        _ => {}
    }
}

/// Each follows the last entry that mentions it, other than the model's own words.
pub(super) fn join_to(run: &RunContext, request: &mut ModelRequest) {
    let find = |name: &str| {
        let sent = || {
            run.host
                .store
                .picture(&run.turn.as_ref()?.log.cid, name)
                .ok()?
        };
        run.shared.pictures.lock().get(name).cloned().or_else(sent)
    };
    let mut seen = HashSet::new();
    let mut room = limits::PICTURES;
    for position in (0..request.messages.len()).rev() {
        let texts = match &request.messages[position] {
            Entry::Text(Role::User, text) => std::slice::from_ref(text),
            Entry::Exchange(_, results) => results,
            _ => continue,
        };
        let names = texts.iter().flat_map(|text| Picture::names_in(text));
        let pictures: Vec<Picture> = names
            .filter(|name| seen.insert(name.to_string()))
            .filter_map(find)
            .take(room)
            .collect();
        room -= pictures.len();
        if !pictures.is_empty() {
            request
                .messages
                .insert(position + 1, Entry::Pictures(pictures));
        }
    }
}
