//! What a command can reach.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;

#[tokio::test]
async fn it_has_its_own_loopback_and_no_socket_of_the_machines() {
    let (mut world, site) = (world(), Site::start().await);
    let tools = world.root.join("tools");
    std::fs::create_dir(&tools).unwrap();
    world.env.push((
        "PATH",
        format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()),
    ));
    let _sockets = [&world.workspace, &world.root, &tools]
        .map(|folder| tokio::net::UnixListener::bind(folder.join("s")).unwrap());
    let connecting = |path| {
        format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'")
    };
    let raw = format!("exec 3<>/dev/tcp/127.0.0.1/{}", &site.url[17..]);
    for line in [
        raw,
        format!("curl -fsS --noproxy '*' {}", site.url),
        connecting("s"),
        connecting("../s"),
        connecting("../tools/s"),
    ] {
        assert_ne!(sh(&world, &line).await["exit_code"], 0, "{line}");
    }

    // On the very port that the machine's site has.
    let serving = format!(
        "import http.server, threading, urllib.request, subprocess
server = http.server.HTTPServer(('127.0.0.1', {}), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen('{1}/page').read().decode(), flush=True)
subprocess.run(['curl', '-s', '--proxytunnel', '{1}/page'])",
        &site.url[17..],
        site.url
    );
    world.write("serve.py", serving);
    world.write("page", "its own");
    assert_eq!(stdout(&world, "python3 serve.py").await, "its own\nits own");
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn through_the_proxy_it_has_a_neuros_rules() {
    let (world, site, other) = (world(), Site::start().await, Site::start().await);
    let server = world.serve(&[]).await;
    let out = sh(&world, &format!("curl -s {}", site.url)).await;
    assert_has(
        &out["stderr"],
        &format!("neo: it may not send GET to {}", site.url),
    );
    assert!(!out.to_string().contains("--allow"));

    world.allow_site("run_command", &site).await;
    world
        .neo(&[
            "skill",
            "grant",
            "run_command",
            "--allow",
            &format!("hosts={}", server.url),
        ])
        .await
        .ok();
    assert_eq!(
        stdout(&world, &format!("curl -s '{}'", site.at("/?hi"))).await,
        "hi"
    );
    for (request, refusal) in [
        (format!("-d x {}", site.url), "may not send POST"),
        (
            format!("-L '{}'", site.at(&format!("/redirect?{}", other.url))),
            "may not send GET",
        ),
        (server.at("/healthz"), "Neo's own port"),
    ] {
        assert_has(
            &sh(&world, &format!("curl -s {request}")).await["stdout"],
            refusal,
        );
    }
    assert_eq!((site.visits().len(), other.visits().len()), (2, 0));

    world
        .neo(&[
            "skill",
            "grant",
            "run_command",
            "--allow",
            &format!("post={}", site.url),
        ])
        .await
        .ok();
    let posting = json!({ "command": format!("curl -s -d x {}", site.url) });
    assert_has(
        world.call("run_command", posting.clone()).await,
        "without a yes in balanced mode",
    );
    world.call_with(&["--yes"], "run_command", posting).await;
    assert_eq!(site.visits()[2].body, "x");
    assert_has(
        world.neo(&["log"]).await.stdout,
        &format!("cannot be undone: POST to {}", site.url),
    );
}

/// It answers each request with that request's first line. Gives its address, and its certificate.
async fn secure_site() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    drop(neo_outside::client_builder(false));
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::CryptoProvider::get_default()
            .unwrap()
            .clone(),
    );
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(
        config
            .with_single_cert(vec![made.cert.der().clone()], key)
            .unwrap(),
    ));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "https://localhost:{}",
        listener.local_addr().unwrap().port()
    );
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(stream) = acceptor.accept(stream).await else {
                continue;
            };
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
            let first = head.lines().next().unwrap();
            let answer = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{first}",
                first.len()
            );
            stream.write_all(answer.as_bytes()).await.unwrap();
            stream.shutdown().await.unwrap();
        }
    });
    (url, made.cert.pem())
}

#[tokio::test]
async fn over_https_too_a_grant_to_fetch_is_none_to_send_and_the_host_is_verified() {
    let (mut world, (url, certificate)) = (world(), secure_site().await);
    world
        .neo(&[
            "skill",
            "grant",
            "run_command",
            "--allow",
            &format!("hosts={url}"),
        ])
        .await
        .ok();
    assert_has(
        &sh(&world, &format!("curl -s {url}/a")).await["stdout"],
        "certificate",
    );

    write(&world.root.join("trusted.pem"), certificate);
    world.env.push((
        "SSL_CERT_FILE",
        world.root.join("trusted.pem").display().to_string(),
    ));
    let fetching = format!(
        "curl -sS {url}/a; python3 -c 'import urllib.request as u; print(u.urlopen(\"{url}/b\").read())'"
    );
    assert_eq!(
        stdout(&world, &fetching).await,
        "GET /a HTTP/1.1b'GET /b HTTP/1.1'\n"
    );
    assert_has(
        &sh(&world, &format!("curl -s -X DELETE {url}/a")).await["stdout"],
        "may not send DELETE",
    );
}

#[tokio::test]
async fn the_person_is_asked_once_about_a_host_and_not_about_a_closed_port() {
    let (world, site) = (world(), Site::start().await);
    let server = world.serve(&[]).await;
    let message = format!(
        "run_command command='curl -s 127.0.0.1:1; curl -s {0} & curl -s {0}; wait'",
        site.url
    );
    for allow in [false, true] {
        let events = server
            .chat_answering_all(&allow.to_string(), &message, allow)
            .await;
        let asked = find(&events, "approval.request");
        assert_eq!(
            (asked.len(), &asked[0]["nodes"][0]["asks"]),
            (1, &json!([{ "action": "get", "target": site.url }]))
        );
        assert_has(&asked[0]["nodes"][0]["flows"], "your files would go to");
        assert_eq!(site.visits().len(), if allow { 2 } else { 0 });
    }
    server
        .chat_and_answer("a", &message, json!({ "allow": true, "scope": "always" }))
        .await;
    stdout(&world, &format!("curl -fs {}", site.url)).await;
    assert_ne!(
        sh(&world, &format!("curl -fs -d x {}", site.url)).await["exit_code"],
        0
    );
}

#[tokio::test]
async fn a_question_is_closed_when_its_command_ends() {
    let (world, other) = (world(), Site::start().await);
    let (site, waiting) = gate(&world).await;
    let server = world.serve(&[]).await;
    let mut events = server.events("c", "").await;
    // The first request is let through before the second holds up all others with its question.
    let line = format!(
        "{waiting} & gate=$!; until test -e asks; do sleep 0.02; done; curl -s {} & wait $gate",
        other.url
    );
    server
        .begin(
            "c",
            &format!(
                "run_command command='{}'",
                line.replace("test -e asks", "ls -a | grep -q asks")
            ),
        )
        .await;
    site.wait_for_visits(1).await;
    world.write("asks", "");
    events.until("approval.request").await;
    site.open_gate();
    events.until("task.done").await;
    assert_eq!(
        (server.get("/approvals").await.1, other.visits().len()),
        (json!([]), 0)
    );
}
