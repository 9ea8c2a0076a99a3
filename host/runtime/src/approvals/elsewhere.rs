//! Lets any process on the home see and answer a turn's question, through the database.

use std::sync::Arc;
use std::time::Duration;

use neo_events::{Answer, Question};
use neo_protocol::Failure;
use neo_store::Store;

use super::questions::Questions;
use crate::home::Process;

const POLL: Duration = Duration::from_millis(250);

/// This process's own, and those of every open turn.
pub(crate) async fn list(
    own: &Questions,
    store: &Store,
    process: &Process,
) -> Result<Vec<Arc<Question>>, Failure> {
    let stored = store.open_questions().await?;
    let mut all = Vec::new();
    for question in own.list() {
        if store.left_answer(&question.id)?.is_none() {
            all.push(question);
        }
    }
    // What was read of its own turns may be out of date by now.
    let others = stored
        .into_iter()
        .filter(|(question, owner)| !process.is_named(owner) && !own.has_had(&question.id));
    all.extend(others.map(|(question, _)| Arc::new(question)));
    Ok(all)
}

pub(crate) async fn answer(
    own: &Questions,
    store: &Store,
    id: &str,
    answer: Answer,
) -> Result<(), Failure> {
    if let Some(first) = store.left_answer(id)? {
        // The first answer counts, though its turn has not yet looked for it.
        let _ = own.answer(id, first);
    }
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

#[cfg(test)]
mod tests {
    use neo_events::{EventData, NewEvent};

    use super::*;

    /// A home in which this process has stored the question `q`.
    async fn asked() -> (tempfile::TempDir, Store, Process, Arc<Question>) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("neo.db")).unwrap();
        let process = Process::new(folder.path().into());
        let cid = "c".parse().unwrap();
        let owner = process.name().unwrap();
        let opening = store.open_turn(&cid, &owner, "go", "{}".into(), None, |_| {});
        let turn = opening.await.unwrap().turn;
        let question = Question {
            id: "q".into(),
            ..Question::default()
        };
        let events = vec![NewEvent::new(EventData::ApprovalRequest(question.clone()))];
        let storing = store.append("c", turn, events, Default::default(), |_| {});
        storing.await.unwrap();
        (folder, store, process, Arc::new(question))
    }

    #[tokio::test]
    async fn a_question_that_closed_while_the_database_was_read_is_not_listed() {
        let (folder, store, process, _) = asked().await;
        let none = Questions::default();
        let another = Process::new(folder.path().into());
        assert!(list(&none, &store, &process).await.unwrap().is_empty());
        assert_eq!(list(&none, &store, &another).await.unwrap()[0].id, "q");
    }

    #[tokio::test]
    async fn an_answer_that_was_left_closes_the_question_and_is_not_overruled() {
        let (_folder, store, process, question) = asked().await;
        let own = Questions::default();
        let answered = own.open(question);
        assert_eq!(list(&own, &store, &process).await.unwrap().len(), 1);
        let another = Questions::default();
        answer(&another, &store, "q", Answer::No).await.unwrap();
        assert!(list(&own, &store, &process).await.unwrap().is_empty());
        assert!(answer(&own, &store, "q", Answer::Once).await.is_err());
        assert_eq!(answered.await.unwrap(), Answer::No);
    }
}
