//! A neuro's consent and data belong to its code. They are set aside while its folder is away, and only a
//! removal deletes them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use neo_protocol::Failure;
use neo_protocol::task::blocking;
use neo_registry::{Origin, Registry};
use neo_store::Store;

/// How long a folder must stay away to count as gone, rather than as being replaced.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Origins {
    pub(super) store: Arc<Store>,
    pub(super) registry: Arc<Registry>,
}

impl Origins {
    /// A whole skills folder that is gone may be on a disk that is not mounted, so its neuros stay as they are.
    pub async fn detach_missing(&self) -> Result<(), Failure> {
        let is_missing = |origin: &String| {
            let path = Path::new(origin);
            path.is_absolute()
                && matches!(path.try_exists(), Ok(false))
                && (self.registry.covers(path) || path.parent().is_some_and(Path::is_dir))
        };
        let missing: Vec<String> = self
            .store
            .origins()?
            .into_iter()
            .filter(is_missing)
            .collect();
        if !missing.is_empty() {
            tokio::time::sleep(GRACE).await;
        }
        for origin in missing.into_iter().filter(is_missing) {
            self.store.detach(origin).await?;
        }
        Ok(())
    }

    /// Call it before consent is shown or changed, since a folder may have come back.
    pub async fn attach_returned(&self) -> Result<(), Failure> {
        for origin in self.store.vacant_origins()? {
            if Path::new(&origin).exists() {
                self.attach(&Origin::Path(origin.into())).await?;
            }
        }
        Ok(())
    }

    /// For the code that is there now.
    pub async fn attach(&self, origin: &Origin) -> Result<(), Failure> {
        let Origin::Path(path) = origin.clone() else {
            return Ok(());
        };
        match blocking(move || Ok(neo_registry::version_at(&path))).await? {
            Some(version) => self.attach_version(origin, &version).await,
            None => Ok(()),
        }
    }

    pub async fn attach_version(&self, origin: &Origin, version: &str) -> Result<(), Failure> {
        let origin = origin.to_string();
        if self.store.version_at(&origin)?.as_deref() != Some(version) {
            let identity = identity(origin.as_ref());
            self.store.attach(origin, version.into(), identity).await?;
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
