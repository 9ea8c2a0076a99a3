//! Which places hold neuros, and under which names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::location::{self, Searched};
use crate::slot::{NeuroSlot, SlotContext};
use crate::staleness::StalenessCheck;

#[derive(Default)]
pub(crate) struct Index {
    /// In order of precedence.
    pub slots: Vec<Arc<NeuroSlot>>,
    pub by_name: HashMap<String, Vec<Arc<NeuroSlot>>>,
    pub searched: Searched,
    covers: Coverage,
}

#[derive(Default, PartialEq)]
enum Coverage {
    #[default]
    Nothing,
    /// A process that needs one neuro should not wait for a thousand others to be read.
    Only(String),
    All,
}

impl Index {
    fn new(slots: Vec<Arc<NeuroSlot>>, searched: Searched, covers: Coverage) -> Arc<Self> {
        let mut by_name: HashMap<String, Vec<Arc<NeuroSlot>>> = HashMap::new();
        for slot in &slots {
            slot.names()
                .into_iter()
                .for_each(|name| by_name.entry(name).or_default().push(slot.clone()));
        }
        Arc::new(Self {
            slots,
            by_name,
            searched,
            covers,
        })
    }

    fn by_path(&self) -> HashMap<PathBuf, Arc<NeuroSlot>> {
        self.slots
            .iter()
            .map(|slot| (slot.location.path.clone(), slot.clone()))
            .collect()
    }
}

/// Keeps the index, and reads the disk no sooner and no further than it is asked to.
pub(crate) struct Scanner {
    /// The first that has a name wins it.
    pub roots: Vec<PathBuf>,
    shared: Arc<SlotContext>,
    index: Mutex<Arc<Index>>,
    /// When the latest whole scan began. One runs at a time, so that an older one never replaces a newer.
    scanning: Mutex<Option<Instant>>,
    staleness: StalenessCheck,
}

impl Scanner {
    pub fn new(roots: Vec<PathBuf>, shared: Arc<SlotContext>) -> Self {
        Self {
            roots,
            shared,
            index: Mutex::default(),
            scanning: Mutex::default(),
            staleness: StalenessCheck::default(),
        }
    }

    pub fn has_scanned(&self) -> bool {
        self.index.lock().covers != Coverage::Nothing
    }

    /// Whether a neuro may have been added since the last scan.
    pub fn is_stale(&self) -> bool {
        let index = self.index.lock().clone();
        self.staleness.has_changed(&index.searched.stamps)
    }

    /// Takes a folder out at once, where a scan would leave it for a moment.
    pub fn remove(&self, folder: &Path) {
        self.scan(None);
        let _scanning = self.scanning.lock();
        let mut index = self.index.lock();
        let slots = index
            .slots
            .iter()
            .filter(|slot| slot.location.path != folder)
            .cloned()
            .collect();
        *index = Index::new(slots, index.searched.clone(), Coverage::All);
    }

    pub fn index(&self) -> Arc<Index> {
        if self.index.lock().covers != Coverage::All {
            self.scan(None);
        }
        self.index.lock().clone()
    }

    /// One that is right about this name, if perhaps about no other.
    pub fn index_for(&self, name: &str) -> Arc<Index> {
        if self.index.lock().covers == Coverage::Nothing {
            let (locations, searched) = location::discover(&self.roots, Some(name));
            let slots = locations
                .into_iter()
                .map(|location| NeuroSlot::new(location, self.shared.clone()));
            let partial = Index::new(
                slots.inspect(|slot| slot.rescan()).collect(),
                searched,
                Coverage::Only(name.into()),
            );
            let mut index = self.index.lock();
            if index.covers == Coverage::Nothing {
                *index = partial;
            }
        }
        let known = self.index.lock().clone();
        if matches!(&known.covers, Coverage::Only(only) if only == name) {
            known
        } else {
            self.index()
        }
    }

    /// A scan that began after it was `asked` for will do, and with no such time, any.
    pub fn scan(&self, asked: Option<Instant>) {
        let mut began = self.scanning.lock();
        if *began > asked {
            return;
        }
        *began = Some(Instant::now());
        let (locations, searched) = location::discover(&self.roots, None);
        let mut earlier = self.index.lock().by_path();
        let mut slots: Vec<Arc<NeuroSlot>> = locations
            .into_iter()
            .map(|location| {
                earlier
                    .remove(&location.path)
                    .unwrap_or_else(|| NeuroSlot::new(location, self.shared.clone()))
            })
            .collect();
        let found = slots.len();
        slots.extend(earlier.into_values());
        slots.iter().for_each(|slot| slot.rescan());
        // One that has vanished stays for a moment, behind the rest, in case it is being replaced.
        let mut position = 0..;
        slots.retain(|slot| position.next() < Some(found) || !slot.listings().is_empty());

        let mut index = self.index.lock();
        if index.covers != Coverage::All {
            // A call may have loaded one meanwhile.
            let mut partial = index.by_path();
            slots = slots
                .into_iter()
                .map(|slot| partial.remove(&slot.location.path).unwrap_or(slot))
                .collect();
        }
        *index = Index::new(slots, searched, Coverage::All);
    }
}
