//! A whole home that a released Neo wrote. `tests/fixtures/make-home` shows what is in it.

use crate::harness::*;

/// Where the fixture was made.
const MADE_IN: &str = "/tmp/neo-fixture";

/// A home records absolute paths, so this makes it look as if it had been made in the test's folder.
async fn unpack(world: &World, archive: &str) {
    let archive = guests::repository().join("tests/fixtures").join(archive);
    Run::of(
        world
            .prepare("tar")
            .arg("-C")
            .arg(&world.root)
            .arg("-xzf")
            .arg(archive),
        "",
    )
    .await
    .ok();
    let database = world.database();
    let columns =
        "SELECT tables.name, columns.name FROM sqlite_schema tables, pragma_table_info(tables.name) columns
                   WHERE tables.type = 'table' AND tables.sql NOT LIKE 'CREATE VIRTUAL%'
                   AND columns.name IN ('origin', 'workspace')";
    let mut columns = database.prepare(columns).unwrap();
    let columns: Vec<(String, String)> = columns
        .query_map([], |row| row.try_into())
        .unwrap()
        .map(Result::unwrap)
        .collect();
    for (table, column) in columns {
        let update = format!("UPDATE {table} SET {column} = replace({column}, ?, ?)");
        database
            .execute(&update, [MADE_IN, world.root.to_str().unwrap()])
            .unwrap();
    }
}

#[tokio::test]
async fn a_home_from_the_first_release_opens_whole() {
    let world = World::new();
    unpack(&world, "home-65c1eb7.tar.gz").await;
    let kept = |name: &str| std::fs::read_to_string(world.root.join(name)).unwrap();

    let export = world
        .neo(&["conversations", "export", "kept", "--json"])
        .await
        .ok()
        .json();
    let expected: Value = serde_json::from_str(&kept("kept.json")).unwrap();
    assert_eq!(
        (&export["messages"], &export["events"]),
        (&expected["messages"], &expected["events"])
    );

    // Consent, stored values, an installed neuro and a workflow.
    assert_eq!(world.call("counter", json!({})).await["count"], 2);
    assert_eq!(world.call("greeter", json!({})).await["greeting"], "hello");
    assert_eq!(
        world
            .neo(&["skill", "show", "greeter", "--json"])
            .await
            .ok()
            .json()["granted"],
        true
    );
    assert_has(world.say("hello").await.ok().stdout, "héllo");

    // Settings, a profile, a secret and the signing key.
    assert_has(world.say("/mode").await.ok().stdout, "autonomous");
    world
        .neo(&["--profile", "quiet", "-p", "echo text=hi"])
        .await
        .ok();
    assert_has(
        world.neo(&["secret", "list"]).await.ok().stdout,
        "api.example.com",
    );
    assert_eq!(
        world.neo(&["skill", "key"]).await.ok().stdout,
        kept("public-key")
    );

    // The undo log, with its contents.
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("notes.txt").unwrap(), "one");
    world.neo(&["undo"]).await.ok();
    assert_eq!(world.read("notes.txt"), None);
    assert_eq!(
        world.query("SELECT integrity_check FROM pragma_integrity_check"),
        "ok"
    );
}
