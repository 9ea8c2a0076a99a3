//! Neuros as a person manages them: finding, listing, granting and revoking.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_policy::{Capabilities, CommandSettings, Consent, Denial, Manifest, RequestedRight};
use neo_protocol::{Failure, text};
use neo_registry::{Change, Listing, Neuro, Origin, Package, Pin, Problem, Registry, Unavailable};
use neo_store::Store;
use serde::Serialize;
use tokio::sync::broadcast::error::RecvError;
use utoipa::ToSchema;

use super::consent::{Consents, change_to, denials};
use super::origins::Origins;
use super::signatures::Signatures;

/// A manifest, and where its neuro stands.
#[derive(Debug, Serialize, ToSchema)]
pub struct Described {
    #[serde(flatten)]
    pub manifest: Arc<Manifest>,
    /// `bundled`, or its folder.
    pub origin: String,
    /// Whether a person has agreed to all that it requests.
    pub granted: bool,
    /// Files and hosts that the person added by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Capabilities>,
    /// What the person withheld.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub denied: Vec<Denial>,
    /// What it asks for and is not denied, in plain words.
    pub rights: Vec<String>,
    /// All that it asks for, a right at a time.
    pub requests: Vec<RequestedRight>,
    /// Only for a stranger's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<Installed>,
    /// Why its last good version runs in place of what is on disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Other code of this name left data behind, which this one has only if the person gives it that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_earlier_data: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Installed {
    #[serde(flatten)]
    pub pin: Arc<Pin>,
    pub signed: bool,
    /// A person read its descriptions. Until then, they count as untrusted data.
    pub was_read: bool,
}

pub(crate) struct Catalog {
    /// Whether a skill's scripts can run depends on these.
    pub(super) commands: Arc<CommandSettings>,
    pub registry: Arc<Registry>,
    pub consents: Consents,
    pub origins: Origins,
    pub signatures: Signatures,
    store: Arc<Store>,
}

impl Catalog {
    pub fn new(
        registry: Arc<Registry>,
        store: Arc<Store>,
        commands: Arc<CommandSettings>,
    ) -> Arc<Self> {
        Arc::new(Self {
            commands,
            consents: Consents {
                store: store.clone(),
                registry: registry.clone(),
            },
            origins: Origins {
                store: store.clone(),
                registry: registry.clone(),
            },
            signatures: Signatures::default(),
            registry,
            store,
        })
    }

    /// Gives a neuro the data that an earlier one of its name left behind.
    pub async fn inherit_data(&self, name: &str) -> Result<(), Failure> {
        let origin = self.listing(name).await?.origin.to_string();
        if self.store.inherit_data(name.into(), origin).await? {
            return Ok(());
        }
        Err(Failure::invalid_input(format!(
            "no earlier `{name}` left any data; grant it without --inherit-data"
        )))
    }

    /// A neuro's current version, compiled.
    pub async fn load(&self, name: &str) -> Result<Arc<Neuro>, Failure> {
        let neuro = self
            .registry
            .get(name)
            .await
            .map_err(|unavailable| match unavailable {
                Unavailable::Broken(why) => Failure::failed(why),
                Unavailable::Unknown => self.unknown(name),
            })?;
        if matches!(neuro.origin, Origin::Path(_)) && self.consents.is_needed_by(&neuro) {
            self.origins
                .attach_version(&neuro.origin, &neuro.version)
                .await?;
        }
        Ok(neuro)
    }

    /// Every neuro that has a working version, by name. Nothing is compiled.
    pub async fn describe_all(&self) -> Result<Vec<Described>, Failure> {
        self.registry.refresh().await;
        self.origins.attach_returned().await?;
        let problems = self.registry.problems();
        self.registry
            .list()
            .into_iter()
            .map(|listing| self.described(listing, &problems))
            .collect()
    }

    pub async fn describe(&self, name: &str) -> Result<Described, Failure> {
        self.described(self.listing(name).await?, &self.registry.problems())
    }

    /// The folder of the neuro with this name, even one that is not built yet.
    pub fn folder_of(&self, name: &str) -> Result<PathBuf, Failure> {
        self.registry
            .folder_of(name)
            .ok_or_else(|| match self.registry.knows(name) {
                true => Failure::invalid_input(format!(
                    "`{name}` has no source folder; make your own with `neo skill new`"
                )),
                false => self.unknown(name),
            })
    }

    /// The neuros that a name stands for: itself, or all of the foreign component that is called so.
    pub fn members(&self, name: &str) -> Vec<String> {
        let family = self.registry.family(name);
        if family.is_empty() {
            vec![name.to_owned()]
        } else {
            family
        }
    }

    /// Compiles what was just built for a folder, to prove that it loads before it replaces anything.
    pub async fn try_package(
        &self,
        package: &Package,
        folder: &Path,
    ) -> Result<Vec<Arc<Neuro>>, Failure> {
        self.registry
            .try_package(package, folder)
            .await
            .map_err(Failure::failed)
    }

    /// Agrees to what a neuro requests now but for `deny`, and to each `KIND=VALUE` in `allow`. What was denied
    /// before stays so if `stays_denied` says so.
    pub async fn grant(
        &self,
        name: &str,
        allow: &[String],
        deny: &[String],
        stays_denied: impl Fn(&Denial) -> bool + Send + 'static,
    ) -> Result<Described, Failure> {
        let listing = self.listing(name).await?;
        self.origins.attach(&listing.origin).await?;
        let manifest = listing.manifest.clone();
        let allow = allow.to_vec();
        let deny = deny.to_vec();
        let decide = move |earlier| {
            let consent =
                Consent::grant(&manifest, earlier, &allow).map_err(Failure::invalid_input)?;
            let mut kept = consent.denied().to_vec();
            kept.retain(stays_denied);
            let denied = denials(&manifest, &kept, &deny)?;
            Ok(change_to(&consent.denying(denied)))
        };
        self.consents.change(&listing, decide).await?;
        self.described(listing, &self.registry.problems())
    }

    /// Also takes back every answer that stands for it.
    pub async fn revoke(&self, name: &str) -> Result<Described, Failure> {
        let listing = self.listing(name).await?;
        self.origins.attach(&listing.origin).await?;
        self.consents.withdraw(&listing).await?;
        self.described(listing, &self.registry.problems())
    }

    /// Loads neuros as they are saved, and tells `on_change`. Runs until it is dropped.
    pub fn watch<F: Fn(&Change) + Send>(
        self: &Arc<Self>,
        on_change: F,
    ) -> impl Future<Output = ()> + Send + use<F> {
        let catalog = self.clone();
        let mut changes = self.registry.changes();
        let watching = self.registry.clone().watch();
        let telling = async move {
            loop {
                let change = changes.recv().await;
                // If this fails, the next start or the next call does it.
                let _ = match &change {
                    Ok(Change::Removed { .. }) | Err(RecvError::Lagged(_)) => {
                        catalog.origins.detach_missing().await
                    }
                    Ok(Change::Live { name, .. }) => catalog.load(name).await.map(drop),
                    _ => Ok(()),
                };
                match change {
                    Ok(change) => on_change(&change),
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        };
        async { futures::future::join(watching, telling).await.0 }
    }

    pub fn unknown(&self, name: &str) -> Failure {
        self.unknown_among(name, &self.registry.list())
    }

    /// Suggests only one of `listed`.
    pub fn unknown_among(&self, name: &str, listed: &[Listing]) -> Failure {
        let family = self.registry.family(name);
        if !family.is_empty() {
            return Failure::invalid_input(format!(
                "`{name}` is a component; name one of its neuros: {}",
                text::some_of(&family)
            ));
        }
        let advice = text::suggest(
            name,
            listed.iter().map(|listing| listing.manifest.name.as_str()),
        );
        let broken: String = self
            .registry
            .problems_of(name)
            .iter()
            .take(3)
            .map(|problem| format!("\nIt may be this broken one: {problem}"))
            .collect();
        Failure::invalid_input(format!(
            "unknown neuro `{}`; {advice}{broken}",
            text::shorten(name, 80)
        ))
    }

    pub async fn listing(&self, name: &str) -> Result<Listing, Failure> {
        self.registry.refresh().await;
        self.origins.attach_returned().await?;
        match self.registry.listing(name) {
            Some(listing) => Ok(listing),
            // This says why it is not listed.
            None => self.load(name).await.map(|neuro| neuro.listing()),
        }
    }

    fn described(&self, listing: Listing, problems: &[Problem]) -> Result<Described, Failure> {
        let state = self.consents.state(&listing)?;
        let Listing {
            manifest,
            origin,
            installed,
        } = listing;
        let was_read = state.consent.as_ref().is_some_and(Consent::was_read);
        let problem = problems
            .iter()
            .find(|problem| matches!(&origin, Origin::Path(path) if *path == problem.path));
        Ok(Described {
            origin: origin.to_string(),
            granted: state.check(&manifest).is_ok(),
            has_earlier_data: manifest.capabilities.store
                && self.store.has_earlier_data(&manifest.name)?,
            allowed: state
                .allowed()
                .filter(|allowed| **allowed != Capabilities::default())
                .cloned(),
            denied: state.denied().to_vec(),
            rights: state.describe_rights(&manifest),
            requests: state.requests(&manifest),
            installed: installed.map(|pin| Installed {
                signed: pin.publisher.is_some(),
                pin,
                was_read,
            }),
            problem: problem
                .filter(|problem| problem.last_good_runs)
                .map(|problem| problem.message.clone()),
            manifest,
        })
    }
}
