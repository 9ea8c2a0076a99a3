//! `neo skill exec`.

use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use neo_policy::script::WORKSPACE;
use neo_protocol::{Failure, Object, text};
use neo_runtime::Runtime;

use super::streams::OwnStreams;
use crate::args::Global;
use crate::exit::Exit;
use crate::{approval, output, progress, signals};

/// Most scripts have ended by then, and the rest should show how far they are.
const OUTPUT_IS_HELD: Duration = Duration::from_secs(2);

pub async fn run(
    global: &Global,
    runtime: &Runtime,
    name: &str,
    words: &[String],
) -> Result<Exit, Failure> {
    if global.json {
        return Err(Failure::invalid_input(
            "a script's output is its own; for JSON, use `neo skill run NAME command=LINE`",
        ));
    }
    let streams = Arc::new(OwnStreams::default());
    let neuro = runtime
        .load(name)
        .await?
        .attached_to(streams.clone())
        .ok_or_else(|| {
            Failure::invalid_input(format!(
                "`{name}` is not an Agent Skill with scripts; call it with `neo skill run`"
            ))
        })?;
    let words: Vec<String> = words
        .iter()
        .map(|word| text::shell_word(&as_it_sees(word, runtime.workspace())))
        .collect();
    let params = Object::from_iter([("command".into(), words.join(" ").into())]);

    let neuro = Arc::new(neuro);
    let running =
        approval::with_prompts(runtime, runtime.run(&neuro, params, signals::stop_token()?));
    let showing = async {
        streams.has_printed.notified().await;
        tokio::time::sleep(OUTPUT_IS_HELD).await;
        // What it printed must not push a question of Neo's off the screen, and pass for it.
        while !runtime.open_questions().is_empty() {
            tokio::time::sleep(progress::FRAME_TIME).await;
        }
        streams.go_live();
        std::future::pending().await
    };
    let called = tokio::select! {
        called = running => called,
        never = showing => never,
    };
    let finished = streams.finish();

    let status = called
        .result?
        .get("exit_code")
        .and_then(|code| u8::try_from(code.as_u64()?).ok())
        .unwrap_or(1);
    finished.map_err(|error| {
        Failure::failed(format!(
            "the script ran, but its input or output was cut short: {error}"
        ))
    })?;
    // A program that reads the stderr of a script that went well gets only the script's.
    if status != 0 || stderr().is_terminal() {
        for refusal in &called.report.touched.refusals {
            output::aside(
                output::YELLOW,
                &format!("neo: {}", text::one_line(&refusal.to_string())),
            );
        }
    }
    Ok(Exit::Script(status))
}

/// An absolute path in the workspace, alone or after `--flag=`, is where the script will find it.
fn as_it_sees(word: &str, workspace: &Path) -> String {
    let flag_end = word
        .find('=')
        .filter(|_| word.starts_with('-'))
        .map_or(0, |at| at + 1);
    let (flag, value) = word.split_at(flag_end);
    match Path::new(value).strip_prefix(workspace) {
        Ok(inner) => format!("{flag}{}", Path::new(WORKSPACE).join(inner).display()),
        Err(_) => word.to_owned(),
    }
}
