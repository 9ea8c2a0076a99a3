//! Loads neuros as they are saved, so that the next call need not wait and a broken save is reported.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use neo_protocol::task;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::Registry;
use crate::slot::GRACE;
use crate::stamp::Stamp;

/// A save is a burst of events.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// How far a file's time may lag the clock.
const TICK: Duration = Duration::from_millis(4);
/// Events can be lost, and some file systems send none.
const RESCAN: Duration = Duration::from_secs(3);

impl Registry {
    /// Runs until it is dropped. What is there at the start is left to be compiled on first use.
    pub fn watch(self: Arc<Self>) -> impl Future<Output = ()> + Send {
        let began = Instant::now();
        async move {
            sleep(DEBOUNCE).await;
            self.refresh().await;
            let mut known = self.stamps();
            // What has been saved since the start is news.
            known.retain(|_, stamp| {
                stamp
                    .as_ref()
                    .and_then(Stamp::age)
                    .is_none_or(|age| age > began.elapsed() + TICK)
            });
            let stirred = Arc::new(Notify::new());
            let stir = stirred.clone();
            // Without opens and reads, or each scan would cause the next.
            let config = Config::default().with_event_kinds(EventKindMask::CORE);
            // Any event means only "look again", so without a watcher the rescans still do the job.
            let mut watcher = RecommendedWatcher::new(move |_| stir.notify_one(), config).ok();
            let mut watched = HashSet::new();
            loop {
                let added = watcher
                    .as_mut()
                    .is_some_and(|watcher| self.follow_folders(watcher, &mut watched));
                let patience = if self
                    .scanner
                    .index()
                    .slots
                    .iter()
                    .any(|slot| slot.is_leaving())
                {
                    GRACE
                } else {
                    RESCAN
                };
                // A folder that was not watched until now may have changed unseen.
                if added || timeout(patience, stirred.notified()).await.is_ok() {
                    sleep(DEBOUNCE).await;
                }
                self.refresh().await;
                let now = self.stamps();
                for slot in
                    self.scanner.index().slots.iter().filter(|slot| {
                        now.get(&slot.location.path) != known.get(&slot.location.path)
                    })
                {
                    let slot = slot.clone();
                    task::spawn(async move { slot.catch_up().await });
                }
                known = now;
            }
        }
    }

    fn stamps(&self) -> HashMap<PathBuf, Option<Stamp>> {
        self.scanner
            .index()
            .slots
            .iter()
            .map(|slot| (slot.location.path.clone(), slot.stamp()))
            .collect()
    }

    /// Watches folders rather than files, since a save may replace the file, and each one by itself,
    /// which keeps build output out. Returns whether any was new.
    fn follow_folders(
        &self,
        watcher: &mut RecommendedWatcher,
        watched: &mut HashSet<(PathBuf, u64)>,
    ) -> bool {
        // A folder that was swapped for another has the same path, but needs a new watch.
        let with_inode = |folder: &PathBuf| {
            Some((
                folder.clone(),
                std::os::unix::fs::MetadataExt::ino(&folder.metadata().ok()?),
            ))
        };
        let wanted: HashSet<_> = self
            .scanner
            .index()
            .searched
            .folders
            .iter()
            .filter_map(with_inode)
            .collect();
        for (gone, _) in watched.difference(&wanted) {
            let _ = watcher.unwatch(gone);
        }
        let mut added = false;
        for (folder, _) in wanted.difference(watched) {
            added |= watcher.watch(folder, RecursiveMode::NonRecursive).is_ok();
        }
        *watched = wanted;
        added
    }
}
