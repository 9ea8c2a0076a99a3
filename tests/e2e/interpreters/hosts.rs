//! A skill declares no hosts, so the person is asked about each.

use super::{exec, install_kit};
use crate::harness::*;

const GET: &str = "import sys, urllib.request
for url in sys.argv[1:]:
    print(urllib.request.urlopen(url).read().decode())";

#[tokio::test]
async fn the_person_is_asked_about_each_host_and_a_standing_yes_is_for_that_skill_and_host_alone() {
    let (world, site, other) = (World::new(), Site::start().await, Site::start().await);
    install_kit(&world, &[("scripts/get.py", GET)]).await;
    let server = world.serve(&[]).await;
    let message = |line: String| format!("kit command=\"{line}\"");
    let twice = message(format!("python scripts/get.py {0}/?one {0}/?two", site.url));

    let (question, _) = server
        .chat_and_answer("c", &twice, json!({ "allow": false }))
        .await;
    assert_eq!(
        question["nodes"][0]["asks"],
        json!([{ "action": "get", "target": site.url }])
    );
    assert_has(&question["nodes"][0]["flows"], "would go to");
    assert!(site.visits().is_empty());

    server
        .chat_and_answer("c", &twice, json!({ "allow": true, "scope": "always" }))
        .await;
    assert_eq!(site.visits().len(), 2);
    assert_eq!(
        exec(&world, &["scripts/get.py", &site.at("/?three")], "")
            .await
            .ok()
            .stdout,
        "three\n"
    );

    let posting = message(format!("curl -d x {}", site.url));
    let (question, _) = server
        .chat_and_answer("c", &posting, json!({ "allow": true }))
        .await;
    assert_eq!(question["nodes"][0]["asks"][0]["action"], "post");
    assert_eq!(site.visits()[3].body, "x");

    world.write("up.txt", "sent");
    let uploading = message(format!(
        "curl -F 'file=@up.txt;type=text/plain' -F a=b {}",
        site.url
    ));
    server
        .chat_and_answer("c", &uploading, json!({ "allow": true }))
        .await;
    let upload = &site.visits()[4];
    let boundary = upload.headers["content-type"]
        .to_str()
        .unwrap()
        .strip_prefix("multipart/form-data; boundary=");
    assert_eq!(
        str::from_utf8(&upload.body)
            .unwrap()
            .replace(boundary.unwrap(), "B")
            .replace("\r\n", "|"),
        "--B|Content-Disposition: form-data; name=\"file\"; filename=\"up.txt\"|Content-Type: text/plain||sent|\
         --B|Content-Disposition: form-data; name=\"a\"||b|--B--|"
    );

    exec(&world, &["scripts/get.py", &other.url], "")
        .await
        .exits(1);
    let ran = world
        .call(
            "run_shell",
            json!({ "command": format!("curl {}", site.url) }),
        )
        .await;
    assert_eq!(
        (&ran["exit_code"], site.visits().len(), other.visits().len()),
        (&json!(7), 5, 0)
    );
}

#[tokio::test]
async fn with_nobody_to_ask_only_a_grant_opens_a_host() {
    let (world, site) = (World::new(), Site::start().await);
    install_kit(&world, &[("scripts/get.py", GET)]).await;
    let words = [
        "--yes",
        "--mode",
        "autonomous",
        "skill",
        "exec",
        "kit",
        "--",
        "scripts/get.py",
        &site.url,
    ];
    assert_has(
        world.neo(&words).await.exits(1).stderr,
        "neo skill grant kit --allow hosts=",
    );
    assert!(site.visits().is_empty());

    world.allow_site("kit", &site).await;
    let line = format!(
        "curl -fsSL -H 'X-A: b' '{0}/redirect?/?moved' -w ' %{{http_code}}\\n'
         python -c \"import requests, httpx; print(requests.get('{0}/?r').text, httpx.get('{0}/?h').text)\"",
        site.url
    );
    let ran = world.call("kit", json!({ "command": line })).await;
    assert_eq!(ran["stdout"], "moved 200\nr h\n", "{ran}");
    assert_eq!(site.visits()[0].headers["x-a"], "b");
}
