//! What a person has agreed to for one neuro.

use neo_protocol::Failure;
use serde::{Deserialize, Serialize};

use crate::{Capabilities, Denial, HostPattern, Limits, Manifest, PathGlob};

pub(crate) const REPLACES: &str = "replace the bundled neuro of that name";

/// Stored as JSON, so its fields are part of the database's format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Consent {
    Granted {
        capabilities: Box<Capabilities>,
        limits: Limits,
        /// Files and hosts that a wildcard does not cover, added by name.
        allowed: Box<Capabilities>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        denied: Vec<Denial>,
        /// For an installed neuro: a person was shown the descriptions that it has now.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        was_read: bool,
    },
    Revoked,
}

/// Where a neuro stands with the person.
#[derive(Debug, Clone, Default)]
pub struct ConsentState {
    pub bundled: bool,
    pub installed: bool,
    pub replaces_bundled: bool,
    pub consent: Option<Consent>,
}

impl Consent {
    /// Agrees to all that the manifest requests now, and to each `KIND=VALUE` in `allow`. What an
    /// `earlier` consent allowed by name or denied is kept.
    pub fn grant(
        manifest: &Manifest,
        earlier: Option<Self>,
        allow: &[String],
    ) -> Result<Self, String> {
        let (mut allowed, denied, was_read) = match earlier {
            Some(Self::Granted {
                allowed,
                denied,
                was_read,
                ..
            }) => (allowed, denied, was_read),
            _ => Default::default(),
        };
        for entry in allow {
            add(&mut allowed, manifest, entry).map_err(|why| format!("--allow {entry}: {why}"))?;
        }
        Ok(Self::Granted {
            capabilities: Box::new(manifest.capabilities.clone()),
            limits: manifest.limits,
            allowed,
            denied,
            was_read,
        })
    }

    pub fn denied(&self) -> &[Denial] {
        match self {
            Self::Granted { denied, .. } => denied,
            Self::Revoked => &[],
        }
    }

    /// In place of what it denied before.
    pub fn denying(mut self, denials: impl IntoIterator<Item = Denial>) -> Self {
        if let Self::Granted { denied, .. } = &mut self {
            denied.clear();
            for denial in denials {
                denied.retain(|listed| *listed != denial);
                denied.push(denial);
            }
        }
        self
    }

    pub fn read(mut self, by_a_person: bool) -> Self {
        if let Self::Granted { was_read, .. } = &mut self {
            *was_read = by_a_person;
        }
        self
    }

    pub fn was_read(&self) -> bool {
        matches!(self, Self::Granted { was_read: true, .. })
    }
}

fn add(allowed: &mut Capabilities, manifest: &Manifest, entry: &str) -> Result<(), String> {
    fn push<T: TryFrom<String, Error = String> + PartialEq>(
        list: &mut Vec<T>,
        value: &str,
    ) -> Result<(), String> {
        let value = value.to_owned().try_into()?;
        list.retain(|listed| *listed != value);
        list.push(value);
        Ok(())
    }
    let requested = &manifest.capabilities;
    let is_open = manifest.reaches_beyond_its_lists();
    match entry.split_once('=') {
        Some(("hosts", host)) if is_open => push(&mut allowed.hosts, host),
        Some(("post", host)) if is_open => push(&mut allowed.post, host),
        Some(("read", glob)) if is_open || requested.readable().any(PathGlob::has_wildcard) => {
            push(&mut allowed.read, glob)
        }
        Some(("write", glob)) if is_open || requested.write.iter().any(PathGlob::has_wildcard) => {
            push(&mut allowed.write, glob)
        }
        Some(("hosts", host)) if requested.reachable().any(HostPattern::is_any) => {
            push(&mut allowed.hosts, host)
        }
        Some(("post", host)) if requested.post.iter().any(HostPattern::is_any) => {
            push(&mut allowed.post, host)
        }
        Some((kind @ ("read" | "write" | "hosts" | "post"), _)) => Err(format!(
            "the manifest has no wildcard under `{kind}` for this to extend; add it to the manifest"
        )),
        _ => Err("write it as read=GLOB, write=GLOB, hosts=HOST or post=HOST".into()),
    }
}

impl ConsentState {
    /// Whether its consent decides anything, and so must be looked up.
    pub fn matters(manifest: &Manifest, replaces_bundled: bool) -> bool {
        replaces_bundled || manifest.requests_anything()
    }

    /// Refuses a neuro whose request the person has not agreed to.
    pub fn check(&self, manifest: &Manifest) -> Result<(), Failure> {
        let name = &manifest.name;
        let wishes = self.wishes(manifest).join("; ");
        if let Some(key) = manifest.capabilities.reserved().filter(|_| !self.bundled) {
            return Err(Failure::denied(format!(
                "`{name}` asks for `{key}`, which only bundled neuros have"
            ))
            .remedy("remove that from its neuro.toml"));
        }
        let refusal = match &self.consent {
            Some(Consent::Revoked)
                if self.installed || Self::matters(manifest, self.replaces_bundled) =>
            {
                format!("consent for `{name}` was revoked")
            }
            _ if wishes.is_empty() => return Ok(()),
            Some(_) => format!("`{name}` now also asks to {wishes}"),
            None => format!("`{name}` needs your consent to {wishes}"),
        };
        Err(Failure::denied(refusal).remedy(format!("to allow it, run `neo skill grant {name}`")))
    }

    /// What it asks for that the person has neither agreed to nor revoked, in plain words.
    pub fn wishes(&self, manifest: &Manifest) -> Vec<String> {
        match &self.consent {
            _ if self.bundled => Vec::new(),
            Some(Consent::Revoked) => Vec::new(),
            Some(Consent::Granted {
                capabilities,
                limits,
                ..
            }) => manifest.beyond(capabilities, limits),
            None => {
                let replaces = self.replaces_bundled.then(|| REPLACES.to_owned());
                manifest
                    .describe_request()
                    .into_iter()
                    .chain(replaces)
                    .collect()
            }
        }
    }

    pub fn denied(&self) -> &[Denial] {
        self.consent.as_ref().map_or(&[], Consent::denied)
    }

    /// What the manifest asks for and the person has not denied.
    pub fn remainder(&self, manifest: &Manifest) -> Capabilities {
        crate::denial::cut(manifest, self.denied()).0
    }

    /// What the manifest asks for and the person has not denied, in plain words.
    pub fn describe_rights(&self, manifest: &Manifest) -> Vec<String> {
        let (capabilities, limits) = crate::denial::cut(manifest, self.denied());
        [capabilities.describe(), limits.describe_excess()].concat()
    }

    /// What the person added by name.
    pub fn allowed(&self) -> Option<&Capabilities> {
        match &self.consent {
            Some(Consent::Granted { allowed, .. }) => Some(allowed),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::tests::manifest;

    fn covered(granted: &str, now: &str) -> bool {
        let consent = Consent::grant(&manifest(granted), None, &[]).unwrap();
        let stored = serde_json::from_str(&serde_json::to_string(&consent).unwrap()).unwrap();
        ConsentState {
            consent: Some(stored),
            ..ConsentState::default()
        }
        .check(&manifest(now))
        .is_ok()
    }

    #[test]
    fn consent_covers_the_same_or_less_but_never_more() {
        let granted = "[capabilities]\nwrite = ['docs/**']\nhosts = ['*']\n[limits]\nmemory = '1GiB'\nfuel = 5";
        assert!(covered(granted, granted));
        assert!(covered(
            granted,
            "[capabilities]\nread = ['docs/a.md']\nhosts = ['example.com']"
        ));
        for wider in [
            "read = ['**']",
            "read = ['docs/.env']",
            "hosts = ['localhost']",
            "post = ['*']",
            "model = true",
        ] {
            assert!(
                !covered(granted, &format!("[capabilities]\n{wider}")),
                "{wider}"
            );
        }
        assert!(!covered(granted, "[limits]\nmemory = '2GiB'"));
    }

    #[test]
    fn a_name_can_be_added_only_under_a_wildcard() {
        let allow = ["hosts=http://127.0.0.1:9000".to_owned()];
        assert!(Consent::grant(&manifest("[capabilities]\nhosts = ['*']"), None, &allow).is_ok());
        assert!(
            Consent::grant(&manifest("[capabilities]\nhosts = ['a.com']"), None, &allow).is_err()
        );
    }
}
