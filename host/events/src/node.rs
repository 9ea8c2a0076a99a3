//! What a node, a hook or a model call did.

use std::collections::BTreeSet;

use neo_policy::Touched;
use neo_protocol::model::Usage;
use neo_protocol::{Failure, FailureKind, limits};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeDone {
    pub id: String,
    pub neuro: String,
    pub ok: bool,
    /// Its output, or after a failure `{error, message}`.
    pub out: Value,
    pub fuel: u64,
    pub ms: f64,
    #[serde(flatten)]
    pub reach: Reach,
    /// The start of its changes to files, in the unified format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Present if later turns show this call to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remembered: Option<Box<Remembered>>,
}

/// What a model needs of a call beside its output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Remembered {
    /// Long values are cut.
    pub params: Value,
    /// Its failure, without the advice that is for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Of a `for_each` that failed, the start of its good items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<Value>,
}

impl NodeDone {
    pub fn failure(&self) -> Option<Failure> {
        #[derive(Deserialize)]
        struct Shown {
            error: FailureKind,
            message: String,
        }
        let read = || match Shown::deserialize(&self.out) {
            Ok(shown) => Failure::new(shown.error, shown.message),
            Err(_) => Failure::failed(self.out.to_string()),
        };
        (!self.ok).then(read)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum HookMoment {
    Start,
    Before,
    After,
    Failure,
}

/// The data of a `usage` event. It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ModelCall {
    pub id: String,
    pub neuro: String,
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
    /// `None` if the model has no price.
    pub cost: Option<f64>,
    /// The server reported no tokens, so they are reckoned from bytes.
    pub estimated: bool,
    /// It failed, or was cancelled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    pub ms: f64,
}

/// The files, hosts and workers that a node used, up to a limit of each.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reach {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub read: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub written: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub workers: BTreeSet<String>,
}

impl Reach {
    pub fn add(&mut self, touched: &Touched) {
        for (own, more) in [
            (&mut self.read, &touched.read),
            (&mut self.written, &touched.written),
            (&mut self.hosts, &touched.hosts),
            (&mut self.workers, &touched.workers),
        ] {
            own.extend(
                more.iter()
                    .take(limits::TRACED_PATHS.saturating_sub(own.len()))
                    .cloned(),
            );
        }
    }
}
