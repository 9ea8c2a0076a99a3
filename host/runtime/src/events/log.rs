//! What the turns of all conversations write through, and the ends that it could not store.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use neo_events::{EventData, NewEvent};
use neo_protocol::{Failure, TurnId, TurnStatus, task};
use neo_store::{OpenTurn, Store};

use super::hub::Hub;
use crate::home::{Home, Process};
use crate::telemetry::Metrics;

const RETRY: Duration = Duration::from_millis(250);

pub(crate) struct EventLog {
    pub hub: Hub,
    pub(super) store: Arc<Store>,
    pub(super) metrics: Arc<Metrics>,
    home: Home,
    process: Arc<Process>,
    is_suspended: AtomicBool,
}

impl EventLog {
    pub fn new(
        home: Home,
        store: Arc<Store>,
        process: Arc<Process>,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        Arc::new(Self {
            hub: Hub::default(),
            store,
            metrics,
            home,
            process,
            is_suspended: false.into(),
        })
    }

    /// From now on no turn stores anything, so the next process finds each as it is now.
    pub fn suspend(&self) {
        self.is_suspended.store(true, Ordering::SeqCst);
    }

    pub fn is_suspended(&self) -> bool {
        self.is_suspended.load(Ordering::SeqCst)
    }

    /// Whether a turn was answered as failed, though the database still has it as open. It must never run again.
    pub fn has_ended_unstored(&self, owner: &str, turn: TurnId) -> bool {
        self.end_marker(owner, turn).try_exists().unwrap_or(true)
    }

    /// Stores the end of such a turn, whose process has died.
    pub async fn close_unstored(&self, open: &OpenTurn) -> Result<(), Failure> {
        let notice = "⚠️ This turn failed, because the database could not be written.";
        self.close_as_failed(&open.cid, open.turn, &open.owner, notice)
            .await
    }

    /// Keeps trying to store the turn's end. If this fails, a process that finds the turn open will resume it.
    pub(super) fn close_later(
        self: &Arc<Self>,
        cid: String,
        turn: TurnId,
        notice: String,
    ) -> Result<(), Failure> {
        let owner = self.process.name()?;
        let marker = self.end_marker(&owner, turn);
        // A second name for a file that exists takes no space, no inode and no descriptor.
        let made = std::fs::hard_link(self.home.lock_table(), &marker)
            .or_else(|_| std::fs::write(&marker, ""));
        let log = self.clone();
        task::spawn(async move {
            while log
                .close_as_failed(&cid, turn, &owner, &notice)
                .await
                .is_err()
            {
                tokio::time::sleep(RETRY).await;
            }
        });
        made.map_err(|error| Failure::failed(error.to_string()))
    }

    async fn close_as_failed(
        &self,
        cid: &str,
        turn: TurnId,
        owner: &str,
        notice: &str,
    ) -> Result<(), Failure> {
        let done = NewEvent::new(EventData::TaskDone {
            status: TurnStatus::Failed,
            steered: None,
        });
        self.store
            .append(
                cid,
                turn,
                vec![NewEvent::notice(notice), done],
                Default::default(),
                |_| {},
            )
            .await?;
        let _ = std::fs::remove_file(self.end_marker(owner, turn));
        Ok(())
    }

    fn end_marker(&self, owner: &str, turn: TurnId) -> PathBuf {
        self.home.run().join(format!(".ended-{owner}-{turn}"))
    }
}
