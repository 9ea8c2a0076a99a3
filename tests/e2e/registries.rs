//! What large registries do, and Debian's does not: no upload in chunks, an index, and an identity token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use parking_lot::Mutex;

use crate::harness::*;

type Stored = Arc<Mutex<HashMap<String, Bytes>>>;

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", neo_outside::digest(bytes))
}

async fn registry(
    State(stored): State<Stored>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (path, host) = (uri.path(), headers["host"].to_str().unwrap());
    let name = path.rsplit('/').next().unwrap().to_owned();
    let location = [("location", format!("http://{host}/v2/a/blobs/uploads/1"))];
    if path == "/token" {
        let form = String::from_utf8_lossy(&body);
        let is_known =
            form.contains("grant_type=refresh_token&refresh_token=identity&service=test");
        return axum::Json(json!({ "access_token": is_known.then_some("access") })).into_response();
    } else if headers
        .get("authorization")
        .is_none_or(|given| given != "Bearer access")
    {
        let challenge = format!(r#"Bearer realm="http://{host}/token",service="test""#);
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
    }
    let mut stored = stored.lock();
    match method {
        Method::POST => (StatusCode::ACCEPTED, location).into_response(),
        Method::PUT => {
            stored.extend([(digest(&body), body.clone()), (name, body)]);
            (StatusCode::CREATED, location).into_response()
        }
        Method::GET if stored.contains_key(&name) => stored[&name].clone().into_response(),
        Method::PATCH => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

#[tokio::test]
async fn a_neuro_is_published_whole_with_an_identity_token_and_installed_from_an_index() {
    let stored = Stored::default();
    let url = listen(Router::new().fallback(registry).with_state(stored.clone())).await;
    let (mut world, host) = (World::new(), url.trim_start_matches("http://"));
    world
        .env
        .push(("DOCKER_CONFIG", world.root.display().to_string()));
    let log_in = |token: &str| {
        let auth = base64::engine::general_purpose::STANDARD.encode("user:");
        let config = json!({ "auths": { host: { "auth": auth, "identitytoken": token } } });
        write(&world.root.join("config.json"), config.to_string());
    };
    let folder = world.strangers("theirs", "export const run = () => ({ reply: 'Hi' });", "");
    let publishing = ["skill", "publish", &folder, &format!("oci://{host}/a:1")];
    log_in("expired");
    assert_has(world.neo(&publishing).await.exits(1).stderr, "docker login");
    log_in("identity");
    world.neo(&publishing).await.ok();

    let entry = |digest: String, architecture: &str, os: &str| json!({ "mediaType": "application/vnd.oci.image.manifest.v1+json", "size": 1, "digest": digest, "platform": { "architecture": architecture, "os": os } });
    let own = digest(&stored.lock()["1"]);
    let entries = [
        entry(digest(b""), "amd64", "linux"),
        entry(own, "wasm", "wasip2"),
    ];
    let index = json!({ "schemaVersion": 2, "manifests": entries }).to_string();
    stored.lock().insert("all".into(), index.into());
    let source = format!("oci://{host}/a:all");
    world
        .neo(&["skill", "install", &source, "--yes"])
        .await
        .ok();
    assert_eq!(world.call("theirs", json!({})).await["reply"], "Hi");
}
