//! Each call's idempotency key, which is the same each time that its turn is run.

use std::collections::HashMap;
use std::sync::Arc;

use neo_protocol::{Failure, Object};
use parking_lot::Mutex;

use super::format::CallKind;
use crate::events::TurnLog;

/// A key without its number. `within` is the key of the sub-run that the call is part of.
pub(crate) fn key_prefix(
    within: &str,
    id: &str,
    kind: CallKind,
    neuro: &str,
    params: &Object,
) -> String {
    // A planner's params hold more than the turn, such as the catalogue, so it is known by its step alone.
    if kind == CallKind::Role {
        return format!("{within}/{id}");
    }
    let digest = neo_outside::digest(&serde_json::to_vec(params).unwrap_or_default());
    format!("{within}/{id} {neuro} {}", &digest[..16])
}

/// Numbers the calls of one turn that have the same prefix.
#[derive(Default)]
pub(crate) struct CallKeys(Mutex<HashMap<String, u32>>);

impl CallKeys {
    /// The key of the next such call.
    pub fn peek(&self, prefix: &str) -> String {
        format!("{prefix} {}", self.0.lock().get(prefix).unwrap_or(&0))
    }

    /// The same, and the call after it gets another.
    pub fn take(&self, prefix: &str) -> String {
        let mut counts = self.0.lock();
        let count = counts.entry(prefix.to_owned()).or_default();
        *count += 1;
        format!("{prefix} {}", *count - 1)
    }
}

/// The note that a call is about to do something irreversible, so that a resumed turn does not repeat it unasked.
pub(crate) struct Intent {
    pub key: String,
    log: Arc<TurnLog>,
    is_noted: tokio::sync::Mutex<bool>,
}

impl Intent {
    pub fn new(log: Arc<TurnLog>, key: String) -> Self {
        Self {
            key,
            log,
            is_noted: false.into(),
        }
    }

    /// Only its first effect is noted. The note is synced, so it outlasts a power cut.
    pub async fn note(&self, what: &str) -> Result<(), Failure> {
        let mut is_noted = self.is_noted.lock().await;
        if !*is_noted {
            self.log.record_intent(&self.key, what, true).await?;
            *is_noted = true;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_tells_calls_apart_by_params_and_repetition_but_a_planner_only_by_its_step() {
        let params = |text: &str| Object::from_iter([("text".to_owned(), text.into())]);
        let prefix = |kind, text| key_prefix("", "a", kind, "echo", &params(text));
        assert_ne!(prefix(CallKind::Node, "x"), prefix(CallKind::Node, "y"));
        assert_eq!(prefix(CallKind::Role, "x"), prefix(CallKind::Role, "y"));

        let keys = CallKeys::default();
        assert_eq!(
            [
                keys.peek("p"),
                keys.take("p"),
                keys.take("q"),
                keys.take("p")
            ],
            ["p 0", "p 0", "q 0", "p 1"]
        );
    }
}
