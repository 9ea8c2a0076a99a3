//! The routes that the page manages Neo through. `tests/external/page` uses them in a browser.

use crate::harness::*;

#[tokio::test]
async fn each_needs_the_token() {
    let world = World::new();
    let server = world.serve(&[]).await;
    let routes = "GET /token, GET /answers, DELETE /answers/a, GET /schedules, POST /schedules, PUT /schedules/1, \
        DELETE /schedules/1, POST /schedules/1/pause, GET /webhooks, PUT /webhooks/a, GET /memories, POST /memories, \
        PUT /memories/a, DELETE /memories/a, POST /reviews, POST /reviews/a/trial, POST /reviews/a/install, \
        DELETE /skills/a, POST /skills, GET /skills/a/source, PUT /skills/a/source, POST /skills/a/test, \
        POST /conversations/c/attachments?name=a, GET /conversations/c/pictures/a, GET /log/1/file?path=a, \
        GET /setup/ollama, POST /setup";
    for route in routes.split(", ") {
        let (method, path) = route.split_once(' ').unwrap();
        let request = server
            .client
            .request(method.parse().unwrap(), server.at(path));
        assert_eq!(server.send(request).await.0, 401, "{route}");
    }
}

#[tokio::test]
async fn watching_a_route_gives_no_more_than_asking_it() {
    use futures::{SinkExt, StreamExt};
    let world = World::new();
    let server = world.serve(&[]).await;
    let address = server.at("/live").replace("http", "ws");
    let (mut socket, _) = tokio_tungstenite::connect_async(address).await.unwrap();
    let watch = [
        "/memories",
        "/swaps",
        "/live",
        "/nowhere",
        "not a path",
        "/conversations",
    ];
    let subscription = json!({ "id": 1, "watch": watch }).to_string();
    socket.send(subscription.into()).await.unwrap();
    let mut next = async || -> Value {
        let message = patiently(socket.next()).await.unwrap().unwrap();
        serde_json::from_str(message.to_text().unwrap()).unwrap()
    };
    let first = next().await;
    let statuses = watch.map(|path| first["views"][path]["status"].as_u64().unwrap());
    assert_eq!(
        (statuses, &first["is_owner"]),
        ([401, 400, 400, 404, 400, 200], &json!(false))
    );
    world.neo(&["--cid", "c", "-p", "echo text=a"]).await.ok();
    while next().await["views"]["/conversations"]["body"][0]["cid"] != "c" {}
}

#[tokio::test]
async fn a_save_stays_in_its_folder_keeps_line_ends_and_loses_no_other_save() {
    let world = World::new();
    let main = "export const run = () => ({\n  reply: 'old' });\n";
    world.script("greet", &main.replace('\n', "\r\n"), "");
    let folder = world.home.join("skills/greet");
    std::os::unix::fs::symlink(&world.workspace, folder.join("away")).unwrap();
    let server = world.serve(&[]).await;
    let save = async |path: &str, text: &str, was: Option<&str>| {
        let files = json!({ "files": { path: { "text": text, "was": was } } });
        server
            .as_owner("PUT", "/skills/greet/source", files)
            .await
            .0
    };
    for path in [
        "../a.js",
        "/tmp/a.js",
        "away/a.js",
        ".neo/a.js",
        "build.rs",
        "",
    ] {
        assert_eq!(save(path, "1", None).await, 400, "{path}");
    }
    let (one, other) = (main.replace("old", "one"), main.replace("old", "other"));
    let saved = tokio::join!(
        save("main.js", &one, Some(main)),
        save("main.js", &other, Some(main))
    );
    let winner = match saved {
        (200, 409) => "one",
        (409, 200) => "other",
        both => panic!("{both:?}"),
    };
    assert_eq!(server.call("greet", json!({})).await["reply"], winner);
    assert_has(
        std::fs::read_to_string(folder.join("main.js")).unwrap(),
        "\r\n",
    );
    assert_eq!(
        server
            .as_owner("GET", "/skills/echo/source", Value::Null)
            .await
            .0,
        404
    );
}
