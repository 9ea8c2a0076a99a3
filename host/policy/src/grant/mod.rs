//! One call's rights: the manifest's request, cut down by consent, profile, mode and params.

mod files;
mod footprint;
mod net;
mod scope;

use std::path::PathBuf;
use std::sync::Arc;

pub use files::FileRights;
pub use footprint::Footprint;
use neo_protocol::{Failure, Object};
pub use net::NetRights;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::mode::{Action, Ruling};
use crate::{Capabilities, HostPattern, Limits, Manifest, Mode, Profile, Secret, Standing};

/// What every call of a turn shares.
#[derive(Debug)]
pub struct Setting {
    pub profile: Profile,
    pub mode: Mode,
    /// The person answered the mode's questions in advance, with `--yes`.
    pub assume_yes: bool,
    /// The absolute paths that the workspace goes by: with links resolved, and as it was given.
    pub workspace_paths: Vec<PathBuf>,
}

impl Setting {
    pub fn new(profile: Profile, mode: Mode) -> Self {
        Self { profile, mode, assume_yes: false, workspace_paths: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    Model,
    Store,
    Conversation,
}

#[derive(Debug)]
pub struct Grant {
    manifest: Arc<Manifest>,
    bundled: bool,
    allowed: Capabilities,
    mode: Mode,
    assume_yes: bool,
    /// The call's `format = "path"` inputs. With none, the globs alone decide.
    paths: Option<Vec<String>>,
    /// Likewise for `format = "uri"`.
    hosts: Option<Vec<HostPattern>>,
}

impl Grant {
    /// Grants a call its rights, or refuses it. Absolute paths in the bound `params` are rewritten
    /// to what the guest will see.
    pub fn new(
        manifest: &Arc<Manifest>,
        standing: &Standing,
        setting: &Setting,
        params: &mut Object,
    ) -> Result<Self, Failure> {
        if !setting.profile.allows(&manifest.name) {
            let profile = &setting.profile.name;
            return Err(Failure::denied(format!(
                "the profile `{profile}` does not allow `{}`",
                manifest.name
            ))
            .remedy("add it to the profile's `neuros`, or choose another with --profile"));
        }
        standing.check(manifest)?;
        Ok(Self {
            paths: scope::of_format(manifest, params, "path", |path| {
                scope::path(path, &setting.workspace_paths)
            })?,
            hosts: scope::of_format(manifest, params, "uri", scope::host)?,
            manifest: manifest.clone(),
            bundled: standing.bundled,
            allowed: standing.allowed().cloned().unwrap_or_default(),
            mode: setting.mode,
            assume_yes: setting.assume_yes,
        })
    }

    pub fn limits(&self) -> Limits {
        self.manifest.limits
    }

    pub fn touches_files(&self) -> bool {
        self.requested().readable().next().is_some()
    }

    pub fn touches_network(&self) -> bool {
        self.requested().reachable().next().is_some()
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
        let (granted, key) = match capability {
            Capability::Model => (self.requested().model, "model"),
            Capability::Store => (self.requested().store, "store"),
            Capability::Conversation => (self.requested().conversation, "conversation"),
        };
        if granted {
            return Ok(());
        }
        Err(self.unrequested(format!("it may not use the {key}"), &format!("{key} = true")))
    }

    fn requested(&self) -> &Capabilities {
        &self.manifest.capabilities
    }

    /// A refusal that this line in the manifest would lift.
    fn unrequested(&self, what: String, line: &str) -> Failure {
        if self.bundled {
            return Failure::denied(what);
        }
        let name = &self.manifest.name;
        Failure::denied(what).remedy(format!(
            "to allow it, add `{line}` under [capabilities] in its neuro.toml, then run `neo skill grant {name}`"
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

    fn check_mode(&self, action: Action, what: impl FnOnce() -> String) -> Result<(), Failure> {
        let mode = self.mode;
        let refusal = match mode.rule(action) {
            Ruling::Yes => return Ok(()),
            Ruling::Ask if self.assume_yes => return Ok(()),
            Ruling::Ask => Failure::denied(format!("{} without a yes in {mode} mode", what()))
                .remedy("to allow it, start Neo with --yes"),
            Ruling::No => Failure::denied(format!("{} in {mode} mode", what()))
                .remedy("to allow it, start Neo with a looser --mode"),
        };
        Err(refusal)
    }
}

/// For the audit trail: the request, and all that widened or narrowed it.
impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_map(None)?;
        record.serialize_entry("mode", self.mode.name())?;
        if self.assume_yes {
            record.serialize_entry("yes", &true)?;
        }
        for (key, capabilities) in [("capabilities", self.requested()), ("allowed", &self.allowed)] {
            if *capabilities != Capabilities::default() {
                record.serialize_entry(key, capabilities)?;
            }
        }
        if let Some(paths) = &self.paths {
            record.serialize_entry("only_paths", paths)?;
        }
        if let Some(hosts) = &self.hosts {
            record.serialize_entry("only_hosts", hosts)?;
        }
        record.serialize_entry("limits", &self.manifest.limits)?;
        record.end()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Consent;
    use crate::manifest::tests::manifest;

    pub fn setting(mode: Mode) -> Setting {
        let profile = Profile::parse("p", "{}").unwrap();
        Setting { profile, mode, assume_yes: false, workspace_paths: vec!["/work".into()] }
    }

    pub fn grant(
        rest: &str,
        allow: &[&str],
        setting: &Setting,
        params: Value,
    ) -> Result<Arc<Grant>, Failure> {
        let manifest = Arc::new(manifest(rest));
        let allow: Vec<String> = allow.iter().map(|entry| entry.to_string()).collect();
        let consent = Some(Consent::grant(&manifest, None, &allow).unwrap());
        let standing = Standing { bundled: false, replaces_bundled: false, consent };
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
        assert!(grant("", &[], &Setting { profile, ..setting(Mode::Balanced) }, json!({})).is_err());
    }
}
