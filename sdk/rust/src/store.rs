//! The neuro's own key-value space, with JSON values. Needs `store = true`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::bindings::neo::skill::store;
use crate::error::host;

pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    Ok(host(|| store::get(key))?
        .map(|bytes| serde_json::from_slice(&bytes))
        .transpose()?)
}

/// The value is kept if the call succeeds.
pub fn set<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<()> {
    let bytes = serde_json::to_vec(value)?;
    host(|| store::set(key, &bytes))
}

pub fn delete(key: &str) -> Result<()> {
    host(|| store::delete(key))
}

/// The keys that start with `prefix`, sorted.
pub fn keys(prefix: &str) -> Result<Vec<String>> {
    host(|| store::keys(prefix))
}
