//! What a call on a worker costs, and what more workers give.

use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use neo_policy::sandbox::Sandbox;
use neo_remote::{RemoteSandbox, RemoteSettings};
use neo_runtime::{CancellationToken, Home, Options, Runtime};

use crate::harness::workers::Nats;
use crate::harness::*;
use crate::report;

const SLOTS: u32 = 4;
const WAIT_MS: u64 = 100;

async fn sending_to(nats: &Nats, world: &World) -> Runtime {
    let home = Home::new(&world.home);
    let local: Arc<dyn Sandbox> =
        Arc::new(neo_sandbox::Wasmtime::new(home.code_cache(), compiler()));
    let settings = RemoteSettings {
        nats: Some(nats.url.clone()),
        remote: json!("*").try_into().unwrap(),
        ..RemoteSettings::default()
    };
    Runtime::open(
        Options::new(home, world.workspace.clone()),
        Arc::new(RemoteSandbox::new(local, &settings).unwrap()),
    )
    .await
    .unwrap()
    .0
}

async fn call(runtime: &Runtime, name: &str, params: &Value) {
    let neuro = runtime.load(name).await.unwrap();
    runtime
        .run(
            &neuro,
            params.as_object().unwrap().clone(),
            CancellationToken::new(),
        )
        .await
        .result
        .unwrap();
}

async fn timed(work: impl Future) -> std::time::Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

pub async fn workers() {
    cost().await;
    throughput().await;
}

async fn cost() {
    let (world, nats) = (World::new(), Nats::start());
    world
        .admit("read_many", "count", "[capabilities]\nread = ['data/**']")
        .await;
    (0..100).for_each(|n| world.write(&format!("data/{n}"), [b'x'; 1024]));
    world.install("reflect", "reflect", &optional("value"));
    let (_worker, local, remote) = (
        nats.worker("w", 64),
        world.embed().await,
        sending_to(&nats, &world).await,
    );
    let (asker, answerer) = (
        async_nats::connect(&nats.url).await.unwrap(),
        async_nats::connect(&nats.url).await.unwrap(),
    );
    let mut requests = answerer.subscribe("bare").await.unwrap();
    answerer.request("$JS.API.INFO", "".into()).await.unwrap();
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            answerer
                .publish(request.reply.unwrap(), request.payload)
                .await
                .unwrap();
        }
    });
    let hello = json!({ "text": "hello" });
    for (title, name, params, calls) in [
        ("echo", "echo", &hello, 2_000),
        (
            "Reading 100 files of 1 KiB",
            "read_many",
            &json!({ "count": 100 }),
            20,
        ),
        (
            "4 MiB there and back",
            "reflect",
            &json!({ "value": { "text": "x".repeat(4 << 20) } }),
            20,
        ),
    ] {
        let (mut bare, mut here, mut there) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..calls {
            there.push(timed(call(&remote, name, params)).await);
            here.push(timed(call(&local, name, params)).await);
            bare.push(timed(async { asker.request("bare", "hello".into()).await.unwrap() }).await);
        }
        println!("\n{title}, {calls} calls a side");
        let (added, bare) = (
            report("On a worker", there) - report("Here", here),
            report("A bare NATS request", bare),
        );
        println!(
            "  A worker adds {added:.1?}, which is {:.1} bare requests",
            added.as_secs_f64() / bare.as_secs_f64()
        );
    }
    let flood =
        futures::stream::iter(0..20_000).for_each_concurrent(64, |_| call(&remote, "echo", &hello));
    println!(
        "\necho, 64 at once: {:.0} calls a second",
        20_000.0 / timed(flood).await.as_secs_f64()
    );
}

async fn throughput() {
    println!("\nCalls that wait {WAIT_MS} ms, on workers with {SLOTS} slots each");
    let (world, params, mut of_one) = (World::new(), json!({ "ms": WAIT_MS }), None);
    world.install("sleep", "sleep", &optional("ms"));
    for count in [1, 2, 4] {
        let nats = Nats::start();
        let _workers = Vec::from_iter((0..count).map(|n| nats.worker(&format!("w{n}"), SLOTS)));
        let remote = sending_to(&nats, &world).await;
        let run = |calls| {
            timed(futures::future::join_all(
                (0..calls).map(|_| call(&remote, "sleep", &params)),
            ))
        };
        run(2 * count * SLOTS).await;
        let rate = 320.0 / run(320).await.as_secs_f64();
        println!(
            "  {count}: {rate:.1} calls a second, {:.2} times one worker",
            rate / *of_one.get_or_insert(rate)
        );
    }
}
