//! A secret reaches its hosts, and nothing else.

use std::os::unix::fs::PermissionsExt;

use super::{Arena, Guest};
use crate::harness::*;

const VALUE: &str = "t0p-s3cret/v4lue+9";
const PLACEHOLDER: &str = "neo-secret.TOKEN.placeholder";

async fn set(world: &World, host: &str, flags: &[&str]) {
    Run::of(
        world
            .command(&["secret", "set", "TOKEN", "--host", host])
            .args(flags),
        &format!("{VALUE}\r\n"),
    )
    .await
    .ok();
}

/// A guest that is granted both sites, though the secret is bound to only one.
async fn holder(arena: &Arena) -> Guest<'_> {
    let hosts = format!("'{}', '{}'", arena.site.url, arena.bystander.url);
    arena
        .with(
            "use_secret",
            &format!("[capabilities]\nsecrets = ['TOKEN']\npost = [{hosts}]"),
        )
        .await
}

fn sending(url: String, value: &str) -> Value {
    json!({ "url": url, "value": value, "body": "$TOKEN", "reversed": VALUE.chars().rev().collect::<String>() })
}

#[tokio::test]
async fn secrets_are_set_listed_and_removed_without_showing_their_value() {
    let mut world = World::new();
    set(&world, "api.example.com", &[]).await;
    world.env.push(("OTHER", VALUE.into()));
    world
        .neo(&[
            "secret",
            "set",
            "OTHER",
            "--host",
            "a.test",
            "--host",
            "*.b.test",
            "--in-url",
            "--from-env",
        ])
        .await
        .ok();
    let listed =
        "OTHER, for headers and URLs to a.test, *.b.test\nTOKEN, for headers to api.example.com\n";
    assert_eq!(world.neo(&["secret", "list"]).await.ok().stdout, listed);
    assert!(
        !world
            .neo(&["secret", "list", "--json"])
            .await
            .ok()
            .stdout
            .contains(VALUE)
    );
    assert_eq!(
        world
            .home
            .join("secrets/TOKEN.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    world.neo(&["secret", "remove", "TOKEN"]).await.ok();
    for (args, expected) in [
        (&["remove", "TOKEN"][..], "there is no secret"),
        (&["remove", "../token"], "cannot name a secret"),
        (&["set", "X", "--host", "*"], "bound to named hosts"),
        (
            &["set", "X", "--host", "a.test"],
            "one line of 8 to 8192 bytes",
        ),
        (
            &["set", "UNSET_HERE", "--host", "a.test", "--from-env"],
            "UNSET_HERE is not set",
        ),
    ] {
        assert_has(
            world
                .neo(&[&["secret"], args].concat())
                .await
                .exits(2)
                .stderr,
            expected,
        );
    }
}

#[tokio::test]
async fn a_guest_holds_a_placeholder_and_nothing_of_the_hosts_environment() {
    let arena = Arena::new().await;
    let guest = arena
        .with(
            "environment",
            "[capabilities]\nsecrets = ['TOKEN']\nhosts = ['api.example.com']",
        )
        .await;
    assert_has(
        guest.fails("denied", json!({})).await,
        "neo secret set TOKEN --host api.example.com",
    );
    set(&arena.world, "api.example.com", &[]).await;
    let variables = json!({ "PWD": "/", "TOKEN": PLACEHOLDER, "TMPDIR": "/.neo-tmp" });
    assert_eq!(
        guest.works(json!({})).await,
        json!({ "variables": variables, "arguments": 0, "stdin": "" })
    );
    assert_eq!(
        arena.with("environment", "").await.works(json!({})).await["variables"],
        json!({ "PWD": "/", "TMPDIR": "/.neo-tmp" })
    );
}

#[tokio::test]
async fn the_value_goes_only_in_headers_and_only_to_its_hosts() {
    let arena = Arena::new().await;
    let (site, guest) = (&arena.site, holder(&arena).await);
    set(&arena.world, &site.url, &[]).await;
    assert_has(
        guest
            .fails("denied", sending(arena.bystander.at("/"), "Bearer $TOKEN"))
            .await,
        "is not bound to",
    );
    assert_has(
        guest
            .fails("denied", sending(site.at("/?key=$TOKEN"), "none"))
            .await,
        "--in-url",
    );
    assert!(site.visits().is_empty());

    guest.works(sending(site.at("/"), "Bearer $TOKEN")).await;
    let visit = &site.visits()[0];
    assert_eq!(
        (
            visit.headers["authorization"].to_str().unwrap(),
            &visit.body[..]
        ),
        (&*format!("Bearer {VALUE}"), PLACEHOLDER.as_bytes())
    );

    set(&arena.world, &site.url, &["--in-url"]).await;
    assert_eq!(
        guest.works(sending(site.at("/?key=$TOKEN"), "none")).await["body"],
        format!("key={PLACEHOLDER}")
    );
    assert_eq!(site.visits()[1].uri, "/?key=t0p-s3cret%2Fv4lue%2B9");

    // Knowing the placeholder is not having the secret.
    let stranger = arena.with_site("header", "hosts").await;
    stranger
        .works(json!({ "url": site.url, "name": "authorization", "value": PLACEHOLDER }))
        .await;
    assert_eq!(site.visits()[2].headers["authorization"], PLACEHOLDER);
}

#[tokio::test]
async fn a_host_that_repeats_the_value_cannot_get_it_into_a_guest() {
    let arena = Arena::new().await;
    let (site, guest) = (&arena.site, holder(&arena).await);
    set(&arena.world, &site.url, &[]).await;
    // `me:` and the placeholder, in base64.
    let basic = "Basic bWU6bmVvLXNlY3JldC5UT0tFTi5wbGFjZWhvbGRlcg==";
    for (sent, repeated) in [
        ("Bearer $TOKEN", &*format!("Bearer {PLACEHOLDER}")),
        (basic, basic),
    ] {
        let out = guest.works(sending(site.at("/repeat"), sent)).await;
        assert_eq!(
            out,
            json!({ "body": repeated, "header": repeated, "found": false })
        );
    }
    let headers = &site.visits()[1].headers;
    assert_eq!(
        headers["authorization"],
        "Basic bWU6dDBwLXMzY3JldC92NGx1ZSs5"
    );
    assert!(headers["accept-encoding"] == "identity" && !headers.contains_key("range"));
    guest
        .fails("denied", sending(site.at("/compressed"), "Bearer $TOKEN"))
        .await;

    // Nor into one that has no secret. And the search does find the value, from a host that is not bound.
    let later = json!({ "url": site.at(&format!("/?{VALUE}")) });
    assert_eq!(
        arena.with_site("request", "hosts").await.works(later).await["body"],
        PLACEHOLDER
    );
    assert_eq!(
        guest
            .works(sending(arena.bystander.at(&format!("/?{VALUE}")), "none"))
            .await["found"],
        true
    );
}

#[tokio::test]
async fn the_value_stays_out_of_logs_events_the_database_and_prompts() {
    let (world, model) = World::with_model([]).await;
    let arena = Arena::around(world).await;
    holder(&arena).await;
    set(&arena.world, &arena.site.url, &[]).await;
    let plan =
        json!({ "a": node("use_secret", sending(arena.site.at("/repeat"), "Bearer $TOKEN")) });
    model.then([Scripted::plan(plan), Scripted::text("Done.")]);
    arena.server.chat("c", "Use my token").await;
    assert_has(
        arena.site.visits()[0].headers["authorization"]
            .to_str()
            .unwrap(),
        VALUE,
    );

    let events = json!(arena.server.events("c", "").await.until("task.done").await).to_string();
    assert!(
        events.contains(&format!("\"logs\":\"Bearer {PLACEHOLDER}")),
        "the guest logged what it got"
    );
    let database = ["neo.db", "neo.db-wal"]
        .map(|file| std::fs::read(arena.world.home.join(file)).unwrap())
        .concat();
    for place in [
        events,
        json!(model.requests()).to_string(),
        String::from_utf8_lossy(&database).into_owned(),
    ] {
        assert!(place.contains(PLACEHOLDER) && !place.contains(VALUE));
    }
}
