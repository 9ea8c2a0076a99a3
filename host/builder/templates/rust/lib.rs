use neo_sdk::Result;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Input {
    name: String,
}

#[derive(Serialize)]
struct Output {
    reply: String,
}

fn run(input: Input) -> Result<Output> {
    Ok(Output {
        reply: format!("Hello, {}!", input.name),
    })
}

neo_sdk::neuro!(run);

#[test]
fn greets_by_name() {
    assert_eq!(
        run(Input { name: "Ada".into() }).unwrap().reply,
        "Hello, Ada!"
    );
}
