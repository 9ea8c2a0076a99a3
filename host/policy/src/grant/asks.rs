//! What a mode wants a person's yes for, before a call may do it.

use neo_protocol::Failure;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Grant;
use crate::Capabilities;
use crate::command_line::command_line;
use crate::mode::{Action, Decision};

/// One thing to ask about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ask {
    pub action: Action,
    /// A path or a glob, a host, or a command. One that ends in `…` may have more arguments.
    pub target: String,
    /// The method and path, if it is about one request that a running call wants to send.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The command runs in the jail. Only a run that nobody watches asks about such a one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_jailed: bool,
}

impl Ask {
    pub fn new(action: Action, target: impl Into<String>) -> Self {
        Self {
            action,
            target: target.into(),
            request: None,
            is_jailed: false,
        }
    }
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
        let shown = |action| match action {
            Action::Mcp if self.requested().mcp_only_reads => Action::Get,
            action => action,
        };
        asked
            .flat_map(|action| {
                self.targets(action).into_iter().map(move |target| Ask {
                    is_jailed: action == Action::Command && self.runs_jailed_commands(),
                    ..Ask::new(shown(action), target)
                })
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

    pub fn calls_a_read_only_tool(&self) -> bool {
        self.requested().mcp_only_reads
    }

    /// The hosts that the person added by name, unless those are judged while it runs.
    pub(super) fn added_beforehand(&self) -> Option<&Capabilities> {
        (!self.asks_while_it_runs()).then_some(&self.allowed)
    }

    pub(super) fn targets(&self, action: Action) -> Vec<String> {
        fn listed(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
            items.into_iter().map(|item| item.to_string()).collect()
        }
        let requested = self.requested();
        let added = self.added_beforehand().into_iter();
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
                listed(
                    requested
                        .reachable()
                        .chain(added.flat_map(Capabilities::reachable)),
                ),
                self.hosts.as_ref().map(listed),
            ),
            Action::Post => (
                listed(
                    requested
                        .post
                        .iter()
                        .chain(added.flat_map(|added| &added.post)),
                ),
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
