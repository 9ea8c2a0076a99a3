//! Turns that were answered as failed when the database could not record that. They must never run again.

use std::path::PathBuf;
use std::time::Duration;

use neo_protocol::{ConversationId, Failure, TurnId, TurnStatus, topic};
use neo_store::{NewEvent, OpenTurn};
use serde_json::json;

use crate::Runtime;

const RETRY: Duration = Duration::from_millis(250);

impl Runtime {
    /// It exists while a turn has ended, and the database does not know.
    pub(crate) fn end_marker(&self, owner: &str, turn: TurnId) -> PathBuf {
        self.0.home.run().join(format!(".ended-{owner}-{turn}"))
    }

    /// Keeps trying to record the turn's end. If this fails, a process that finds the turn open will resume it.
    pub(crate) fn close_later(
        &self,
        cid: &ConversationId,
        turn: TurnId,
        notice: String,
    ) -> Result<(), Failure> {
        let marker = self.end_marker(&self.owner()?, turn);
        // A second name for a file that exists takes no space, no inode and no descriptor.
        let made =
            std::fs::hard_link(self.0.home.lock_table(), &marker).or_else(|_| std::fs::write(&marker, ""));
        let (runtime, cid) = (self.clone(), cid.clone());
        tokio::spawn(async move {
            while runtime.close_as_failed(&cid, turn, notice.clone(), marker.clone()).await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        });
        made.map_err(|error| Failure::failed(error.to_string()))
    }

    /// For a dead process's turn. Returns whether it had ended.
    pub(super) async fn close_if_ended(&self, open: &OpenTurn) -> Result<bool, Failure> {
        let marker = self.end_marker(&open.owner, open.turn);
        if !marker.try_exists().unwrap_or(true) {
            return Ok(false);
        }
        let notice = "⚠️ This turn failed, because the database could not be written.".to_owned();
        self.close_as_failed(&open.cid.parse()?, open.turn, notice, marker).await.map(|()| true)
    }

    async fn close_as_failed(
        &self,
        cid: &ConversationId,
        turn: TurnId,
        notice: String,
        marker: PathBuf,
    ) -> Result<(), Failure> {
        let done = NewEvent::new(topic::TASK_DONE, json!({ "status": TurnStatus::Failed }));
        self.0
            .store
            .append(cid.as_str(), turn, vec![NewEvent::notice(notice), done], Default::default(), |_| {})
            .await?;
        let _ = std::fs::remove_file(marker);
        Ok(())
    }
}
