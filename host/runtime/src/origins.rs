//! A neuro's consent and data belong to its code. They are set aside while its folder is away, and only a
//! removal deletes them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use neo_protocol::Failure;
use neo_registry::Origin;

use crate::{Neuro, Runtime, blocking};

/// How long a folder must stay away to count as gone, rather than as being replaced.
const GRACE: Duration = Duration::from_millis(500);

impl Runtime {
    /// Gives a neuro the data that an earlier one of its name left behind.
    pub async fn inherit_data(&self, name: &str) -> Result<(), Failure> {
        let origin = self.listing(name).await?.origin.to_string();
        if self.0.store.inherit_data(name.into(), origin).await? {
            return Ok(());
        }
        Err(Failure::invalid_input(format!(
            "no earlier `{name}` left any data; grant it without --inherit-data"
        )))
    }

    pub(crate) async fn relocate_origins(&self) -> Result<(), Failure> {
        let (home, skills) = (self.0.home.path().display(), self.shelf()?.folder);
        Ok(self.0.store.relocate(home.to_string(), skills.display().to_string()).await?)
    }

    /// A whole skills folder that is gone may be on a disk that is not mounted, so its neuros stay as they are.
    pub(crate) async fn detach_missing_origins(&self) -> Result<(), Failure> {
        let is_missing = |origin: &String| {
            let path = Path::new(origin);
            path.is_absolute()
                && matches!(path.try_exists(), Ok(false))
                && (self.0.registry.covers(path) || path.parent().is_some_and(Path::is_dir))
        };
        let missing: Vec<String> = self.0.store.origins()?.into_iter().filter(is_missing).collect();
        if !missing.is_empty() {
            tokio::time::sleep(GRACE).await;
        }
        for origin in missing.into_iter().filter(is_missing) {
            self.0.store.detach(origin).await?;
        }
        Ok(())
    }

    /// Call it before consent is shown or changed, since a folder may have come back.
    pub(crate) async fn attach_returned_origins(&self) -> Result<(), Failure> {
        for origin in self.0.store.vacant_origins()? {
            if Path::new(&origin).exists() {
                self.attach_origin(&Origin::Path(origin.into())).await?;
            }
        }
        Ok(())
    }

    /// For the code that is there now.
    pub(crate) async fn attach_origin(&self, origin: &Origin) -> Result<(), Failure> {
        let Origin::Path(path) = origin.clone() else { return Ok(()) };
        match blocking(move || Ok(neo_registry::version_at(&path))).await? {
            Some(version) => self.attach_version(origin, &version).await,
            None => Ok(()),
        }
    }

    /// For a version that is about to run.
    pub(crate) async fn attach_neuro(&self, neuro: &Neuro) -> Result<(), Failure> {
        if matches!(neuro.origin, Origin::Path(_)) && self.has_a_standing(neuro) {
            self.attach_version(&neuro.origin, &neuro.version).await?;
        }
        Ok(())
    }

    async fn attach_version(&self, origin: &Origin, version: &str) -> Result<(), Failure> {
        let origin = origin.to_string();
        if self.0.store.version_at(&origin)?.as_deref() != Some(version) {
            let identity = identity(origin.as_ref());
            self.0.store.attach(origin, version.into(), identity).await?;
        }
        Ok(())
    }
}

/// The same through moves and edits. An inode's number alone is used again, so it takes the time of its creation too.
fn identity(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    let created = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{} {}", metadata.ino(), created.as_nanos()))
}
