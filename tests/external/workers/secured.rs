//! Passwords, keys, credentials and TLS.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;

use super::*;

async fn echo(world: &World, flags: &[&str]) -> Value {
    world
        .call_with(
            &[flags, &["--remote", "echo"]].concat(),
            "echo",
            json!({ "text": "a" }),
        )
        .await
}

async fn works_with(world: &World, flags: &[&str]) {
    let worker = Worker::start(flags);
    assert_eq!(echo(world, flags).await["reply"], "Echo: a");
    assert!(
        !worker.daemon.log().contains("pä"),
        "{}",
        worker.daemon.log()
    );
}

#[tokio::test]
async fn tls_is_verified_both_ways_and_a_password_is_never_shown() {
    let world = World::new();
    let [cert, key, other] = ["cert.pem", "key.pem", "other.pem"]
        .map(|name| world.workspace.join(name).display().to_string());
    for making in [
        "-keyout key.pem -out cert.pem",
        "-keyout other-key.pem -out other.pem",
    ] {
        let making = format!(
            "req -x509 -newkey rsa:2048 -nodes {making} -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        Run::of(world.prepare("openssl").args(making.split_whitespace()), "")
            .await
            .ok();
    }
    let tls = format!(
        "tls {{ cert_file: '{cert}', key_file: '{key}', ca_file: '{cert}', verify: true, timeout: 30 }}"
    );
    let nats = Nats::with(&format!(
        "{tls}\nauthorization {{ user: neo, password: 'pä/ss', timeout: 30 }}"
    ));
    let (url, wrong) = (
        nats.url.replace("nats://", "tls://neo:pä%2Fss@"),
        nats.url.replace("nats://", "tls://neo:päst@"),
    );
    let own = ["--nats-cert", &cert, "--nats-key", &key];
    let right = [&["--nats", &url, "--nats-ca", &cert], &own[..]].concat();
    works_with(&world, &right).await;

    assert_has(
        echo(
            &world,
            &[&["--nats", &url, "--nats-ca", &other], &own[..]].concat(),
        )
        .await,
        "--nats-ca",
    );
    assert_has(
        echo(&world, &["--nats", &url, "--nats-ca", &cert]).await,
        "--nats-cert",
    );
    let refused = echo(
        &world,
        &[&["--nats", &wrong, "--nats-ca", &cert], &own[..]].concat(),
    )
    .await
    .to_string();
    assert!(
        refused.contains("authorization violation") && !refused.contains("st@"),
        "{refused}"
    );
    let plain = Nats::start();
    assert_has(
        echo(&world, &["--nats", &plain.url.replace("nats:", "tls:")]).await,
        "TLS",
    );
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let body = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "name": "test", "nats": claims });
    let signed = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), body]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!(
        "{signed}.{}",
        URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap())
    )
}

#[tokio::test]
async fn a_key_or_a_creds_file_signs_in_and_no_neuro_can_read_it() {
    let (world, user) = (World::new(), KeyPair::new_user());
    let (file, seed) = (
        world.workspace.join("broker.txt").display().to_string(),
        user.seed().unwrap(),
    );
    let nats = Nats::with(&format!(
        "authorization {{ users: [{{ nkey: {} }}], timeout: 30 }}",
        user.public_key()
    ));
    world.write("broker.txt", format!("\u{feff}{seed}\r\n"));
    let flags = ["--nats", &nats.url, "--nats-credentials", &file];
    works_with(&world, &flags).await;
    assert_has(echo(&world, &flags[..2]).await, "--nats-credentials");
    let read = world
        .call_with(
            &[&flags[..], &["--remote", "echo"]].concat(),
            "read_file",
            json!({ "path": "broker.txt" }),
        )
        .await;
    assert_eq!(read["error"], "denied");

    let (operator, system, account) = (
        KeyPair::new_operator(),
        KeyPair::new_account(),
        KeyPair::new_account(),
    );
    let unlimited = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1, "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1 });
    let nats = Nats::with(&format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{ {1}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        system.public_key(),
        jwt(&operator, &system, json!({ "type": "account" })),
        account.public_key(),
        jwt(
            &operator,
            &account,
            json!({ "type": "account", "limits": unlimited })
        ),
    ));
    let token = jwt(
        &account,
        &user,
        json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 }),
    );
    let part = |name: &str, content: &str| {
        format!("-----BEGIN {name}-----\r\n{content}\r\n------END {name}------\r\n\r\n")
    };
    world.write(
        "broker.txt",
        part("NATS USER JWT", &token) + &part("USER NKEY SEED", &seed),
    );
    works_with(&world, &["--nats", &nats.url, "--nats-credentials", &file]).await;
}
