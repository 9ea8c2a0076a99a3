use std::time::Duration;

use neo_sdk::{Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    seconds: f64,
}

fn wait(Input { seconds }: Input) -> Result<Value> {
    std::thread::sleep(Duration::try_from_secs_f64(seconds)?);
    Ok(json!({ "reply": format!("Waited for {seconds} seconds.") }))
}

neo_sdk::neuro!(wait);
