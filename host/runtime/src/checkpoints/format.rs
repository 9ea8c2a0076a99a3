//! The stored form of a call.

use std::collections::BTreeMap;

use neo_events::{ConversationState, Reach};
use neo_policy::Mode;
use neo_policy::recorder::RecordedIo;
use neo_protocol::model::ModelAnswer;
use neo_protocol::{FileChange, FileState, Object, StoredFailure};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::flow::OutputLabels;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CallKind {
    Node,
    /// A classifier, a planner or a replier.
    Role,
    #[default]
    Other,
}

/// How a call went. It is a stored format: add only optional keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredOutcome {
    pub id: String,
    pub neuro: String,
    #[serde(rename = "part")]
    pub kind: CallKind,
    pub lane: Option<String>,
    /// The key of the call that started its lane.
    pub within: String,
    /// Counts the turn's calls as they ended.
    pub order: u64,
    pub result: Result<Object, StoredFailure>,
    pub fuel: u64,
    pub logs: String,
    #[serde(rename = "output")]
    pub labels: OutputLabels,
    pub reach: Reach,
    #[serde(rename = "is_spent")]
    pub is_irreversible: bool,
    #[serde(default)]
    pub has_changed: bool,
    #[serde(rename = "has_lanes")]
    pub has_sub_runs: bool,
    /// Only if it changed.
    pub state: Option<ConversationState>,
    pub answers: Vec<ModelAnswer>,
}

/// What a call needs to be made again. Likewise a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredInputs {
    /// `None` for a bundled one.
    pub origin: Option<std::path::PathBuf>,
    pub version: String,
    /// As the guest got them.
    #[serde(serialize_with = "as_json", deserialize_with = "from_json_or_text")]
    pub params: String,
    pub project: Option<String>,
    pub mode: Mode,
    pub approved: bool,
    pub read_only: bool,
    /// Its work was done by calls that have recordings of their own.
    pub delegates: bool,
    #[serde(rename = "reel")]
    pub io: RecordedIo,
    pub left: FilesLeft,
}

/// In quotes, a value among them would be escaped twice, and so differ from its other stored copies.
fn as_json<S: Serializer>(params: &str, writer: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(params) {
        Ok(json) => json.serialize(writer),
        Err(_) => params.serialize(writer),
    }
}

fn from_json_or_text<'de, D: Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    let json = Box::<RawValue>::deserialize(reader)?;
    Ok(serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().into()))
}

/// Each path that a call changed, and what it left there.
pub(crate) type FilesLeft = BTreeMap<String, FileState>;

pub(crate) fn files_left(changes: &[FileChange]) -> FilesLeft {
    changes
        .iter()
        .map(|change| (change.path.clone(), change.after.clone()))
        .collect()
}
