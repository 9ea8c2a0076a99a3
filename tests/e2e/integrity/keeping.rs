//! Nothing of the person's goes as a side effect.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::harness::*;

const STORE: &str = "[capabilities]\nstore = true";

#[tokio::test]
async fn data_waits_for_a_folder_that_is_away_and_only_a_removal_deletes_it() {
    let world = World::new();
    world.admit("counter", "", STORE).await;
    let (folder, away) = (world.home.join("skills/counter"), world.root.join("away"));
    let server = world.serve(&[]).await;
    let count = async || server.call("counter", json!({})).await["count"].take();
    let take_away = async || {
        let _ = std::fs::remove_dir_all(&away);
        std::fs::rename(&folder, &away).unwrap();
        server.wait_for_log("`counter` was removed").await;
    };
    assert_eq!(count().await, 1);
    take_away().await;
    std::fs::rename(&away, &folder).unwrap();
    assert_eq!(count().await, 2);

    take_away().await;
    write(&away.join("prompt.txt"), "An edit while it was away");
    std::fs::rename(&away, &folder).unwrap();
    assert_eq!(count().await, 3);

    take_away().await;
    world.install("counter", "counter", &format!("version = '2'\n{STORE}"));
    assert_eq!(server.call("counter", json!({})).await["error"], "denied");
    assert_has(
        world.neo(&["skill", "grant", "counter"]).await.ok().stdout,
        "--inherit-data",
    );
    world
        .neo(&["skill", "grant", "counter", "--inherit-data"])
        .await
        .ok();
    assert_eq!(count().await, 4);

    take_away().await;
    world.neo(&["skill", "remove", "counter"]).await.ok();
    std::fs::rename(&away, &folder).unwrap();
    world.neo(&["skill", "grant", "counter"]).await.ok();
    assert_eq!(count().await, 1);
}

#[tokio::test]
async fn undo_restores_names_that_are_not_utf8_and_extended_attributes() {
    let world = World::new();
    world.write("folder/tagged.txt", "text");
    let (odd, tagged) = (
        world
            .workspace
            .join(OsStr::from_bytes(b"folder/caf\xe9.txt")),
        world.workspace.join("folder/tagged.txt"),
    );
    write(&odd, "latin");
    rustix::fs::setxattr(&tagged, "user.tag", b"red", rustix::fs::XattrFlags::empty()).unwrap();
    for (neuro, params) in [
        ("delete_file", json!({ "path": "folder/tagged.txt" })),
        ("run_command", json!({ "command": "rm -r folder" })),
    ] {
        world.call_with(&["--yes"], neuro, params).await;
        assert!(!tagged.exists());
        world.neo(&["undo"]).await.ok();
        let mut value = [0; 3];
        rustix::fs::getxattr(&tagged, "user.tag", &mut value).unwrap();
        assert_eq!(
            (&value, std::fs::read(&odd).unwrap()),
            (b"red", b"latin".into())
        );
    }
}

#[tokio::test]
async fn a_clock_that_jumps_ahead_erases_no_undo_entry() {
    let world = World::new();
    world.write("a.txt", "before");
    world
        .call("write_file", json!({ "path": "a.txt", "content": "after" }))
        .await;
    // As the entry looks to a clock that is a year fast.
    world
        .database()
        .execute_batch("UPDATE changesets SET ts = ts - 365 * 86400000")
        .unwrap();
    world
        .call("write_file", json!({ "path": "b.txt", "content": "x" }))
        .await;
    world
        .embed()
        .await
        .collect(neo_protocol::limits::UNDO_DAYS, 1 << 30)
        .await
        .unwrap();
    world.neo(&["undo", "1"]).await.ok();
    assert_eq!(world.read("a.txt").unwrap(), "before");
}

#[tokio::test]
async fn no_export_overwrites_another() {
    let world = World::new();
    for cid in ["日本", "中文", "中文"] {
        world.neo(&["--cid", cid, "-p", "echo text=x"]).await.ok();
        world.neo(&["--cid", cid, "-p", "/export"]).await.ok();
    }
    assert_eq!(tree(&world.home.join("exports")).len(), 3);
}

#[tokio::test]
async fn a_backup_holds_no_secret_file_and_keeps_consent_and_data_in_another_place() {
    let mut world = World::new();
    world.admit("counter", "", STORE).await;
    world.call("counter", json!({})).await;
    world.write(".env", "PASSWORD=canary");
    write(&world.home.join("skills/counter/.env"), "PASSWORD=canary");
    for command in ["true", "rm .env"] {
        world
            .call_with(&["--yes"], "run_command", json!({ "command": command }))
            .await;
    }
    let copy = world.root.join("copy");
    world.neo(&["backup", copy.to_str().unwrap()]).await.ok();
    assert!(!format!("{:?}", tree(&copy)).contains("canary"));

    std::fs::rename(world.home.join("cache"), copy.join("cache")).unwrap();
    world.home = copy;
    assert_eq!(world.call("counter", json!({})).await["count"], 2);
}
