//! Keeps recordings within their limits of age and size.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use neo_protocol::{Failure, limits};
use neo_store::{NewRecording, Store};

use crate::home::Home;

const TRIM_INTERVAL: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Retention {
    home: Home,
    store: Arc<Store>,
    days: u16,
    /// Since recordings were last trimmed.
    recorded_bytes: AtomicU64,
}

impl Retention {
    pub fn new(home: Home, store: Arc<Store>, days: u16) -> Self {
        Self {
            home,
            store,
            days,
            recorded_bytes: 0.into(),
        }
    }

    pub fn count(&self, recording: &NewRecording) {
        let bytes = recording.outcome.len() + recording.io.as_ref().map_or(0, String::len);
        self.recorded_bytes
            .fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Drops old recordings and the versions that they were made with, if that is due.
    pub async fn trim(&self) -> Result<(), Failure> {
        let marker = self.home.run().join(".trimmed");
        let days = self.days;
        let is_recent = age_of(&marker).is_some_and(|age| age < TRIM_INTERVAL);
        if days > 0
            && is_recent
            && self.recorded_bytes.load(Ordering::Relaxed) < limits::RECORDED_BYTES / 8
        {
            return Ok(());
        }
        self.recorded_bytes.store(0, Ordering::Relaxed);
        let _ = std::fs::write(marker, "trimmed");
        self.store
            .trim_recordings(days, limits::RECORDED_BYTES)
            .await?;

        let entries = self
            .home
            .versions()
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let mut versions: Vec<_> = entries
            .filter_map(|entry| {
                Some((
                    age_of(&entry.path())?,
                    entry.metadata().ok()?.len(),
                    entry.path(),
                ))
            })
            .collect();
        versions.sort();
        // Its age is that of its last load, which may be long before its last call. So age alone drops none.
        let mut held = 0;
        for (_, bytes, path) in versions {
            held += bytes;
            if held > limits::RECORDED_BYTES || days == 0 {
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn age_of(path: &std::path::Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
