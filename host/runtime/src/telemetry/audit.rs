//! Records what each call was granted, used, touched and was refused.
//!
//! A call that changed anything stores its record with its changes. One that touched anything waits for its
//! record's commit. One that only computed does not, since a commit costs more than such a call: its record
//! goes with the next, or in a moment.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use neo_policy::{Grant, Touched};
use neo_protocol::{Failure, FailureKind, TurnId, task};
use neo_registry::Neuro;
use neo_store::Store;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::metrics::Metrics;

const DELAY: Duration = Duration::from_millis(100);

/// Past this many waiting records, a call waits for the writer.
const WAITING: usize = 4096;

pub(crate) struct AuditEntry {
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
struct AuditRow<'a> {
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

impl AuditEntry {
    fn outcome(&self) -> &'static str {
        self.failure.map_or("ok", FailureKind::as_str)
    }

    fn count(&self, metrics: &Metrics) {
        metrics.call(
            &self.neuro.manifest.name,
            self.outcome(),
            self.elapsed.as_secs_f64(),
            self.fuel,
        );
        for worker in &self.touched.workers {
            metrics.ran_on(worker);
        }
    }

    pub fn row(&self) -> (String, String) {
        let record = AuditRow {
            ts: humantime::format_rfc3339_millis(self.started.max(SystemTime::UNIX_EPOCH))
                .to_string(),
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
        (
            record.neuro.to_owned(),
            serde_json::to_string(&record).unwrap_or_else(|_| "{}".into()),
        )
    }
}

pub(crate) struct AuditTrail {
    store: Arc<Store>,
    /// A call is counted as it is audited, off its own path.
    metrics: Arc<Metrics>,
    waiting: Mutex<Vec<AuditEntry>>,
}

impl AuditTrail {
    pub fn new(store: Arc<Store>, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            store,
            metrics,
            waiting: Mutex::default(),
        })
    }

    /// The latest calls, of one neuro or of all, newest first.
    pub async fn latest(
        self: &Arc<Self>,
        neuro: Option<String>,
        limit: u32,
    ) -> Result<Vec<Value>, Failure> {
        self.flush().await?;
        Ok(self.store.audited(neuro, limit).await?)
    }

    pub async fn add(self: &Arc<Self>, entry: AuditEntry) -> Result<(), Failure> {
        let is_urgent = !entry.touched.is_empty();
        let waiting = {
            let mut entries = self.waiting.lock();
            entries.push(entry);
            entries.len()
        };
        if is_urgent || waiting >= WAITING {
            return Box::pin(self.flush()).await;
        }
        if waiting == 1 {
            let trail = self.clone();
            task::spawn(async move {
                tokio::time::sleep(DELAY).await;
                trail.flush().await
            });
        }
        Ok(())
    }

    /// For an entry whose row was stored with its call's changes.
    pub fn count(&self, entry: &AuditEntry) {
        entry.count(&self.metrics);
    }

    /// Returns once every record so far is committed, even those that another flush has taken.
    pub async fn flush(self: &Arc<Self>) -> Result<(), Failure> {
        Ok(self.store.audit(self.waiting_rows()).await?)
    }

    /// They are taken only when this is read, on the writer's thread.
    pub fn waiting_rows(self: &Arc<Self>) -> impl Iterator<Item = (String, String)> + use<> {
        let trail = self.clone();
        let metrics = self.metrics.clone();
        let taken =
            std::iter::once(()).flat_map(move |()| std::mem::take(&mut *trail.waiting.lock()));
        taken
            .inspect(move |entry| entry.count(&metrics))
            .map(|entry| entry.row())
    }
}
