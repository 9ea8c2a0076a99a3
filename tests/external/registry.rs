//! Debian's `docker-registry`, on loopback.

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::harness::*;

/// `neo:secret`, as bcrypt.
const PASSWORDS: &str = "neo:$2b$04$S0Lt1Chm5xp4hqNGs.h1EumOFe8y93vcsRT3i.I7BfAO3HamKUrBC";

struct Registry {
    process: Child,
    host: String,
    folder: World,
}

impl Registry {
    async fn start(needs_a_password: bool) -> Self {
        let folder = World::new();
        folder.write("passwords", PASSWORDS);
        let auth = if needs_a_password {
            "auth: {htpasswd: {realm: test, path: passwords}}"
        } else {
            ""
        };
        folder.write("config.yml", format!("version: 0.1\nstorage: {{filesystem: {{rootdirectory: ./data}}}}\nhttp: {{addr: '127.0.0.1:0'}}\n{auth}"));
        let mut process = folder
            .prepare("docker-registry")
            .args(["serve", "config.yml"])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let host = loop {
            let line = patiently(log.next_line())
                .await
                .unwrap()
                .expect("the registry did not start");
            if let Some((_, rest)) = line.split_once("listening on ") {
                break rest.split('"').next().unwrap().to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
        Self {
            process,
            host,
            folder,
        }
    }

    fn at(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.host)
    }
}

async fn publish(author: &World, guest: &str, version: &str, target: &str) -> Run {
    let folder = author.install("counted", guest, &format!("version = '{version}'"));
    author
        .neo(&[
            "skill",
            "publish",
            folder.to_str().unwrap(),
            target,
            "--json",
        ])
        .await
}

#[tokio::test]
async fn a_neuro_is_published_installed_run_updated_and_rolled_back() {
    let (mut registry, author, user, third) = (
        Registry::start(false).await,
        World::new(),
        World::new(),
        World::new(),
    );
    let target = registry.at("team/counted:latest");
    let first = publish(&author, "version_one", "1.0.0", &target)
        .await
        .ok()
        .json();
    let version = async |world: &World| world.call("counted", json!({})).await["version"].take();

    user.neo(&[
        "skill",
        "install",
        &target,
        "--publisher",
        first["publisher"].as_str().unwrap(),
        "--yes",
    ])
    .await
    .ok();
    assert_eq!(version(&user).await, "one");
    let lock = std::fs::read(user.home.join("neo.lock")).unwrap();
    let second = publish(&author, "version_two", "2.0.0", &target)
        .await
        .ok()
        .json();
    assert_has(
        user.neo(&["skill", "update"]).await.ok().stdout,
        "Updated counted 2.0.0",
    );
    assert_eq!(version(&user).await, "two");
    user.neo(&["skill", "rollback", "counted"]).await.ok();
    assert_eq!(version(&user).await, "one");

    // The tag has moved on, and the lock file has not.
    third.write("neo.lock", lock);
    third
        .neo(&["skill", "install", "neo.lock", "--yes"])
        .await
        .ok();
    assert_eq!(version(&third).await, "one");

    let client = neo_outside::client_builder(false)
        .no_proxy()
        .build()
        .unwrap();
    let asked = client.get(format!(
        "http://{}/v2/team/counted/manifests/latest",
        registry.host
    ));
    let manifest: Value = asked
        .header("accept", "application/vnd.oci.image.manifest.v1+json")
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    assert_eq!(
        manifest["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    assert_eq!(
        (
            &manifest["layers"][0]["mediaType"],
            &manifest["layers"][0]["digest"]
        ),
        (&json!("application/wasm"), &second["digest"])
    );

    let hex = &second["digest"].as_str().unwrap()["sha256:".len()..];
    let blob = registry.folder.workspace.join(format!(
        "data/docker/registry/v2/blobs/sha256/{}/{hex}/data",
        &hex[..2]
    ));
    let mut bytes = std::fs::read(&blob).unwrap();
    bytes[1_000] ^= 1;
    std::fs::write(blob, bytes).unwrap();
    assert_has(
        user.neo(&["skill", "update"]).await.exits(1).stderr,
        "digest",
    );
    assert_has(
        user.neo(&["skill", "install", &registry.at("team/counted:none")])
            .await
            .exits(1)
            .stderr,
        "no such thing",
    );
    registry.process.kill().await.unwrap();
    assert_has(
        user.neo(&["skill", "update"]).await.exits(1).stderr,
        "check the address",
    );
    assert_eq!(version(&user).await, "one");
}

#[tokio::test]
async fn dockers_stored_credentials_are_used() {
    let (registry, mut world, mut user) = (Registry::start(true).await, World::new(), World::new());
    let (target, docker) = (registry.at("counted:1"), world.root.join("docker"));
    world
        .env
        .push(("DOCKER_CONFIG", docker.display().to_string()));
    user.env = world.env.clone();
    assert_has(
        publish(&world, "version_one", "1.0.0", &target)
            .await
            .exits(1)
            .stdout,
        "docker login",
    );
    assert_has(
        user.neo(&["skill", "install", &target, "--yes"])
            .await
            .exits(1)
            .stderr,
        "docker login",
    );
    write(
        &docker.join("config.json"),
        json!({ "auths": { &registry.host: { "auth": "bmVvOnNlY3JldA==" } } }).to_string(),
    );
    publish(&world, "version_one", "1.0.0", &target).await.ok();
    user.neo(&["skill", "install", &target, "--yes"]).await.ok();
}

#[tokio::test]
async fn a_download_over_https_needs_a_certificate_that_is_trusted() {
    let mut world = World::new();
    let making = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    Run::of(world.prepare("openssl").args(making.split_whitespace()), "")
        .await
        .ok();
    publish(
        &World::new(),
        "version_one",
        "1.0.0",
        world.workspace.join("counted.wasm").to_str().unwrap(),
    )
    .await
    .ok();
    let serving = "s_server -WWW -accept 127.0.0.1:0 -key key.pem -cert cert.pem";
    let mut server = world
        .prepare("openssl")
        .args(serving.split(' '))
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let url = loop {
        if let Some(host) = patiently(lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .strip_prefix("ACCEPT ")
        {
            break format!("https://{host}/counted.wasm");
        }
    };
    assert_has(
        world
            .neo(&["skill", "install", &url, "--yes"])
            .await
            .exits(1)
            .stderr,
        "certificate",
    );
    world.env.push((
        "SSL_CERT_FILE",
        world.workspace.join("cert.pem").display().to_string(),
    ));
    world.neo(&["skill", "install", &url, "--yes"]).await.ok();
    assert_eq!(world.call("counted", json!({})).await["version"], "one");
}
