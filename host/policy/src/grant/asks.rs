//! What a mode wants a person's yes for, before a call may do it.

use neo_protocol::Failure;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Grant;
use crate::command_line::command_line;
use crate::mode::{Action, Decision};

/// One thing to ask about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ask {
    pub action: Action,
    /// A path or a glob, a host, or a command. One that ends in `…` may have more arguments.
    pub target: String,
}

impl Grant {
    /// All that the call could do which its mode asks about.
    pub fn asks(&self) -> Vec<Ask> {
        let asked = [
            Action::Write,
            Action::Get,
            Action::Post,
            Action::Command,
            Action::Mcp,
        ]
        .into_iter();
        let asked = asked.filter(|action| !self.approved && self.rule(*action) == Decision::Ask);
        asked
            .flat_map(|action| {
                self.targets(action)
                    .into_iter()
                    .map(move |target| Ask { action, target })
            })
            .collect()
    }

    /// The same grant, with a yes to all of its [`Self::asks`].
    pub fn approve(self) -> Self {
        Self {
            approved: true,
            ..self
        }
    }

    /// Returns what the guard and the audit trail call the server.
    pub fn check_mcp(&self) -> Result<String, Failure> {
        let target = self
            .targets(Action::Mcp)
            .pop()
            .ok_or_else(|| Failure::denied("it may call no MCP server"))?;
        self.check_mode(Action::Mcp, || format!("it may not call {target}"))
            .map(|()| target)
    }

    pub(super) fn targets(&self, action: Action) -> Vec<String> {
        fn listed(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
            items.into_iter().map(|item| item.to_string()).collect()
        }
        let (requested, allowed) = (self.requested(), &self.allowed);
        let prefix = |prefix: &Vec<String>| {
            format!("{} …", command_line(prefix))
                .trim_start()
                .to_owned()
        };
        let (wide, narrowed) = match action {
            Action::Write => (
                listed(&requested.write),
                self.paths.as_ref().map(|paths| {
                    listed(
                        paths
                            .iter()
                            .map(|path| if path.is_empty() { "." } else { path }),
                    )
                }),
            ),
            Action::Get => (
                listed(requested.reachable().chain(allowed.reachable())),
                self.hosts.as_ref().map(listed),
            ),
            Action::Post => (
                listed(requested.post.iter().chain(&allowed.post)),
                self.hosts.as_ref().map(listed),
            ),
            Action::Mcp => (
                listed(requested.mcp.iter().map(|server| format!("mcp:{server}"))),
                None,
            ),
            Action::Command => (
                listed(requested.commands.iter().map(prefix)),
                self.commands
                    .as_ref()
                    .map(|all| listed(all.iter().map(|argv| command_line(argv)))),
            ),
        };
        narrowed.filter(|_| !wide.is_empty()).unwrap_or(wide)
    }
}
