//! What a worker is told of a grant.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Grant;
use crate::{Capabilities, Denial, Limits, Manifest};

/// Enough to apply the limits and to word refusals. Whoever writes it, it gives no file, host or command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GrantSpec {
    name: String,
    bundled: bool,
    installed: bool,
    denied: Vec<Denial>,
    limits: Limits,
    read_only: bool,
    project: Option<Arc<str>>,
    secrets: Vec<String>,
    model: bool,
    store: bool,
    conversation: bool,
}

impl Grant {
    /// `None` if it must run here: it has commands, or is a part of Neo that works on the conversation.
    pub fn spec(&self) -> Option<GrantSpec> {
        let Capabilities {
            secrets,
            model,
            store,
            conversation,
            ..
        } = self.requested();
        let uses_internal_api =
            self.requested().reserved().is_some() || self.bundled && *conversation;
        (!self.runs_commands() && !uses_internal_api && !self.name().is_empty()).then(|| {
            GrantSpec {
                name: self.name().into(),
                bundled: self.bundled,
                installed: self.installed,
                denied: self.denied.clone(),
                limits: self.limits,
                read_only: self.read_only,
                project: self.project.clone(),
                secrets: secrets.clone(),
                model: *model,
                store: *store,
                conversation: *conversation,
            }
        })
    }
}

impl From<GrantSpec> for Grant {
    fn from(grant_spec: GrantSpec) -> Self {
        let GrantSpec {
            name,
            bundled,
            installed,
            denied,
            limits,
            read_only,
            project,
            ..
        } = grant_spec;
        let GrantSpec {
            secrets,
            model,
            store,
            conversation,
            ..
        } = grant_spec;
        let capabilities = Capabilities {
            secrets,
            model,
            store,
            conversation,
            ..Capabilities::default()
        };
        let manifest = Arc::new(Manifest {
            name,
            capabilities,
            ..Manifest::default()
        });
        Self {
            manifest,
            bundled,
            installed,
            denied,
            limits,
            read_only,
            project,
            ..Self::nothing()
        }
    }
}
