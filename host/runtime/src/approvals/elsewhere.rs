//! Lets any process on the home see and answer a turn's question, through the database.

use std::sync::Arc;
use std::time::Duration;

use neo_events::{Answer, Question};
use neo_protocol::Failure;
use neo_store::Store;

use super::questions::Questions;

const POLL: Duration = Duration::from_millis(250);

/// This process's own, and those of every open turn.
pub(crate) async fn list(own: &Questions, store: &Store) -> Result<Vec<Arc<Question>>, Failure> {
    let mut all = own.list();
    for stored in store.open_questions().await? {
        // One of its own may have been answered just now.
        if !own.has_had(&stored.id) {
            all.push(Arc::new(stored));
        }
    }
    Ok(all)
}

pub(crate) async fn answer(
    own: &Questions,
    store: &Store,
    id: &str,
    answer: Answer,
) -> Result<(), Failure> {
    let is_own = own.has_had(id);
    match own.answer(id, answer) {
        Err(_) if !is_own && store.leave_answer(id.into(), answer).await? => Ok(()),
        answered => answered,
    }
}

/// Returns only with an answer that another process has left.
pub(crate) async fn left_answer(store: &Store, id: &str) -> Answer {
    loop {
        if let Ok(Some(answer)) = store.left_answer(id) {
            return answer;
        }
        tokio::time::sleep(POLL).await;
    }
}
