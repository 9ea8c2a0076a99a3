//! Labels in the database: a conversation's, and those of each neuro's store.

use neo_policy::flow::{Labels, StoredLabels};
use neo_protocol::{ConversationId, Failure};
use neo_registry::Neuro;
use neo_store::{Space, Store};
use serde_json::json;

use crate::neuros::own_space;

const KEY: &str = "labels";

/// One that cannot be read counts as holding anything.
pub(crate) fn memory(store: &Store, cid: &ConversationId) -> Result<StoredLabels, Failure> {
    let read =
        |json: Vec<u8>| serde_json::from_slice(&json).unwrap_or_else(|_| StoredLabels::unknown());
    Ok(store
        .value(&memory_space(cid), KEY)?
        .map(read)
        .unwrap_or_default())
}

/// `latest` is called as the write is made, so that two nodes cannot store theirs in the wrong order.
pub(crate) async fn save_memory(
    store: &Store,
    cid: &ConversationId,
    latest: impl FnOnce() -> StoredLabels + Send + 'static,
) -> Result<(), Failure> {
    Ok(store
        .change_value(memory_space(cid), KEY, move |_| {
            json!(latest()).to_string().into_bytes()
        })
        .await?)
}

pub(crate) fn store_labels(store: &Store, neuro: &Neuro) -> Result<Labels, Failure> {
    if !neuro.manifest.capabilities.store {
        return Ok(Labels::default());
    }
    Ok(read_labels(store.value(&store_space(neuro), KEY)?))
}

pub(crate) async fn add_store_labels(
    store: &Store,
    neuro: &Neuro,
    labels: Labels,
) -> Result<(), Failure> {
    if labels.lie_within(&store_labels(store, neuro)?) {
        return Ok(());
    }
    let added = move |stored| {
        json!(read_labels(stored).with(&labels))
            .to_string()
            .into_bytes()
    };
    Ok(store.change_value(store_space(neuro), KEY, added).await?)
}

fn memory_space(cid: &ConversationId) -> Space {
    Space {
        neuro: String::new(),
        origin: "flow".into(),
        conversation: cid.to_string(),
    }
}

/// No conversation's id has a `/`, so this is apart from the neuro's variables, and goes when it is removed.
fn store_space(neuro: &Neuro) -> Space {
    Space {
        conversation: "/labels".into(),
        ..own_space(neuro)
    }
}

fn read_labels(stored: Option<Vec<u8>>) -> Labels {
    stored
        .map(|json| serde_json::from_slice(&json).unwrap_or_else(|_| Labels::unknown()))
        .unwrap_or_default()
}
