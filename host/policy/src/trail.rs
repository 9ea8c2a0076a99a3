//! What one call touched and was refused. A guest sees only an error number, so the host keeps note.

use std::collections::BTreeSet;

use neo_protocol::Failure;
use parking_lot::Mutex;
use serde::Serialize;

/// Entries kept in each list, so that a guest cannot grow the record without end.
const LISTED: usize = 1_000;
const REFUSALS: usize = 20;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Touched {
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    /// It did something that cannot be taken back, such as a POST.
    pub irreversible: bool,
    /// The latest ones, oldest first.
    pub refusals: Vec<Failure>,
    /// Some list was full.
    pub incomplete: bool,
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.read.is_empty()
            && self.written.is_empty()
            && self.hosts.is_empty()
            && self.refusals.is_empty()
            && !self.irreversible
    }
}

#[derive(Debug, Default)]
pub struct Trail(Mutex<Touched>);

impl Trail {
    pub fn read(&self, path: &str) {
        self.note(path, |touched| &mut touched.read);
    }

    pub fn wrote(&self, path: &str) {
        self.note(path, |touched| &mut touched.written);
    }

    pub fn contacted(&self, host: &str) {
        self.note(host, |touched| &mut touched.hosts);
    }

    pub fn did_the_irreversible(&self) {
        self.0.lock().irreversible = true;
    }

    /// Notes a refusal and hands it back.
    pub fn refuse(&self, refusal: Failure) -> Failure {
        let mut touched = self.0.lock();
        touched.refusals.retain(|noted| *noted != refusal);
        if touched.refusals.len() == REFUSALS {
            touched.refusals.remove(0);
            touched.incomplete = true;
        }
        touched.refusals.push(refusal.clone());
        refusal
    }

    pub fn take(&self) -> Touched {
        std::mem::take(&mut self.0.lock())
    }

    fn note(&self, entry: &str, list: impl Fn(&mut Touched) -> &mut BTreeSet<String>) {
        let mut touched = self.0.lock();
        if list(&mut touched).len() < LISTED {
            list(&mut touched).insert(entry.to_owned());
        } else if !list(&mut touched).contains(entry) {
            touched.incomplete = true;
        }
    }
}
