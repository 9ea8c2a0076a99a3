//! Strangers' neuros as a person manages them. Each change is a [`Review`] first, and happens only when that
//! is handed back.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use neo_policy::Consent;
use neo_protocol::task::blocking;
use neo_protocol::{Failure, text};
use neo_registry::install::{
    Collection, DownloadProgress, ExpectedPackage, Fetched, InstallSource, InstallStore, read_lock,
};
use neo_registry::{Key, Listing, Neuro, Origin, Pin};
use neo_store::{ConsentChange, Store};

use super::catalog::Catalog;
use super::consent::{change_to, denials};
use super::review::{self, Need, Review};
use crate::home::{Home, real_folder};

pub(crate) struct Installer {
    pub home: Home,
    pub catalog: Arc<Catalog>,
    pub database: Arc<Store>,
}

impl Installer {
    pub async fn review(
        &self,
        source: &InstallSource,
        chosen: &[String],
        expected: &ExpectedPackage,
        deny: &[String],
        progress: DownloadProgress<'_>,
    ) -> Result<(Vec<Review>, Vec<Failure>), Failure> {
        let Collection {
            neuros,
            mut left_out,
        } = Collection::fetch(source, chosen, expected, progress).await?;
        let store = self.store()?;
        let is_one_of_many = chosen.is_empty() && neuros.len() > 1;
        let mut reviews = Vec::new();
        for fetched in neuros {
            match review::review(&self.catalog, &store, fetched, deny).await {
                Ok(review) => reviews.push(review),
                Err(failure) if is_one_of_many => left_out.push(failure),
                Err(failure) => return Err(failure),
            }
        }
        match left_out.pop_if(|_| reviews.is_empty()) {
            Some(failure) => Err(failure),
            None => Ok((reviews, left_out)),
        }
    }

    /// Of what its source holds now.
    pub async fn review_update(
        &self,
        name: &str,
        progress: DownloadProgress<'_>,
    ) -> Result<Review, Failure> {
        let pin = self.pin_of(name)?;
        let expected = ExpectedPackage {
            name: Some(pin.name),
            ..ExpectedPackage::default()
        };
        let fetched = Fetched::from(
            &InstallSource::parse(&pin.source, self.home.path())?,
            &expected,
            progress,
        )
        .await?;
        review::review(&self.catalog, &self.store()?, fetched, &[]).await
    }

    /// Of the version that the last update replaced. Its words were agreed to then.
    pub async fn review_rollback(&self, name: &str) -> Result<Review, Failure> {
        self.pin_of(name)?;
        let none = || {
            Failure::invalid_input(format!(
                "`{name}` has not been updated, so there is no earlier version"
            ))
        };
        let store = self.store()?;
        let review = review::review_successor(
            &self.catalog,
            &store,
            store.previous(name)?.ok_or_else(none)?,
            &[],
        )
        .await?;
        Ok(Review {
            need: if review.asks_more.is_empty() {
                Need::Replacing
            } else {
                Need::Consent
            },
            ..review
        })
    }

    /// One for each neuro in a lock file, at the digest that it pins.
    pub async fn review_lock(
        &self,
        file: &Path,
        progress: DownloadProgress<'_>,
    ) -> Result<Vec<Review>, Failure> {
        let missing = || {
            Failure::invalid_input(format!(
                "there is no {}; name a neuro to install, or a lock file that exists",
                file.display()
            ))
        };
        let store = self.store()?;
        let mut reviews = Vec::new();
        for pin in read_lock(file)?.ok_or_else(missing)? {
            let base = file.parent().unwrap_or(file);
            let source = InstallSource::parse(&pin.source, base)?;
            // Or else the source that is shown, and compared with the installed one, would not be where it came from.
            let is_at_its_source = |resolved: &String| {
                matches!(source, InstallSource::Registry(_) | InstallSource::Git(_))
                    && InstallSource::without_version(resolved)
                        == InstallSource::without_version(&source.to_string())
            };
            if !pin.resolved.iter().all(is_at_its_source) {
                return Err(Failure::invalid_input(format!(
                    "{}: the `resolved` of `{}` is not in its `source`; remove that line",
                    file.display(),
                    pin.name
                )));
            }
            let exact = pin.resolved.as_ref().map_or_else(
                || Ok(source.clone()),
                |resolved| InstallSource::parse(resolved, base),
            )?;
            let mut fetched = match store
                .current(&pin.name)
                .filter(|current| current.pin.digest == pin.digest)
            {
                Some(current) => current,
                None => {
                    let expected = ExpectedPackage {
                        name: Some(pin.name),
                        digest: Some(pin.digest),
                        publisher: pin.publisher,
                    };
                    Fetched::from(&exact, &expected, progress).await?
                }
            };
            fetched.pin.source = source.to_string();
            reviews.push(review::review(&self.catalog, &store, fetched, &[]).await?);
        }
        let mut names = std::collections::HashSet::new();
        let twice = reviews
            .iter()
            .flat_map(|review: &Review| review.fetched.package.manifests())
            .map(|manifest| manifest.name.clone())
            .find(|name| !names.insert(name.clone()));
        match twice {
            Some(name) => Err(Failure::invalid_input(format!(
                "{}: two of its neuros have the name `{name}`; remove one",
                file.display()
            ))),
            None => Ok(reviews),
        }
    }

    /// Fetches Python and the packages of a skill's scripts, so that its first call need not wait.
    pub async fn prepare_to_run(&self, review: &Review) -> Result<(), Failure> {
        let interpreters = self.catalog.registry.interpreters();
        if review.analysis.needs_python && interpreters.python_version().is_none() {
            interpreters.prepare_python(&[]).await?;
        }
        match review::agent_skill(&self.catalog, &review.fetched)
            .filter(|_| !review.analysis.native_packages.is_empty())
        {
            Some(skill) => skill
                .prepare_for_the_jail(&self.catalog.commands, || ())
                .await
                .map(drop),
            None => Ok(()),
        }
    }

    /// The caller vouches that the review's need is met. `is_read` is whether a person has now read all of its words.
    pub async fn install(
        &self,
        review: &Review,
        is_read: bool,
        deny: &[String],
    ) -> Result<(), Failure> {
        let denied = denials(&*review::first(&review.fetched)?, &review.denied, deny)?;
        let store = self.store()?;
        let _lock = self.lock().await?;
        let name = &review.pin.name;
        if store.pin(name)? != review.earlier {
            return Err(Failure::failed(format!(
                "`{name}` was changed by another command meanwhile; try again"
            )));
        }
        self.catalog.registry.refresh().await;
        review::check_names(&self.catalog, &review.fetched, &store)?;
        let origin = Origin::Path(store.folder.join(name));
        if review.earlier.is_none() {
            // Other code's folder may have been moved away by hand, a moment ago.
            self.database.detach(origin.to_string()).await?;
        }
        // Until its consent is stored, it can do no more than the version before.
        store.put(&review.fetched)?;
        self.catalog.registry.refresh().await;
        self.catalog.origins.attach(&origin).await?;
        for manifest in review.fetched.package.manifests() {
            let listing = Listing {
                manifest: manifest.clone(),
                origin: origin.clone(),
                installed: None,
            };
            let manifest = manifest.clone();
            let denied = denied.clone();
            let is_agreed = is_read || review.need == Need::Consent;
            let was_read = is_read || review.was_read && review.reworded.is_empty();
            let decide = move |earlier| match earlier {
                Some(Consent::Revoked) => Ok(ConsentChange::default()),
                None if !is_agreed => Ok(ConsentChange::default()),
                earlier => {
                    let consent =
                        Consent::grant(&manifest, earlier, &[]).map_err(Failure::failed)?;
                    let denied = [consent.denied(), &denied].concat();
                    Ok(change_to(&consent.denying(denied).read(was_read)))
                }
            };
            self.catalog.consents.change(&listing, decide).await?;
        }
        Ok(())
    }

    /// Its consent, its standing answers and its store go with it. For a neuro whose folder is gone, they are
    /// all that is left to delete.
    pub async fn remove(&self, name: &str) -> Result<(), Failure> {
        let store = self.store()?;
        let _lock = self.lock().await?;
        if !store.holds(name) {
            let was_detached = self.database.forget_detached(name.into()).await?;
            return if was_detached {
                Ok(())
            } else {
                Err(self.not_installed(name, &store))
            };
        }
        store.remove(name)?;
        Ok(self
            .database
            .forget_origin(store.folder.join(name).display().to_string())
            .await?)
    }

    /// Returns it as it will be installed from the target. With no key, it is unsigned.
    pub async fn publish(
        &self,
        folder: &Path,
        target: &InstallSource,
        key: Option<&Key>,
    ) -> Result<Pin, Failure> {
        let fetched = Fetched::from(
            &InstallSource::Path(folder.into()),
            &ExpectedPackage::default(),
            &|_, _| {},
        )
        .await?;
        let signed = fetched.signed(key)?;
        self.catalog.try_package(&signed.package, folder).await?;
        signed.publish(target).await
    }

    /// Compiles a neuro without installing it, for a trial.
    pub async fn fetch(
        &self,
        source: &InstallSource,
        progress: DownloadProgress<'_>,
    ) -> Result<Arc<Neuro>, Failure> {
        let fetched = Fetched::from(source, &ExpectedPackage::default(), progress).await?;
        match self
            .catalog
            .try_package(&fetched.package, self.home.path())
            .await?
            .as_slice()
        {
            [only] => Ok(only.clone()),
            _ => Err(Failure::invalid_input(format!(
                "{source} holds several neuros; install it, and try one by its name"
            ))),
        }
    }

    /// Likewise for one of a review's.
    pub async fn load_reviewed(&self, review: &Review, name: &str) -> Result<Arc<Neuro>, Failure> {
        let package = &review.fetched.package;
        let neuros = self.catalog.try_package(package, self.home.path()).await?;
        let found = neuros.into_iter().find(|own| own.manifest.name == name);
        found.ok_or_else(|| Failure::invalid_input("that review has no neuro of that name"))
    }

    pub fn installed(&self) -> Result<Vec<String>, Failure> {
        Ok(self.store()?.names())
    }

    pub fn store(&self) -> Result<InstallStore, Failure> {
        Ok(InstallStore {
            folder: real_folder(&self.home.skills(), "--home")?,
            lock_file: self.home.lock_file(),
        })
    }

    pub async fn lock(&self) -> Result<File, Failure> {
        let store = self.store()?;
        blocking(move || store.lock()).await
    }

    fn pin_of(&self, name: &str) -> Result<Pin, Failure> {
        let store = self.store()?;
        store
            .pin(name)?
            .ok_or_else(|| self.not_installed(name, &store))
    }

    fn not_installed(&self, name: &str, store: &InstallStore) -> Failure {
        let advice = match self.catalog.registry.origin_of(name) {
            Some(Origin::Bundled) => "it is bundled".into(),
            Some(Origin::Path(path))
                if !path
                    .file_name()
                    .is_some_and(|own| store.holds(&own.to_string_lossy())) =>
            {
                format!("it is your own, in {}", path.display())
            }
            _ => text::suggest(name, store.names().iter().map(String::as_str)),
        };
        Failure::invalid_input(format!(
            "`{}` is not an installed neuro; {advice}",
            text::shorten(name, 80)
        ))
    }
}
