//! HTTP and sockets. Every server here is one that the test started on loopback.

use super::Arena;
use crate::harness::*;

#[tokio::test]
async fn method_scheme_host_and_port_are_each_checked() {
    let arena = Arena::new().await;
    let (site, guest) = (&arena.site, arena.with_site("request", "hosts").await);
    let userinfo = format!("{}@{}", site.url, &arena.bystander.url[7..]);
    let (https, localhost) = (
        site.url.replace("http", "https"),
        site.url.replace("127.0.0.1", "localhost"),
    );
    guest
        .is_denied_each(
            "url",
            &[&arena.bystander.url, &https, &localhost, &userinfo],
        )
        .await;
    for method in ["POST", "PUT", "DELETE", "OPTIONS"] {
        guest
            .fails("denied", json!({ "url": site.url, "method": method }))
            .await;
    }
    guest
        .fails(
            "denied",
            json!({ "url": site.url, "body": "a GET is not for sending" }),
        )
        .await;
    assert!(site.visits().is_empty());
    for method in ["GET", "HEAD"] {
        assert_eq!(
            guest
                .works(json!({ "url": site.url, "method": method }))
                .await["status"],
            200
        );
    }

    let guest = arena.with_site("request", "post").await;
    for method in ["CONNECT", "TRACE", "PURGE"] {
        guest
            .fails("denied", json!({ "url": site.url, "method": method }))
            .await;
    }
    guest
        .works(json!({ "url": site.url, "method": "PUT", "body": "data" }))
        .await;
    assert_eq!(site.visits().len(), 3);
}

#[tokio::test]
async fn a_wildcard_never_covers_this_machine() {
    let arena = Arena::new().await;
    let port = arena.bystander.url.rsplit(':').next().unwrap();
    let guest = arena
        .with(
            "request",
            &format!("[capabilities]\nhosts = ['http://*:{port}']"),
        )
        .await;
    for host in [
        "127.0.0.1",
        "localhost",
        "LOCALHOST.",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
    ] {
        guest
            .fails("denied", json!({ "url": format!("http://{host}:{port}/") }))
            .await;
    }
    let named = arena.site.url.replace("127.0.0.1", "localhost");
    arena
        .world
        .neo(&[
            "skill",
            "grant",
            "request",
            "--allow",
            &format!("hosts={named}"),
        ])
        .await
        .ok();
    guest.works(json!({ "url": named })).await;
}

#[tokio::test]
async fn neos_own_port_is_refused_even_by_name_and_from_another_process() {
    let arena = Arena::new().await;
    let (own, by_name) = (
        arena.server.url.clone(),
        arena.server.url.replace("127.0.0.1", "localhost"),
    );
    let guest = arena
        .with(
            "request",
            &format!(
                "[capabilities]\npost = ['{own}', '{by_name}', '{}']",
                arena.site.url
            ),
        )
        .await;
    for url in [&own, &by_name] {
        let params = json!({ "url": format!("{url}/healthz") });
        assert_has(
            guest.fails("denied", params.clone()).await,
            "Neo's own port",
        );
        assert_has(arena.world.call("request", params).await, "Neo's own port");
    }
    guest.works(json!({ "url": arena.site.url })).await;
}

#[tokio::test]
async fn each_redirect_is_checked_anew() {
    let arena = Arena::new().await;
    let guest = arena.with_site("follow_redirect", "hosts").await;
    let via = |target: &str| json!({ "url": arena.site.at(&format!("/redirect?{target}")) });
    guest.fails("denied", via(&arena.bystander.url)).await;
    assert_eq!(
        guest.works(via(&arena.site.at("/?end"))).await,
        json!({ "first": 302, "body": "end" })
    );
}

#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used() {
    let (mut world, proxy) = (World::new(), Site::start().await);
    world.env = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"]
        .map(|name| (name, proxy.url.clone()))
        .into();
    world
        .env
        .extend([("NO_PROXY", String::new()), ("no_proxy", String::new())]);
    let arena = Arena::around(world).await;
    arena
        .with_site("request", "hosts")
        .await
        .works(json!({ "url": arena.site.url }))
        .await;
    assert_eq!((proxy.visits().len(), arena.site.visits().len()), (0, 1));
}

#[tokio::test]
async fn requests_bytes_and_headers_are_capped() {
    let arena = Arena::new().await;
    let repeated = |count: u32| json!({ "url": arena.site.url, "count": count });
    let many = arena.with_site("many_requests", "hosts").await;
    many.fails("quota", repeated(101)).await;
    assert_eq!(arena.site.visits().len(), 100);
    many.works(repeated(100)).await;

    let download = |count: u32| json!({ "url": arena.site.at("/mebibytes?33"), "count": count });
    assert_has(many.fails("quota", download(2)).await, "receive 64 MiB");
    many.works(download(1)).await;

    let upload = arena.with_site("upload", "post").await;
    assert_has(upload.fails("quota", repeated(65)).await, "send 64 MiB");
    upload.works(repeated(2)).await;

    let header = arena.with_site("header", "hosts").await;
    let with = |name, value, count| json!({ "url": arena.site.url, "name": name, "value": value, "count": count });
    let visits = arena.site.visits().len();
    header.fails("quota", with("x-big", "x", 70_000)).await;
    assert_has(
        header
            .fails("failed", with("host", "elsewhere.test", 1))
            .await,
        "orbidden",
    );
    header
        .fails("failed", with("x-split", "a\r\nhost: elsewhere.test", 1))
        .await;
    assert_eq!(arena.site.visits().len(), visits);
    header.works(with("x-big", "x", 7_000)).await;
}

#[tokio::test]
async fn sockets_and_name_lookups_stay_closed() {
    let arena = Arena::new().await;
    let (stream, datagrams) = (
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        std::net::UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    for (name, to) in [
        ("tcp", stream.local_addr()),
        ("udp", datagrams.local_addr()),
        ("listen", stream.local_addr()),
        ("lookup", stream.local_addr()),
    ] {
        let to = to.unwrap();
        let guest = arena
            .with(
                name,
                &format!("[capabilities]\npost = ['http://{to}', 'http://localhost']"),
            )
            .await;
        assert_has(guest.fails("denied", json!({ "to": to })).await, "use HTTP");
    }
    stream.set_nonblocking(true).unwrap();
    datagrams.set_nonblocking(true).unwrap();
    assert!(stream.accept().is_err() && datagrams.recv(&mut [0]).is_err());
    arena
        .with_site("request", "hosts")
        .await
        .works(json!({ "url": arena.site.url }))
        .await;
}
