//! Neuros as a person manages them: finding, listing, granting and revoking.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use neo_policy::{Capabilities, Consent, ConsentState, Denial, Manifest};
use neo_protocol::{Failure, text};
use neo_registry::{Listing, Origin, Pin, Unavailable};
use neo_store::ConsentChange;
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;

use crate::{Change, Neuro, Package, Problem, Runtime};

/// A manifest, and where its neuro stands.
#[derive(Debug, Serialize)]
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
    pub denied: Vec<Denial>,
    /// What it asks for and is not denied, in plain words.
    pub rights: Vec<String>,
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

#[derive(Debug, Serialize)]
pub struct Installed {
    #[serde(flatten)]
    pub pin: Arc<Pin>,
    pub signed: bool,
    /// A person read its descriptions. Until then, they count as untrusted data in every plan.
    pub was_read: bool,
}

impl Runtime {
    /// A neuro's current version, compiled.
    pub async fn load(&self, name: &str) -> Result<Arc<Neuro>, Failure> {
        let neuro = self.0.registry.get(name).await.map_err(|unavailable| match unavailable {
            Unavailable::Broken(why) => Failure::failed(why),
            Unavailable::Unknown => self.unknown(name),
        })?;
        self.attach_neuro(&neuro).await?;
        Ok(neuro)
    }

    /// Every neuro that has a working version, by name. Nothing is compiled.
    pub async fn neuros(&self) -> Result<Vec<Described>, Failure> {
        self.0.registry.refresh().await;
        self.attach_returned_origins().await?;
        let problems = self.problems();
        self.0.registry.list().into_iter().map(|listing| self.described(listing, &problems)).collect()
    }

    pub async fn describe(&self, name: &str) -> Result<Described, Failure> {
        self.described(self.listing(name).await?, &self.problems())
    }

    /// Each place whose files are not what runs, and why.
    pub fn problems(&self) -> Vec<Problem> {
        self.0.registry.problems()
    }

    /// Those that may be why a name does not run what the person saved.
    pub fn problems_of(&self, name: &str) -> Vec<Problem> {
        self.0.registry.problems_of(name)
    }

    /// The folder of the neuro with this name, even one that is not built yet.
    pub fn folder_of(&self, name: &str) -> Result<PathBuf, Failure> {
        self.0.registry.folder_of(name).ok_or_else(|| match self.0.registry.knows(name) {
            true => Failure::invalid_input(format!(
                "`{name}` has no source folder; make your own with `neo skill new`"
            )),
            false => self.unknown(name),
        })
    }

    /// The neuros that a name stands for: itself, or all of the foreign component that is called so.
    pub fn members(&self, name: &str) -> Vec<String> {
        let family = self.0.registry.family(name);
        if family.is_empty() { vec![name.to_owned()] } else { family }
    }

    /// Compiles what was just built for a folder, to prove that it loads before it replaces anything.
    pub async fn try_package(&self, package: &Package, folder: &Path) -> Result<Vec<Arc<Neuro>>, Failure> {
        self.0.registry.try_package(package, folder).await.map_err(Failure::failed)
    }

    /// Agrees to what a neuro requests now but for `deny`, and to each `KIND=VALUE` in `allow`. With
    /// neither, what was denied before is granted too.
    pub async fn grant(&self, name: &str, allow: &[String], deny: &[String]) -> Result<Described, Failure> {
        let listing = self.listing(name).await?;
        self.attach_origin(&listing.origin).await?;
        let (manifest, allow, deny) = (listing.manifest.clone(), allow.to_vec(), deny.to_vec());
        let decide = move |earlier| {
            let consent = Consent::grant(&manifest, earlier, &allow).map_err(Failure::invalid_input)?;
            let kept = if allow.is_empty() && deny.is_empty() { &[] } else { consent.denied() };
            let denied = denials(&manifest, kept, &deny)?;
            Ok(change_to(&consent.denying(denied)))
        };
        self.change_consent(&listing, decide).await?;
        self.described(listing, &self.problems())
    }

    /// Agrees to the version that the person was shown, whatever has been saved since.
    pub(crate) async fn consent_to(&self, neuro: &Neuro) -> Result<(), Failure> {
        let manifest = neuro.manifest.clone();
        let decide =
            move |earlier| Ok(change_to(&Consent::grant(&manifest, earlier, &[]).map_err(Failure::failed)?));
        self.change_consent(&neuro.listing(), decide).await
    }

    /// Also takes back every answer that stands for it.
    pub async fn revoke(&self, name: &str) -> Result<Described, Failure> {
        let listing = self.listing(name).await?;
        self.attach_origin(&listing.origin).await?;
        self.withdraw_consent(&listing).await?;
        self.described(listing, &self.problems())
    }

    pub(crate) async fn withdraw_consent(&self, listing: &Listing) -> Result<(), Failure> {
        let revoked = ConsentChange { drops_answers: true, ..change_to(&Consent::Revoked) };
        self.change_consent(listing, |_| Ok(revoked)).await
    }

    /// Each swap, broken save and removal from now on. [`Self::watch`] must be running.
    pub fn changes(&self) -> tokio::sync::broadcast::Receiver<Change> {
        self.0.registry.changes()
    }

    /// Loads neuros as they are saved, and tells `on_change`. Runs until it is dropped.
    pub fn watch<F: Fn(&Change) + Send>(&self, on_change: F) -> impl Future<Output = ()> + Send + use<F> {
        let (runtime, mut changes) = (self.clone(), self.0.registry.changes());
        let watching = self.0.registry.clone().watch();
        let telling = async move {
            loop {
                let change = changes.recv().await;
                // If this fails, the next start or the next call does it.
                let _ = match &change {
                    Ok(Change::Removed { .. }) | Err(RecvError::Lagged(_)) => {
                        runtime.detach_missing_origins().await
                    }
                    Ok(Change::Live { name, .. }) => runtime.load(name).await.map(drop),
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

    /// If not, it has no rights, and nobody's consent or trust comes into it.
    pub(crate) fn has_a_standing(&self, neuro: &Neuro) -> bool {
        neuro.installed.is_some()
            || ConsentState::matters(&neuro.manifest, self.replaces_bundled(&neuro.manifest, &neuro.origin))
    }

    fn replaces_bundled(&self, manifest: &Manifest, origin: &Origin) -> bool {
        *origin != Origin::Bundled && self.0.registry.is_bundled(&manifest.name)
    }

    pub(crate) fn standing(
        &self,
        Listing { manifest, origin, installed }: &Listing,
    ) -> Result<ConsentState, Failure> {
        let (installed, replaces_bundled) = (installed.is_some(), self.replaces_bundled(manifest, origin));
        let matters = installed || ConsentState::matters(manifest, replaces_bundled);
        let consent = if matters { self.consent(&manifest.name, origin)? } else { None };
        Ok(ConsentState { bundled: !matches!(origin, Origin::Path(_)), installed, replaces_bundled, consent })
    }

    pub(crate) fn unknown(&self, name: &str) -> Failure {
        self.unknown_among(name, &self.0.registry.list())
    }

    /// Suggests only one of `listed`.
    pub(crate) fn unknown_among(&self, name: &str, listed: &[Listing]) -> Failure {
        let family = self.0.registry.family(name);
        if !family.is_empty() {
            return Failure::invalid_input(format!(
                "`{name}` is a component; name one of its neuros: {}",
                text::some_of(&family)
            ));
        }
        let advice = text::suggest(name, listed.iter().map(|listing| listing.manifest.name.as_str()));
        let broken: String = self
            .problems_of(name)
            .iter()
            .take(3)
            .map(|problem| format!("\nIt may be this broken one: {problem}"))
            .collect();
        Failure::invalid_input(format!("unknown neuro `{}`; {advice}{broken}", text::shorten(name, 80)))
    }

    pub(crate) async fn listing(&self, name: &str) -> Result<Listing, Failure> {
        self.0.registry.refresh().await;
        self.attach_returned_origins().await?;
        match self.0.registry.listing(name) {
            Some(listing) => Ok(listing),
            // This says why it is not listed.
            None => self.load(name).await.map(|neuro| neuro.listing()),
        }
    }

    fn described(&self, listing: Listing, problems: &[Problem]) -> Result<Described, Failure> {
        let standing = self.standing(&listing)?;
        let Listing { manifest, origin, installed } = listing;
        let was_read = standing.consent.as_ref().is_some_and(Consent::was_read);
        let problem =
            problems.iter().find(|problem| matches!(&origin, Origin::Path(path) if *path == problem.path));
        Ok(Described {
            origin: origin.to_string(),
            granted: standing.check(&manifest).is_ok(),
            has_earlier_data: manifest.capabilities.store && self.0.store.has_earlier_data(&manifest.name)?,
            allowed: standing.allowed().filter(|allowed| **allowed != Capabilities::default()).cloned(),
            denied: standing.denied().to_vec(),
            rights: standing.describe_rights(&manifest),
            installed: installed.map(|pin| Installed { signed: pin.publisher.is_some(), pin, was_read }),
            problem: problem.filter(|problem| problem.last_good_runs).map(|problem| problem.message.clone()),
            manifest,
        })
    }

    pub(crate) fn consent(&self, name: &str, origin: &Origin) -> Result<Option<Consent>, Failure> {
        Ok(read_consent(self.0.store.consent(name, &origin.to_string())?))
    }

    /// `decide` gets the consent that is stored, and its change is stored in the same transaction.
    pub(crate) async fn change_consent(
        &self,
        listing: &Listing,
        decide: impl FnOnce(Option<Consent>) -> Result<ConsentChange, Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let (name, origin) = (listing.manifest.name.clone(), listing.origin.to_string());
        self.0.store.change_consent(name, origin, |stored| decide(read_consent(stored))).await
    }

    pub(crate) async fn set_consent(&self, listing: &Listing, consent: &Consent) -> Result<(), Failure> {
        let change = change_to(consent);
        self.change_consent(listing, |_| Ok(change)).await
    }
}

pub(crate) fn change_to(consent: &Consent) -> ConsentChange {
    ConsentChange { consent: Some(json!(consent).to_string()), ..ConsentChange::default() }
}

/// One that cannot be read allows nothing, and a new grant replaces it.
fn read_consent(stored: Option<String>) -> Option<Consent> {
    stored.map(|json| serde_json::from_str(&json).unwrap_or(Consent::Revoked))
}

/// Those that are kept, and those of the `--deny` flags.
pub(crate) fn denials(
    manifest: &Manifest,
    kept: &[Denial],
    flags: &[String],
) -> Result<Vec<Denial>, Failure> {
    let new = flags.iter().map(|flag| Denial::of(manifest, flag).map_err(Failure::invalid_input));
    kept.iter().cloned().map(Ok).chain(new).collect()
}
