use std::time::Duration;

use neo_sdk::commands::Command;
use neo_sdk::{Result, Value, json};

#[derive(serde::Deserialize)]
struct Input {
    /// Neo has already turned a line into the words that start a shell on it.
    command: Vec<String>,
    stdin: String,
    timeout: f64,
}

fn run(input: Input) -> Result<Value> {
    let output = Command::new(input.command)
        .stdin(input.stdin)
        .timeout(Duration::try_from_secs_f64(input.timeout)?)
        .run()?;
    // Control characters take six bytes each in JSON, and could push the output past Neo's limit.
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes)
            .replace(|c: char| c < ' ' && !"\t\n\r".contains(c), "\u{fffd}")
    };
    Ok(
        json!({ "exit_code": output.exit_code, "stdout": text(&output.stdout), "stderr": text(&output.stderr), "truncated": output.truncated }),
    )
}

neo_sdk::neuro!(run);
