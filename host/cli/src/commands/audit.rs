//! `neo audit`.

use neo_protocol::Failure;
use neo_runtime::Runtime;
use serde_json::Value;

use crate::args::{AuditArgs, Global};
use crate::exit::Exit;
use crate::output;

pub async fn run(global: &Global, runtime: &Runtime, args: AuditArgs) -> Result<Exit, Failure> {
    let calls = runtime.audit_trail(args.name, args.limit).await?;
    global.report(&calls, || match calls.is_empty() {
        true => "No such call has been made.".into(),
        false => calls.iter().map(describe).collect::<Vec<_>>().join("\n"),
    });
    Ok(Exit::Done)
}

fn describe(call: &Value) -> String {
    let text = |value: &Value| neo_protocol::text::one_line(value.as_str().unwrap_or_default());
    let cost = output::cost(
        call["ms"].as_f64().unwrap_or(0.0),
        call["fuel"].as_u64().unwrap_or(0),
    );
    let memory = call["peak_memory"].as_f64().unwrap_or(0.0) / f64::from(1 << 20);
    let mut lines = vec![format!(
        "{}  {}  {}  {cost}, {memory:.1} MiB",
        text(&call["ts"]),
        text(&call["neuro"]),
        text(&call["outcome"])
    )];
    for (key, verb) in [
        ("workers", "ran on"),
        ("read", "read"),
        ("written", "changed"),
        ("hosts", "contacted"),
    ] {
        let items: Vec<String> = call[key]
            .as_array()
            .into_iter()
            .flatten()
            .map(text)
            .collect();
        lines.extend(
            (!items.is_empty())
                .then(|| format!("  {verb} {}", neo_protocol::text::some_of(&items))),
        );
    }
    lines.extend(
        call["refusals"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|refusal| format!("  refused: {}", text(&refusal["message"]))),
    );
    lines.join("\n")
}
