//! A worker that is not Neo, and asks for whatever it likes.

use async_nats::jetstream::consumer::PullConsumer;
use futures::StreamExt;

use super::*;

struct Impostor {
    client: async_nats::Client,
    subject: String,
}

impl Impostor {
    async fn claim(nats: &Nats) -> Self {
        let client = async_nats::connect(&nats.url).await.unwrap();
        let stream = async_nats::jetstream::new(client.clone())
            .get_stream("neo-v1-calls")
            .await
            .unwrap();
        let queue: PullConsumer = stream.get_consumer("workers").await.unwrap();
        let ticket = patiently(queue.messages().await.unwrap().next())
            .await
            .unwrap()
            .unwrap();
        let claimant = Self {
            client,
            subject: String::from_utf8(ticket.payload.to_vec()).unwrap(),
        };
        let job: Value =
            rmp_serde::from_slice(&claimant.send(json!({ "worker": "impostor" })).await).unwrap();
        assert!(!job.to_string().contains("t0p-s3cret"));
        Self {
            subject: job["subject"].as_str().unwrap().into(),
            ..claimant
        }
    }

    async fn send(&self, message: Value) -> Vec<u8> {
        let message = rmp_serde::to_vec_named(&message).unwrap();
        self.client
            .request(self.subject.clone(), message.into())
            .await
            .unwrap()
            .payload
            .into()
    }

    /// The answer's words.
    async fn want(&self, want: Value) -> String {
        String::from_utf8_lossy(&self.send(json!({ "Outside": want })).await).into()
    }

    async fn open(&self, base: &str, path: &str, write: bool) -> String {
        let options = json!({ "write": write, "create": write, "exclusive": false, "truncate": write, "folder": false, "follow": true });
        let operation = json!({ "At": [{ "base": base, "path": path }, { "Open": options }] });
        self.want(json!({ "File": { "closed": [], "operation": operation } }))
            .await
    }
}

#[tokio::test]
async fn a_worker_gets_no_more_than_the_calls_grant_and_its_result_counts_once() {
    let (site, bystander, nats) = (Site::start().await, Site::start().await, Nats::start());
    let world = with_step(&[&site]).await;
    world.write("private.txt", "mine");
    Run::of(
        &mut world.command(&["secret", "set", "TOKEN", "--host", &site.url]),
        "t0p-s3cret",
    )
    .await
    .ok();
    let (before, server) = (tree(&world.root), world.serve(&flags(&nats)).await);
    // This sets the broker up.
    world.neo(&["doctor", "--nats", &nats.url]).await.exits(1);

    let misbehaving = async {
        let worker = Impostor::claim(&nats).await;
        for (base, path, write, refusal) in [
            ("", "private.txt", false, "Access"),
            ("", "out/kept.txt", true, "Access"),
            ("", "../home/neo.db", false, "Access"),
            ("..", "home/neo.db", false, "Invalid"),
            ("/etc", "hostname", false, "Invalid"),
            ("out/../..", "planted", true, "Invalid"),
        ] {
            assert_has(worker.open(base, path, write).await, refusal);
        }
        assert_has(worker.open("out", "a.txt", true).await, "Opened");
        assert_has(
            worker.want(json!({ "StoreKeys": "" })).await,
            "it may not use the store",
        );
        assert_has(
            worker.want(json!({ "History": 10 })).await,
            "it may not use the conversation",
        );
        assert_has(
            worker
                .want(json!({ "Model": { "messages": [], "tools": [] } }))
                .await,
            "it may not use the model",
        );
        let fetch = json!({ "Http": { "method": "GET", "uri": bystander.url, "headers": [] } });
        assert_has(worker.want(fetch).await, "it may not send GET");

        let done = |result: Value| json!({ "Done": { "result": result, "fuel": u64::MAX, "peak_memory": 0, "logs": "", "refusals": [] } });
        assert!(
            !worker
                .send(done(json!({ "Err": ["trap", "it crashed", null] })))
                .await
                .is_empty()
        );
        assert!(worker.send(done(json!({ "Ok": "{}" }))).await.is_empty());
        assert_eq!(worker.open("out", "a.txt", true).await, "");
    };
    let (failure, ()) = tokio::join!(
        server.call("step", json!({ "path": "out/a.txt" })),
        misbehaving
    );
    assert_eq!(failure["error"], "trap");
    assert_eq!((tree(&world.root), bystander.visits().len()), (before, 0));
    let call = &server.get("/audit").await.1[0];
    assert_has(&call["refusals"], "it may not read `private.txt`");
    assert_eq!(call["fuel"], neo_protocol::limits::DEFAULT_FUEL);
}

#[tokio::test]
async fn a_component_that_was_swapped_in_the_broker_is_never_run() {
    let (world, nats) = (World::new(), Nats::start());
    let _worker = nats.worker("w", 1);
    let jetstream = async_nats::jetstream::new(async_nats::connect(&nats.url).await.unwrap());
    let (components, digest) = (
        jetstream
            .get_object_store("neo-v1-components")
            .await
            .unwrap(),
        neo_outside::digest(&guests::wasm("version_one")),
    );
    components
        .put(digest.as_str(), &mut &guests::wasm("version_two")[..])
        .await
        .unwrap();
    world.install("versioned", "version_one", "");
    assert_eq!(
        world.call_with(&flags(&nats), "versioned", json!({})).await["version"],
        "one"
    );
}
