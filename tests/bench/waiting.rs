//! `echo` and memory, while very many conversations wait for the model or sleep.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};

use crate::harness::*;
use crate::process::{allow_many_descriptors, memory};

const WAITING: usize = 10_000;

async fn slowest_percent_of_echo(server: &Server) -> Duration {
    let mut times = Vec::new();
    for _ in 0..20_000 {
        let started = Instant::now();
        assert_eq!(
            server.call("echo", json!({ "text": "a" })).await["reply"],
            "Echo: a"
        );
        times.push(started.elapsed());
    }
    times.sort();
    times[times.len() * 99 / 100]
}

/// It takes each request, and never answers.
async fn silent_model() -> (String, tokio::sync::watch::Receiver<usize>) {
    let (counter, count) = tokio::sync::watch::channel(0);
    let hold = async move |request: axum::extract::Request| {
        if request.method() == "POST" {
            drop(axum::body::to_bytes(request.into_body(), usize::MAX).await);
            counter.send_modify(|count| *count += 1);
            std::future::pending::<()>().await;
        }
        axum::http::StatusCode::NOT_FOUND
    };
    (listen(axum::Router::new().fallback(hold)).await, count)
}

pub async fn ten_thousand() {
    allow_many_descriptors();
    for (what, message) in [
        ("wait for the model", "Hello"),
        ("sleep", "wait seconds=3000"),
    ] {
        let (mut world, (url, mut requests)) = (World::new(), silent_model().await);
        world.env = vec![
            ("NEO_MODEL", "openai/silent".into()),
            ("OPENAI_BASE_URL", url),
        ];
        let server = &world.serve(&[]).await;
        let idle = slowest_percent_of_echo(server).await;
        let started = Instant::now();
        let begin = async |cid: usize| server.begin(&cid.to_string(), message).await;
        stream::iter(0..WAITING)
            .map(begin)
            .buffer_unordered(4)
            .count()
            .await;
        if message == "Hello" {
            patiently(requests.wait_for(|count| *count >= WAITING))
                .await
                .unwrap();
        } else {
            let last = (WAITING - 1).to_string();
            server.events(&last, "").await.until("node.start").await;
        }
        let (filled, busy) = (started.elapsed(), slowest_percent_of_echo(server).await);
        println!("\n{WAITING} conversations that {what}, begun in {filled:.1?}");
        println!(
            "  at most {:.0} MiB resident; the 99th percentile of echo goes from {idle:.1?} to {busy:.1?}, {:.2} times",
            memory(server.process.id().unwrap(), "VmHWM"),
            busy.div_duration_f64(idle)
        );
    }
}
