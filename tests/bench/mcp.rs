//! `neo mcp` beside ACT, which reuses one instance and has its audit off: a call, and starting up.

use std::time::{Duration, Instant};

use tokio::process::Command;

use crate::harness::*;
use crate::process::{Dialogue, PEERS, memory};
use crate::report;

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"0"}}}"#;
const STARTS: usize = 60;

fn act(world: &World) -> Command {
    let mut command = world.prepare(PEERS.join("bin/act").to_str().unwrap());
    command
        .arg("run")
        .arg(PEERS.join("echo.wasm"))
        .args(["--mcp", "--no-audit"]);
    command.env("HOME", world.root.join("act"));
    command
}

fn call(server: &mut Dialogue, id: usize) -> Duration {
    let request = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "echo", "arguments": { "text": "hello" } } });
    let (request, started) = (request.to_string(), Instant::now());
    let answer = server.ask(&request);
    let took = started.elapsed();
    assert_has(answer, "Echo: hello");
    took
}

/// Also returns the time from its start to its first answer.
fn start(mut command: Command) -> (Dialogue, Duration) {
    let started = Instant::now();
    let mut server = Dialogue::start(&mut command);
    server.ask(INITIALIZE);
    server.tell(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
    call(&mut server, 1);
    (server, started.elapsed())
}

pub fn calls() {
    let world = World::new();
    let mut sides =
        [world.command(&["mcp"]), act(&world)].map(|command| (start(command).0, Vec::new()));
    for _ in 0..40 {
        for (server, times) in &mut sides {
            (0..500).for_each(|_| times.push(call(server, times.len() + 2)));
        }
    }
    println!("\nMCP tools/call of echo on stdio, 20000 calls a side");
    let [neo, peer] = sides.map(|(_, times)| times);
    println!(
        "  Neo takes {:.2} times as long",
        report("Neo", neo).div_duration_f64(report("ACT", peer))
    );
}

pub fn starts() {
    let [few, many] = [10, 1_000].map(|count| {
        let world = World::new();
        (0..count).for_each(|index| {
            drop(world.install(&format!("neuro{index}"), "add", &optional("a b")))
        });
        world
    });
    let sides: [(&str, &dyn Fn() -> Command); 3] = [
        ("ACT", &|| act(&few)),
        ("Neo, 10 neuros", &|| few.command(&["mcp"])),
        ("Neo, 1000 neuros", &|| many.command(&["mcp"])),
    ];
    let mut times = [const { Vec::new() }; 3];
    for round in 0..=STARTS {
        for ((_, command), times) in sides.iter().zip(&mut times) {
            // The first round fills the caches.
            times.extend(Some(start(command()).1).filter(|_| round > 0));
        }
    }
    println!("\nFrom start to the first answer over MCP, with warm caches, {STARTS} starts a side");
    let [peer, neo, crowded] = [0, 1, 2].map(|side| {
        let (name, command) = sides[side];
        let (mut server, time) = (start(command()).0, report(name, times[side].clone()));
        (2..1_000).for_each(|id| _ = call(&mut server, id));
        let resident = memory(server.process.id(), "VmRSS");
        println!("  {:24} {resident:.1} MiB resident after 1000 calls", "");
        (time, resident)
    });
    println!(
        "  Neo takes {:.2} times ACT's time and {:.2} times its memory, and {:.2} times as long with 1000 neuros",
        neo.0.div_duration_f64(peer.0),
        neo.1 / peer.1,
        crowded.0.div_duration_f64(neo.0)
    );
    println!("The same, and then the list of tools, which reads every manifest");
    for (name, command) in sides {
        let listing = |_| {
            let ((mut server, first), started) = (start(command()), Instant::now());
            assert_has(
                server.ask(r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#),
                "inputSchema",
            );
            first + started.elapsed()
        };
        report(name, (0..STARTS).map(listing).collect());
    }
}

pub async fn first_ever_start() {
    println!("\nThe first-ever start, with no home and nothing compiled");
    for (what, message) in [
        ("a direct call", "echo text=x"),
        ("a planned turn", "Say x"),
    ] {
        let mut times = Vec::new();
        for _ in 0..3 {
            let (world, _model) = World::with_model([Scripted::plan(
                json!({ "a": node("echo", json!({ "text": "x" })) }),
            )])
            .await;
            std::fs::remove_dir_all(&world.home).unwrap();
            let started = Instant::now();
            assert_has(world.say(message).await.ok().stdout, "Echo: x");
            times.push(started.elapsed());
        }
        report(what, times);
    }
    report("ACT", (0..3).map(|_| start(act(&World::new())).1).collect());
}
