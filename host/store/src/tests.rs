use neo_events::{EventData, NewEvent};
use neo_protocol::{ConversationId, TurnStatus};

use crate::*;

fn open() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("neo.db")).unwrap();
    (folder, store)
}

#[tokio::test]
async fn a_queued_turn_keeps_its_own_branch_and_its_place_in_the_transcript() {
    let (folder, store) = open();
    let cid: ConversationId = "c".parse().unwrap();
    let first = store
        .open_turn(&cid, "me", "one", "{}".into(), None, |_| {})
        .await
        .unwrap()
        .turn;
    let second = store
        .open_turn(&cid, "me", "two", "{}".into(), None, |_| {})
        .await
        .unwrap()
        .turn;
    let events = vec![
        NewEvent::new(EventData::Assistant("1".into())),
        NewEvent::notice("note"),
    ];
    store
        .append("c", first, events, Default::default(), |_| {})
        .await
        .unwrap();

    let texts = |messages: Vec<neo_protocol::Message>| {
        messages
            .into_iter()
            .map(|message| message.text)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        texts(store.messages(&cid).await.unwrap()),
        ["one", "1", "note", "two"]
    );
    assert_eq!(
        texts(
            store
                .history(&cid, second, 10, 100)
                .await
                .unwrap()
                .into_messages()
        ),
        ["one", "1"]
    );
    assert_eq!(
        texts(
            store
                .history(&cid, second, 10, 2)
                .await
                .unwrap()
                .into_messages()
        ),
        ["1"]
    );

    let db = rusqlite::Connection::open(folder.path().join("neo.db")).unwrap();
    let mut parents = db
        .prepare("SELECT parent FROM events ORDER BY seq")
        .unwrap();
    let parents: Vec<Option<u64>> = parents
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_eq!(parents, [None, Some(1), Some(1), Some(3)]);
}

#[tokio::test]
async fn a_turn_is_closed_only_once() {
    let (_folder, store) = open();
    let turn = store
        .open_turn(&"c".parse().unwrap(), "me", "hi", "{}".into(), None, |_| {})
        .await
        .unwrap()
        .turn;
    let close = || {
        store.append(
            "c",
            turn,
            vec![NewEvent::new(EventData::TaskDone {
                status: TurnStatus::Completed,
                steered: None,
            })],
            Default::default(),
            |_| {},
        )
    };
    assert_eq!(
        (close().await.unwrap().len(), close().await.unwrap().len()),
        (1, 0)
    );
    assert!(store.open_turns(None).unwrap().is_empty());
}

#[tokio::test]
async fn a_write_past_the_quota_changes_nothing() {
    let (_folder, store) = open();
    let space = Space {
        neuro: "n".into(),
        origin: "o".into(),
        conversation: String::new(),
    };
    let set = |key: String, bytes: usize| store.set_value(space.clone(), key, Some(vec![0; bytes]));
    set("small".into(), 1).await.unwrap();
    for key in 0..63 {
        set(format!("big{key}"), 1 << 20).await.unwrap();
    }
    assert!(matches!(
        set("small".into(), 1 << 20).await,
        Err(Error::Quota(_))
    ));
    assert_eq!(store.value(&space, "small").unwrap(), Some(vec![0]));
    store
        .set_value(space.clone(), "big0".into(), None)
        .await
        .unwrap();
    set("small".into(), 1 << 20).await.unwrap();
    assert_eq!(
        store.keys(space.clone(), "big6".into()).await.unwrap(),
        ["big6", "big60", "big61", "big62"]
    );
}

#[test]
fn a_newer_or_damaged_database_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let newer = folder.path().join("newer.db");
    let damaged = folder.path().join("damaged.db");
    rusqlite::Connection::open(&newer)
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    std::fs::write(
        &damaged,
        "not a database, though long enough to be taken for one",
    )
    .unwrap();
    for (path, advice) in [
        (newer, "upgrade Neo"),
        (damaged, "restore it from a backup"),
    ] {
        let before = std::fs::read(&path).unwrap();
        assert!(
            Store::open(&path)
                .err()
                .unwrap()
                .to_string()
                .contains(advice)
        );
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
