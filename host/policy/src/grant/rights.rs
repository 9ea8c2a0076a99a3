//! The [`Grant`] itself: how it is made, and how it words a refusal.

use std::sync::Arc;

use neo_protocol::{Failure, Object};
use parking_lot::Mutex;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{PolicyContext, scope};
use crate::mode::{Action, Decision};
use crate::{
    Capabilities, Confinement, ConsentState, Denial, HostPattern, Limits, Manifest, Mode, Secret,
};

const READ_ONLY: &str = "a read-only agent may change nothing";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    Model,
    Store,
    Conversation,
    Drafts,
    Agents,
    /// Setting a value in its store or in the conversation.
    Keeping,
}

#[derive(Debug)]
pub struct Grant {
    pub(super) manifest: Arc<Manifest>,
    pub(super) bundled: bool,
    pub(super) installed: bool,
    /// What denials have left of the request, if there are any.
    pub(super) remainder: Option<Box<Capabilities>>,
    pub(super) denied: Vec<Denial>,
    pub(super) allowed: Capabilities,
    pub(super) limits: Limits,
    pub(super) mode: Mode,
    pub(super) read_only: bool,
    pub(super) is_unattended: bool,
    /// There is a yes to whatever the mode asks.
    pub(super) approved: bool,
    pub(super) project: Option<Arc<str>>,
    pub(super) project_manager: Arc<str>,
    /// The call's `format = "path"` inputs, from the workspace. With none, the globs alone decide.
    pub(super) paths: Option<Vec<String>>,
    /// Its `format = "search-path"` inputs, which narrow nothing, since a search reads the `.gitignore` files above it.
    pub(super) searched: Vec<String>,
    /// Like `paths`, for `format = "uri"`.
    pub(super) hosts: Option<Vec<HostPattern>>,
    /// Likewise for `format = "command"`.
    pub(super) commands: Option<Vec<Vec<String>>>,
    pub(super) confinement: Confinement,
    /// The hosts that it reached for beyond its grant, each with whether it was let through.
    pub(super) answers: Mutex<Vec<(Action, HostPattern, bool)>>,
}

impl Grant {
    /// Grants a call its rights, or refuses it. Absolute paths in the bound `params` are rewritten
    /// to what the guest will see.
    pub fn new(
        manifest: &Arc<Manifest>,
        consent_state: &ConsentState,
        context: &PolicyContext,
        params: &mut Object,
    ) -> Result<Self, Failure> {
        if !context.profile.allows(&manifest.name) {
            let profile = &context.profile.name;
            return Err(Failure::denied(format!(
                "the profile `{profile}` does not allow `{}`",
                manifest.name
            ))
            .remedy(
                "add it to the profile's `neuros`, or choose another with /profile or --profile",
            ));
        }
        consent_state.check(manifest)?;
        let denied = consent_state.denied().to_vec();
        let (mut remainder, limits) = (!denied.is_empty())
            .then(|| crate::denial::cut(manifest, &denied))
            .unzip();
        let confinement = context.commands.confinement_of(manifest);
        let reads_nothing = remainder
            .as_ref()
            .is_some_and(|left| left.readable().next().is_none());
        // Its scripts then have only the sandbox.
        if manifest.is_an_agent_skill && (confinement != Confinement::Jailed || reads_nothing) {
            remainder
                .get_or_insert_with(|| manifest.capabilities.clone())
                .commands
                .clear();
        }
        Ok(Self {
            searched: scope::of_format(manifest, params, "search-path", |path| {
                context.root.read(path)
            })?
            .unwrap_or_default(),
            paths: scope::of_format(manifest, params, "path", |path| context.root.read(path))?,
            project: context.root.project.clone(),
            project_manager: context.root.project_manager.clone(),
            hosts: scope::of_format(manifest, params, "uri", scope::host)?,
            commands: scope::commands(manifest, params)?,
            manifest: manifest.clone(),
            bundled: consent_state.bundled,
            installed: consent_state.installed,
            remainder: remainder.map(Box::new),
            denied,
            allowed: consent_state.allowed().cloned().unwrap_or_default(),
            limits: limits.unwrap_or(manifest.limits),
            mode: context.mode,
            read_only: context.read_only,
            is_unattended: context.is_unattended,
            approved: context.assume_yes,
            confinement,
            answers: Mutex::default(),
        })
    }

    pub(crate) fn nothing() -> Self {
        Self {
            manifest: Arc::default(),
            bundled: true,
            installed: false,
            remainder: None,
            denied: Vec::new(),
            allowed: Capabilities::default(),
            limits: Limits::default(),
            mode: Mode::ReadOnly,
            read_only: true,
            is_unattended: false,
            approved: false,
            project: None,
            project_manager: Arc::default(),
            paths: None,
            searched: Vec::new(),
            hosts: None,
            commands: None,
            confinement: Confinement::Jailed,
            answers: Mutex::default(),
        }
    }

    /// The workspace paths that its params name.
    pub fn named_paths(&self) -> impl Iterator<Item = &String> {
        self.paths.iter().flatten().chain(&self.searched)
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The same grant, with no limit above its default.
    pub fn without_raised_limits(self) -> Self {
        Self {
            limits: self.limits.at_most_default(),
            ..self
        }
    }

    pub fn with_fuel_at_most(self, fuel: u64) -> Self {
        Self {
            limits: Limits {
                fuel: fuel.min(self.limits.fuel),
                ..self.limits
            },
            ..self
        }
    }

    /// The neuro's. It is empty for a call that Neo makes for itself.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn is_bundled(&self) -> bool {
        self.bundled
    }

    pub fn is_an_agent_skill(&self) -> bool {
        self.manifest.is_an_agent_skill
    }

    /// The guest's `/`, as a path in the workspace.
    pub fn root(&self) -> &str {
        self.project.as_deref().unwrap_or_default()
    }

    pub fn touches_files(&self) -> bool {
        self.requested().touch_files()
    }

    pub fn changes_files(&self) -> bool {
        !self.requested().write.is_empty() || self.runs_commands()
    }

    pub fn touches_network(&self) -> bool {
        self.requested().reachable().next().is_some()
            || self.runs_commands()
            || self.manifest.is_an_agent_skill
    }

    /// The names of the secrets whose placeholders it gets.
    pub fn secrets(&self) -> &[String] {
        &self.requested().secrets
    }

    /// Refuses a call that needs a secret which has not been set.
    pub fn check_secrets(&self, set: &[Secret]) -> Result<(), Failure> {
        let Some(name) = self
            .secrets()
            .iter()
            .find(|name| set.iter().all(|secret| secret.name != **name))
        else {
            return Ok(());
        };
        let host = self.requested().reachable().find(|host| !host.is_any());
        let host = host.map_or_else(
            || "HOST".to_owned(),
            |host| neo_protocol::text::shell_word(&host.to_string()),
        );
        Err(
            Failure::denied(format!("it needs the secret {name}, which is not set")).remedy(
                format!("to set it, run `neo secret set {name} --host {host}`"),
            ),
        )
    }

    pub fn check(&self, capability: Capability) -> Result<(), Failure> {
        let key = match capability {
            Capability::Drafts if self.read_only => return Err(Failure::denied(READ_ONLY)),
            _ if self.has(capability) => return Ok(()),
            Capability::Keeping => return Err(Failure::denied(READ_ONLY)),
            Capability::Agents => "agents",
            Capability::Model => "model",
            Capability::Store => "store",
            Capability::Conversation => "conversation",
            Capability::Drafts => "drafts",
        };
        Err(self.unrequested(
            format!("it may not use the {key}"),
            &format!("{key} = true"),
        ))
    }

    pub fn has(&self, capability: Capability) -> bool {
        let requested = self.requested();
        match capability {
            Capability::Keeping => !self.read_only,
            Capability::Agents => requested.agents,
            Capability::Model => requested.model,
            Capability::Store => requested.store,
            Capability::Conversation => requested.conversation,
            Capability::Drafts => requested.drafts,
        }
    }

    pub(super) fn requested(&self) -> &Capabilities {
        self.remainder
            .as_deref()
            .unwrap_or(&self.manifest.capabilities)
    }

    /// A refusal that this line in the manifest would lift.
    pub(super) fn unrequested(&self, what: String, line: &str) -> Failure {
        let name = &self.manifest.name;
        if !self.denied.is_empty() {
            return self.withheld(what);
        } else if self.bundled || self.installed {
            return Failure::denied(what);
        }
        Failure::denied(what).remedy(format!(
            "to allow it, add `{line}` under [capabilities] in its neuro.toml, then run `neo skill grant {name}`"
        ))
    }

    pub(super) fn withheld(&self, what: String) -> Failure {
        let name = &self.manifest.name;
        let denied = self
            .denied
            .iter()
            .cloned()
            .map(String::from)
            .collect::<Vec<_>>()
            .join(", ");
        Failure::denied(what).remedy(format!(
            "you denied it {denied}; to grant all that it asks for, run `neo skill grant {name}`"
        ))
    }

    /// A refusal that naming the file or host in a grant would lift.
    pub(super) fn unnamed(&self, what: String, kind: &str, value: &str) -> Failure {
        // The value may be the guest's own text, and the person may paste this into a shell.
        let value = neo_protocol::text::shell_word(value);
        let name = &self.manifest.name;
        Failure::denied(what).remedy(format!(
            "to allow it, run `neo skill grant {name} --allow {kind}={value}`"
        ))
    }

    pub(super) fn rule(&self, action: Action) -> Decision {
        let action = match action {
            Action::Mcp if self.requested().mcp_only_reads => Action::Get,
            action => action,
        };
        match (action, self.mode.rule(action), self.confinement) {
            _ if self.read_only && action != Action::Get => Decision::No,
            (_, decision, _) if self.is_unattended => decision.max(Decision::Ask),
            (Action::Command, Decision::Ask, Confinement::Jailed) => self.mode.rule(Action::Write),
            (Action::Command, Decision::Yes, Confinement::Unavailable) => Decision::Ask,
            (_, decision, _) => decision,
        }
    }

    pub(super) fn check_mode(
        &self,
        action: Action,
        what: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        let mode = self.mode;
        let refusal = match self.rule(action) {
            Decision::Yes => return Ok(()),
            Decision::Ask if self.approved => return Ok(()),
            Decision::Ask => Failure::denied(format!("{} without a yes in {mode} mode", what()))
                .remedy("to allow it, answer in a chat or at a terminal, or start Neo with --yes"),
            Decision::No if self.read_only => Failure::denied(format!("{}: {READ_ONLY}", what())),
            Decision::No => Failure::denied(format!("{} in {mode} mode", what()))
                .remedy("to allow it, choose a looser mode with /mode or --mode"),
        };
        Err(refusal)
    }
}

/// For the audit trail: the request, and all that widened or narrowed it.
impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_map(None)?;
        record.serialize_entry("mode", self.mode.name())?;
        if self.read_only {
            record.serialize_entry("read_only", &true)?;
        }
        if self.approved {
            record.serialize_entry("approved", &true)?;
        }
        for (key, capabilities) in [
            ("capabilities", self.requested()),
            ("allowed", &self.allowed),
        ] {
            if *capabilities != Capabilities::default() {
                record.serialize_entry(key, capabilities)?;
            }
        }
        if !self.denied.is_empty() {
            record.serialize_entry("denied", &self.denied)?;
        }
        if let Some(project) = &self.project {
            record.serialize_entry("project", &**project)?;
        }
        if let Some(paths) = &self.paths {
            record.serialize_entry("only_paths", paths)?;
        }
        if let Some(hosts) = &self.hosts {
            record.serialize_entry("only_hosts", hosts)?;
        }
        if let Some(commands) = &self.commands {
            record.serialize_entry("only_commands", commands)?;
        }
        if self.runs_unconfined_commands() {
            record.serialize_entry("unconfined", &true)?;
        }
        if let answers @ [_, ..] = self.answers.lock().as_slice() {
            record.serialize_entry("answers", answers)?;
        }
        record.serialize_entry("limits", &self.limits)?;
        record.end()
    }
}
