//! The bundled neuros that need no model.

use crate::harness::*;

#[tokio::test]
async fn files_are_written_read_and_listed() {
    let world = World::new();
    for (alias, path) in [("filename", "a b/ü.md"), ("file_name", "top.md"), ("path", "a b/deep/c.txt")] {
        assert_eq!(
            world.call("write_file", json!({ alias: path, "content": "é\r\n" })).await,
            json!({ "filepath": path })
        );
        assert_eq!(world.read(path).unwrap(), "é\r\n");
    }
    let absolute = world.workspace.join("a b/ü.md");
    assert_eq!(world.call("read_file", json!({ "path": absolute })).await, json!({ "content": "é\r\n" }));

    world.write(".env", "KEY=1");
    world.write(".git/HEAD", "");
    for (params, files) in [
        (json!({}), json!(["a b/deep/c.txt", "a b/ü.md", "top.md"])),
        (json!({ "glob": "*.md" }), json!(["top.md"])),
        (json!({ "path": "a b", "glob": "**/*.txt" }), json!(["a b/deep/c.txt"])),
    ] {
        assert_eq!(world.call("list_files", params).await["files"], files);
    }
}

#[tokio::test]
async fn file_mistakes_are_explained() {
    let world = World::new();
    world.write("folder/picture.png", b"\x89PNG\xff");
    for (path, kind, expected) in [
        ("absent.md", "failed", "No such file"),
        ("folder", "failed", "use list_files"),
        ("folder/picture.png", "failed", "not UTF-8"),
        ("../home/neo.db", "denied", "outside the workspace"),
        (".env", "denied", "neo skill grant read_file --allow read=.env"),
    ] {
        let failure = world.call("read_file", json!({ "path": path })).await;
        assert_eq!(failure["error"], kind, "{failure}");
        assert_has(&failure["message"], expected);
    }
}

#[tokio::test]
async fn a_link_inside_the_workspace_just_works() {
    let world = World::new();
    world.write("real/notes.md", "hello");
    std::os::unix::fs::symlink("real", world.workspace.join("link")).unwrap();
    assert_eq!(world.call("read_file", json!({ "path": "link/notes.md" })).await["content"], "hello");
    world.call("write_file", json!({ "path": "link/new/a.md", "content": "new" })).await;
    assert_eq!(world.read("real/new/a.md").unwrap(), "new");
}

#[tokio::test]
async fn http_get_reaches_loopback_only_by_name_and_stays_on_its_site() {
    let (world, site, other) = (World::new(), Site::start().await, Site::start().await);
    let refused = world.call("http_get", json!({ "url": site.at("/") })).await;
    assert_eq!(refused["error"], "denied");
    assert_has(&refused["message"], &format!("neo skill grant http_get --allow hosts={}", site.url));
    assert!(site.visits().is_empty());

    world.allow_site("http_get", &site).await;
    world.allow_site("http_get", &other).await;
    let fetched = world.call("http_get", json!({ "url": site.at("/redirect?/latin1") })).await;
    assert_eq!(
        (&fetched["status"], &fetched["body"], &fetched["url"]),
        (&json!(200), &json!("café"), &json!(site.at("/latin1")))
    );
    let away = world.call("http_get", json!({ "url": site.at(&format!("/redirect?{}", other.url)) })).await;
    assert_has(&away["message"], "redirects to another site");
    assert!(other.visits().is_empty());
    assert_eq!(world.call("http_get", json!({ "url": "example.com" })).await["error"], "invalid-input");
}

#[tokio::test]
async fn the_originals_replies_are_kept() {
    let world = World::new();
    assert_eq!(world.call("echo", json!({ "text": "hi" })).await, json!({ "reply": "Echo: hi" }));
    assert_eq!(
        world.call("wait", json!({ "seconds": "0" })).await,
        json!({ "reply": "Waited for 0 seconds." })
    );
    for (number, is_prime) in [(json!("97"), true), (json!(-7), false), (json!(u64::MAX - 58), true)] {
        assert_eq!(
            world.call("prime_checker", json!({ "number": number })).await,
            json!({ "is_prime": is_prime })
        );
    }
    let listed = world.call("neuro_list", json!({})).await;
    assert_eq!(listed["neuros"][0], json!({ "name": "echo", "desc": "Repeat a text to the user" }));
    assert!(!listed["reply"].as_str().unwrap().contains("`planner`"));
}
