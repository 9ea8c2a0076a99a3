//! Records what each call was granted, used, touched and was refused.
//!
//! A call that changed anything stores its record with its changes. One that touched anything waits for its
//! record's commit. One that only computed does not,
//! since a commit costs more than such a call: its record goes with the next, or in a moment.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use neo_policy::{Grant, Touched};
use neo_protocol::{Failure, FailureKind, TurnId};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use crate::metrics::Metrics;
use crate::{Neuro, Runtime};

const DELAY: Duration = Duration::from_millis(100);
/// Past this many waiting records, a call waits for the writer.
const WAITING: usize = 4096;

#[derive(Default)]
pub(crate) struct Audit(Mutex<Vec<Entry>>);

pub(crate) struct Entry {
    pub started: SystemTime,
    pub elapsed: Duration,
    pub neuro: Arc<Neuro>,
    /// The turn and the node's id.
    pub place: Option<(TurnId, String)>,
    /// `None` if it was refused before it began.
    pub grant: Option<Arc<Grant>>,
    pub failure: Option<FailureKind>,
    pub fuel: u64,
    pub peak_memory: u64,
    pub touched: Touched,
}

#[derive(Serialize)]
struct Record<'a> {
    ts: String,
    neuro: &'a str,
    origin: String,
    turn: Option<TurnId>,
    node: Option<&'a str>,
    /// `ok`, or the failure's kind.
    outcome: &'a str,
    ms: f64,
    fuel: u64,
    peak_memory: u64,
    grant: Option<&'a Grant>,
    #[serde(flatten)]
    touched: &'a Touched,
}

impl Entry {
    fn outcome(&self) -> &'static str {
        self.failure.map_or("ok", FailureKind::as_str)
    }

    pub fn count(&self, metrics: &Metrics) {
        metrics.call(&self.neuro.manifest.name, self.outcome(), self.elapsed.as_secs_f64(), self.fuel);
        self.touched.workers.iter().for_each(|worker| metrics.ran_on(worker));
    }

    pub fn row(&self) -> (String, String) {
        let record = Record {
            ts: humantime::format_rfc3339_millis(self.started.max(SystemTime::UNIX_EPOCH)).to_string(),
            neuro: &self.neuro.manifest.name,
            origin: self.neuro.origin.to_string(),
            turn: self.place.as_ref().map(|(turn, _)| *turn),
            node: self.place.as_ref().map(|(_, node)| node.as_str()),
            outcome: self.outcome(),
            ms: self.elapsed.as_micros() as f64 / 1000.0,
            fuel: self.fuel,
            peak_memory: self.peak_memory,
            grant: self.grant.as_deref(),
            touched: &self.touched,
        };
        (record.neuro.to_owned(), serde_json::to_string(&record).unwrap_or_else(|_| "{}".into()))
    }
}

impl Runtime {
    /// The latest calls, of one neuro or of all, newest first.
    pub async fn audit_trail(&self, neuro: Option<String>, limit: u32) -> Result<Vec<Value>, Failure> {
        self.flush_audit().await?;
        Ok(self.0.store.audited(neuro, limit).await?)
    }

    pub(crate) async fn audit(&self, entry: Entry) -> Result<(), Failure> {
        let is_urgent = !entry.touched.is_empty();
        let waiting = {
            let mut entries = self.0.audit.0.lock();
            entries.push(entry);
            entries.len()
        };
        if is_urgent || waiting >= WAITING {
            return self.flush_audit().await;
        }
        if waiting == 1 {
            let runtime = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(DELAY).await;
                runtime.flush_audit().await
            });
        }
        Ok(())
    }

    /// Returns once every record so far is committed, even those that another flush has taken.
    pub(crate) async fn flush_audit(&self) -> Result<(), Failure> {
        Ok(self.0.store.audit(self.waiting_audit_rows()).await?)
    }

    /// They are taken only when this is read, on the writer's thread.
    pub(crate) fn waiting_audit_rows(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let (runtime, counting) = (self.clone(), self.clone());
        let taken = std::iter::once(()).flat_map(move |()| std::mem::take(&mut *runtime.0.audit.0.lock()));
        taken.inspect(move |entry| entry.count(&counting.0.metrics)).map(|entry| entry.row())
    }
}
