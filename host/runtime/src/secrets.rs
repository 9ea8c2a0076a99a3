//! Secrets as a person manages them. No function here gives a value back.

use neo_outside::Vault;
use neo_policy::{HostPattern, Secret};
use neo_protocol::Failure;
use serde::Serialize;

use crate::Runtime;

#[derive(Debug, Serialize)]
pub struct SecretBinding {
    pub name: String,
    pub hosts: Vec<HostPattern>,
    pub in_url: bool,
}

impl From<Secret> for SecretBinding {
    fn from(Secret { name, hosts, in_url, .. }: Secret) -> Self {
        Self { name, hosts, in_url }
    }
}

impl Runtime {
    /// Replaces any secret of the same name.
    pub fn set_secret(&self, secret: Secret) -> Result<SecretBinding, Failure> {
        self.vault().set(&secret).map(|()| secret.into())
    }

    pub fn secrets(&self) -> Result<Vec<SecretBinding>, Failure> {
        Ok(self.vault().all()?.into_iter().map(SecretBinding::from).collect())
    }

    pub fn remove_secret(&self, name: &str) -> Result<(), Failure> {
        self.vault().remove(name)
    }

    pub(crate) fn vault(&self) -> Vault {
        Vault::new(self.0.home.secrets())
    }
}
