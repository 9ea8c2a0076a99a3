//! What one call touched and was refused. A guest sees only an error number, so the host keeps note.

use std::collections::BTreeSet;

use neo_protocol::{Failure, text};
use parking_lot::Mutex;
use serde::Serialize;

/// The paths and hosts that are listed, so that a guest cannot grow the record without end.
const LISTED_BYTES: usize = 16 << 10;
const REFUSALS: usize = 20;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Touched {
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    /// What it did that cannot be taken back, such as a POST.
    pub irreversible: BTreeSet<String>,
    /// Where it ran, if not here. It has several if one was lost.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub workers: BTreeSet<String>,
    /// The latest ones, oldest first.
    pub refusals: Vec<Failure>,
    /// Some list was full.
    pub incomplete: bool,
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    times_refused: u64,
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.read.is_empty()
            && self.written.is_empty()
            && self.hosts.is_empty()
            && self.refusals.is_empty()
            && self.irreversible.is_empty()
    }
}

#[derive(Debug, Default)]
pub struct AccessLog(Mutex<Touched>);

impl AccessLog {
    pub fn read(&self, path: &str) {
        self.note(path, |touched| &mut touched.read);
    }

    pub fn wrote(&self, path: &str) {
        self.note(path, |touched| &mut touched.written);
    }

    pub fn contacted(&self, host: &str) {
        self.note(host, |touched| &mut touched.hosts);
    }

    pub fn did_the_irreversible(&self, what: &str) {
        // Always listed. The limits on requests and commands bound it.
        self.0.lock().irreversible.insert(what.to_owned());
    }

    /// Notes a refusal and hands it back.
    pub fn refuse(&self, refusal: Failure) -> Failure {
        let mut touched = self.0.lock();
        touched.times_refused += 1;
        touched.refusals.retain(|noted| *noted != refusal);
        if touched.refusals.len() == REFUSALS {
            touched.refusals.remove(0);
            touched.incomplete = true;
        }
        touched.refusals.push(refusal.clone());
        refusal
    }

    /// For a worker's own account, which must not push out what was noted here.
    pub fn refuse_if_there_is_room(&self, refusal: Failure) {
        let refusals = &mut self.0.lock().refusals;
        if refusals.len() < REFUSALS && !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }

    pub fn ran_on(&self, worker: &str) {
        self.0.lock().workers.insert(worker.to_owned());
    }

    /// `None` if not all of them could be listed.
    pub fn files_read(&self) -> Option<Vec<String>> {
        let touched = self.0.lock();
        (!touched.incomplete).then(|| touched.read.iter().cloned().collect())
    }

    pub fn refusals(&self) -> Vec<Failure> {
        self.0.lock().refusals.clone()
    }

    pub fn first_irreversible(&self) -> Option<String> {
        self.0.lock().irreversible.first().cloned()
    }

    /// Does some work, and also gives the last refusal that was noted meanwhile.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> (T, Option<Failure>) {
        let before = self.0.lock().times_refused;
        let done = work.await;
        let touched = self.0.lock();
        (
            done,
            touched
                .refusals
                .last()
                .filter(|_| touched.times_refused > before)
                .cloned(),
        )
    }

    pub fn take(&self) -> Touched {
        std::mem::take(&mut self.0.lock())
    }

    fn note(&self, entry: &str, list: impl Fn(&mut Touched) -> &mut BTreeSet<String>) {
        let mut touched = self.0.lock();
        let entry = text::shorten(entry, 500);
        let has_room = touched.bytes < LISTED_BYTES;
        if has_room && list(&mut touched).insert(entry.to_string()) {
            touched.bytes += entry.len() + 16;
        }
        touched.incomplete |= !has_room && !list(&mut touched).contains(&*entry);
    }
}
