//! Real `ollama` and `llama-server` on loopback, with a model of 135 million parameters.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::harness::*;

/// Returns once its log has `ready`, with the rest of that line.
async fn start(command: &mut Command, ready: &str) -> (Child, String) {
    let mut process = command.stdout(Stdio::null()).spawn().unwrap();
    let (mut log, mut seen) = (
        BufReader::new(process.stderr.take().unwrap()).lines(),
        String::new(),
    );
    let rest = loop {
        let line = patiently(log.next_line())
            .await
            .unwrap()
            .unwrap_or_else(|| panic!("it did not start:\n{seen}"));
        match line.split_once(ready) {
            Some((_, rest)) => break rest.to_owned(),
            None => seen += &format!("{line}\n"),
        }
    };
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
    (process, rest)
}

/// In the default profile. The one setting ends an answer in which so small a model repeats itself.
async fn streams_a_reply_and_runs_a_plan(model: &str, provider: &str) {
    let world = World::new();
    let config = format!("model = '{model}'\n{provider}\n[models.'{model}']\nmax_output = 200");
    world.configure(&config);

    let events = world.turn(r#"reply text="Name three colours.""#).await;
    let streamed: Vec<&str> = find(&events, "assistant.delta")
        .iter()
        .map(|delta| delta["text"].as_str().unwrap())
        .collect();
    assert!(
        streamed.len() > 1 && find(&events, "assistant") == [&json!(streamed.concat())],
        "{events:#?}"
    );
    assert_eq!(find(&events, "usage")[0]["estimated"], false);

    // The server gives the model's size. One this small gets the text wrong.
    let events = world.turn(r#"Create first.md saying "Hello"."#).await;
    assert_eq!(find(&events, "usage")[0]["neuro"], "small_planner");
    assert!(world.read("first.md").is_some(), "{events:#?}");

    // The usual planner's schema is far larger. The budget ends the turn after one answer.
    world.configure(&format!("{config}\nsmall = false\n[budget]\ntokens = 1"));
    let events = world.turn("Make a plan that writes to hello.md.").await;
    let call = find(&events, "usage")[0];
    assert!(
        call["neuro"] == "planner" && call["output_tokens"].as_u64() > Some(0),
        "{events:#?}"
    );
    world.configure(&config);

    // Its grammar is many times its own size, and allows only one answer.
    let main = "import { model } from 'neo';
        export function run() {
            const properties = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`f${n}`, { type: 'string' }]));
            const the_records = { type: 'array', maxItems: 0, items: { type: 'object', properties } };
            return JSON.parse(model.ask('Hello', { schema: { type: 'object', properties: { the_records }, required: ['the_records'] } }));
        }";
    world.script("wide_schema", main, "[capabilities]\nmodel = true");
    world.neo(&["skill", "grant", "wide_schema"]).await.ok();
    assert_eq!(
        world.call("wide_schema", json!({})).await,
        json!({ "the_records": [] })
    );
}

#[tokio::test]
async fn ollama_and_llama_server_each_stream_a_reply_and_run_a_plan_that_the_model_wrote() {
    let mut host = World::new();
    host.env = vec![
        ("HOME", host.root.display().to_string()),
        ("OLLAMA_NO_CLOUD", "1".into()),
        ("OLLAMA_HOST", "127.0.0.1:0".into()),
    ];
    let (ollama, rest) = start(host.prepare("ollama").arg("serve"), "Listening on ").await;
    let address = rest.split(' ').next().unwrap().to_owned();
    host.env.push(("OLLAMA_HOST", address.clone()));
    let weights = guests::repository().join("target/tools/smollm");
    host.write(
        "Modelfile",
        format!("FROM {}\nPARAMETER temperature 0", weights.display()),
    );
    Run::of(host.prepare("ollama").args(["create", "smol"]), "")
        .await
        .ok();

    streams_a_reply_and_runs_a_plan(
        "ollama/smol",
        &format!("[providers.ollama]\nurl = '{address}'"),
    )
    .await;
    // So that it ends the process that it started for the model.
    signal(&ollama, rustix::process::Signal::TERM);

    let blobs = std::fs::read_dir(host.root.join(".ollama/models/blobs"))
        .unwrap()
        .map(|blob| blob.unwrap().path());
    let gguf = blobs
        .max_by_key(|blob| blob.metadata().unwrap().len())
        .unwrap();
    let mut server = host.prepare("llama-server");
    server
        .args([
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            "--temp",
            "0",
            "--offline",
            "--model",
        ])
        .arg(gguf);
    let (_server, url) = start(&mut server, "server is listening on ").await;
    streams_a_reply_and_runs_a_plan(
        "local/smol",
        &format!("[providers.local]\nurl = '{}/v1'", url.trim()),
    )
    .await;
    patiently(ollama.wait_with_output()).await.unwrap();
}
