//! One call's rights: the manifest's request, cut down by consent, profile, mode and params.

mod asks;
mod commands;
mod exposure;
mod files;
mod footprint;
mod net;
mod scope;
mod terms;

use std::sync::Arc;

pub use asks::Ask;
pub use commands::command_line;
pub use files::FileRights;
pub use footprint::Footprint;
use neo_protocol::{Failure, Object};
pub use net::NetRights;
pub use scope::GuestRoot;
use serde::ser::{Serialize, SerializeMap, Serializer};
pub use terms::Terms;

use crate::mode::{Action, Ruling};
use crate::{Capabilities, ConsentState, Denial, HostPattern, Limits, Manifest, Mode, Profile, Secret};

const READ_ONLY: &str = "a read-only agent may change nothing";

/// What every call of a turn shares.
#[derive(Debug, Clone)]
pub struct PolicyContext {
    pub profile: Arc<Profile>,
    pub mode: Mode,
    /// The person answered the mode's questions in advance, with `--yes`.
    pub assume_yes: bool,
    /// For an explorer, which changes nothing whatever the mode allows.
    pub read_only: bool,
    pub root: GuestRoot,
}

impl PolicyContext {
    pub fn new(profile: Profile, mode: Mode) -> Self {
        Self {
            profile: Arc::new(profile),
            mode,
            assume_yes: false,
            read_only: false,
            root: GuestRoot::default(),
        }
    }
}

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
    manifest: Arc<Manifest>,
    bundled: bool,
    installed: bool,
    /// What denials have left of the request, if there are any.
    remainder: Option<Box<Capabilities>>,
    denied: Vec<Denial>,
    allowed: Capabilities,
    limits: Limits,
    mode: Mode,
    read_only: bool,
    /// There is a yes to whatever the mode asks.
    approved: bool,
    project: Option<Arc<str>>,
    /// The call's `format = "path"` inputs, from the workspace. With none, the globs alone decide.
    paths: Option<Vec<String>>,
    /// Likewise for `format = "uri"`.
    hosts: Option<Vec<HostPattern>>,
    /// Likewise for `format = "command"`.
    commands: Option<Vec<Vec<String>>>,
}

impl Grant {
    /// Grants a call its rights, or refuses it. Absolute paths in the bound `params` are rewritten
    /// to what the guest will see.
    pub fn new(
        manifest: &Arc<Manifest>,
        standing: &ConsentState,
        setting: &PolicyContext,
        params: &mut Object,
    ) -> Result<Self, Failure> {
        if !setting.profile.allows(&manifest.name) {
            let profile = &setting.profile.name;
            return Err(Failure::denied(format!(
                "the profile `{profile}` does not allow `{}`",
                manifest.name
            ))
            .remedy("add it to the profile's `neuros`, or choose another with /profile or --profile"));
        }
        standing.check(manifest)?;
        let denied = standing.denied().to_vec();
        let (remainder, limits) = (!denied.is_empty()).then(|| crate::denial::cut(manifest, &denied)).unzip();
        Ok(Self {
            paths: scope::of_format(manifest, params, "path", |path| setting.root.read(path))?,
            project: setting.root.project.clone(),
            hosts: scope::of_format(manifest, params, "uri", scope::host)?,
            commands: scope::commands(manifest, params)?,
            manifest: manifest.clone(),
            bundled: standing.bundled,
            installed: standing.installed,
            remainder: remainder.map(Box::new),
            denied,
            allowed: standing.allowed().cloned().unwrap_or_default(),
            limits: limits.unwrap_or(manifest.limits),
            mode: setting.mode,
            read_only: setting.read_only,
            approved: setting.assume_yes,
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
            approved: false,
            project: None,
            paths: None,
            hosts: None,
            commands: None,
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The same grant, with no limit above its default.
    pub fn without_raised_limits(self) -> Self {
        Self { limits: self.limits.at_most_default(), ..self }
    }

    pub fn with_fuel_at_most(self, fuel: u64) -> Self {
        Self { limits: Limits { fuel: fuel.min(self.limits.fuel), ..self.limits }, ..self }
    }

    /// The neuro's. It is empty for a call that Neo makes for itself.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn is_bundled(&self) -> bool {
        self.bundled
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
        self.requested().reachable().next().is_some() || self.runs_commands()
    }

    /// The names of the secrets whose placeholders it gets.
    pub fn secrets(&self) -> &[String] {
        &self.requested().secrets
    }

    /// Refuses a call that needs a secret which has not been set.
    pub fn check_secrets(&self, set: &[Secret]) -> Result<(), Failure> {
        let Some(name) = self.secrets().iter().find(|name| set.iter().all(|secret| secret.name != **name))
        else {
            return Ok(());
        };
        let host = self.requested().reachable().find(|host| !host.is_any());
        let host =
            host.map_or_else(|| "HOST".to_owned(), |host| neo_protocol::text::shell_word(&host.to_string()));
        Err(Failure::denied(format!("it needs the secret {name}, which is not set"))
            .remedy(format!("to set it, run `neo secret set {name} --host {host}`")))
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
        Err(self.unrequested(format!("it may not use the {key}"), &format!("{key} = true")))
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

    fn requested(&self) -> &Capabilities {
        self.remainder.as_deref().unwrap_or(&self.manifest.capabilities)
    }

    /// A refusal that this line in the manifest would lift.
    fn unrequested(&self, what: String, line: &str) -> Failure {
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

    fn withheld(&self, what: String) -> Failure {
        let (name, denied) = (
            &self.manifest.name,
            self.denied.iter().cloned().map(String::from).collect::<Vec<_>>().join(", "),
        );
        Failure::denied(what).remedy(format!(
            "you denied it {denied}; to grant all that it asks for, run `neo skill grant {name}`"
        ))
    }

    /// A refusal that naming the file or host in a grant would lift.
    fn unnamed(&self, what: String, kind: &str, value: &str) -> Failure {
        // The value may be the guest's own text, and the person may paste this into a shell.
        let value = neo_protocol::text::shell_word(value);
        let name = &self.manifest.name;
        Failure::denied(what)
            .remedy(format!("to allow it, run `neo skill grant {name} --allow {kind}={value}`"))
    }

    fn rule(&self, action: Action) -> Ruling {
        if self.read_only && action != Action::Get { Ruling::No } else { self.mode.rule(action) }
    }

    fn check_mode(&self, action: Action, what: impl FnOnce() -> String) -> Result<(), Failure> {
        let mode = self.mode;
        let refusal = match self.rule(action) {
            Ruling::Yes => return Ok(()),
            Ruling::Ask if self.approved => return Ok(()),
            Ruling::Ask => Failure::denied(format!("{} without a yes in {mode} mode", what()))
                .remedy("to allow it, answer in a chat or at a terminal, or start Neo with --yes"),
            Ruling::No if self.read_only => Failure::denied(format!("{}: {READ_ONLY}", what())),
            Ruling::No => Failure::denied(format!("{} in {mode} mode", what()))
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
        for (key, capabilities) in [("capabilities", self.requested()), ("allowed", &self.allowed)] {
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
        record.serialize_entry("limits", &self.limits)?;
        record.end()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Consent;
    use crate::manifest::tests::manifest;

    pub fn setting(mode: Mode) -> PolicyContext {
        let profile = Profile::parse("p", "{}").unwrap();
        let root = GuestRoot { workspace_paths: ["/work".into()].into(), project: None };
        PolicyContext { root, ..PolicyContext::new(profile, mode) }
    }

    pub fn grant(
        rest: &str,
        allow: &[&str],
        setting: &PolicyContext,
        params: Value,
    ) -> Result<Arc<Grant>, Failure> {
        let manifest = Arc::new(manifest(rest));
        let allow: Vec<String> = allow.iter().map(|entry| entry.to_string()).collect();
        let consent = Some(Consent::grant(&manifest, None, &allow).unwrap());
        let standing = ConsentState { consent, ..ConsentState::default() };
        Grant::new(&manifest, &standing, setting, &mut params.as_object().cloned().unwrap()).map(Arc::new)
    }

    #[test]
    fn a_capability_is_off_when_absent() {
        let grant =
            grant("[capabilities]\nstore = true", &[], &setting(Mode::Autonomous), json!({})).unwrap();
        assert!(grant.check(Capability::Store).is_ok());
        assert!(grant.check(Capability::Model).unwrap_err().remedy.unwrap().contains("`model = true`"));
    }

    #[test]
    fn a_profile_forbids_what_it_hides() {
        let profile = Profile::parse("p", r#"{"neuros": "other"}"#).unwrap();
        assert!(grant("", &[], &PolicyContext::new(profile, Mode::Balanced), json!({})).is_err());
    }
}
