//! What the person has agreed to, for each neuro.

use std::sync::Arc;

use neo_policy::{Consent, ConsentState, Denial, Manifest};
use neo_protocol::Failure;
use neo_registry::{Listing, Neuro, Origin, Registry};
use neo_store::{ConsentChange, Space, Store};
use serde_json::json;

pub(crate) struct Consents {
    pub(super) store: Arc<Store>,
    pub(super) registry: Arc<Registry>,
}

impl Consents {
    /// If not, it has no rights, and nobody's consent or trust comes into it.
    pub fn is_needed_by(&self, neuro: &Neuro) -> bool {
        neuro.installed.is_some()
            || ConsentState::matters(
                &neuro.manifest,
                self.replaces_bundled(&neuro.manifest, &neuro.origin),
            )
    }

    fn replaces_bundled(&self, manifest: &Manifest, origin: &Origin) -> bool {
        *origin != Origin::Bundled && self.registry.is_bundled(&manifest.name)
    }

    pub fn state(
        &self,
        Listing {
            manifest,
            origin,
            installed,
        }: &Listing,
    ) -> Result<ConsentState, Failure> {
        let installed = installed.is_some();
        let replaces_bundled = self.replaces_bundled(manifest, origin);
        let matters = installed || ConsentState::matters(manifest, replaces_bundled);
        let consent = if matters {
            self.stored(&manifest.name, origin)?
        } else {
            None
        };
        Ok(ConsentState {
            bundled: !matches!(origin, Origin::Path(_)),
            installed,
            replaces_bundled,
            consent,
        })
    }

    pub fn stored(&self, name: &str, origin: &Origin) -> Result<Option<Consent>, Failure> {
        Ok(read_consent(self.store.consent(name, &origin.to_string())?))
    }

    /// `decide` gets the consent that is stored, and its change is stored in the same transaction.
    pub async fn change(
        &self,
        listing: &Listing,
        decide: impl FnOnce(Option<Consent>) -> Result<ConsentChange, Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let name = listing.manifest.name.clone();
        let origin = listing.origin.to_string();
        self.store
            .change_consent(name, origin, |stored| decide(read_consent(stored)))
            .await
    }

    pub async fn set(&self, listing: &Listing, consent: &Consent) -> Result<(), Failure> {
        let change = change_to(consent);
        self.change(listing, |_| Ok(change)).await
    }

    /// Agrees to the version that the person was shown, whatever has been saved since.
    pub async fn give_to(&self, neuro: &Neuro) -> Result<(), Failure> {
        let manifest = neuro.manifest.clone();
        let decide = move |earlier| {
            Ok(change_to(
                &Consent::grant(&manifest, earlier, &[]).map_err(Failure::failed)?,
            ))
        };
        self.change(&neuro.listing(), decide).await
    }

    pub async fn withdraw(&self, listing: &Listing) -> Result<(), Failure> {
        let revoked = ConsentChange {
            drops_answers: true,
            ..change_to(&Consent::Revoked)
        };
        self.change(listing, |_| Ok(revoked)).await
    }
}

pub(crate) fn change_to(consent: &Consent) -> ConsentChange {
    ConsentChange {
        consent: Some(json!(consent).to_string()),
        ..ConsentChange::default()
    }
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
    let new = flags
        .iter()
        .map(|flag| Denial::of(manifest, flag).map_err(Failure::invalid_input));
    kept.iter().cloned().map(Ok).chain(new).collect()
}

/// A neuro's stored data, which like its consent belongs to its name together with its origin.
pub(crate) fn own_space(neuro: &Neuro) -> Space {
    Space {
        neuro: neuro.manifest.name.clone(),
        origin: neuro.origin.to_string(),
        conversation: String::new(),
    }
}
