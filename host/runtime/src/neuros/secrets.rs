//! A secret as a person is shown it, which is never with its value.

use neo_policy::{HostPattern, Secret};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct SecretBinding {
    pub name: String,
    pub hosts: Vec<HostPattern>,
    pub in_url: bool,
}

impl From<Secret> for SecretBinding {
    fn from(
        Secret {
            name,
            hosts,
            in_url,
            ..
        }: Secret,
    ) -> Self {
        Self {
            name,
            hosts,
            in_url,
        }
    }
}
