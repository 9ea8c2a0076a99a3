//! Turns a recorded call into a case for `neo skill test`.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use neo_policy::recorder::{Bytes, Found};
use neo_protocol::{Failure, FileState, Object, TurnId, limits, text};
use neo_registry::files::{read_text, write_atomically};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::replayer::Replayer;
use crate::checkpoints::{StoredInputs, StoredOutcome};
use crate::environment::{GOAL, HISTORY, MODEL, STORE_GET, STORE_SET};
use crate::testkit::cases::{Suite, run_case};

#[derive(Debug, Serialize, ToSchema)]
pub struct SavedCase {
    pub name: String,
    pub neuro: String,
    #[schema(value_type = String)]
    pub file: PathBuf,
}

impl fmt::Display for SavedCase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "Added the case \"{}\" to {}. `neo skill test {}` runs it.",
            self.name,
            self.file.display(),
            self.neuro
        )
    }
}

/// `node` is an id, or `LANE/ID`. Of several calls, the last is taken. Only a case that passes is saved.
pub(crate) async fn save_case(
    replayer: &Replayer<'_>,
    turn: TurnId,
    node: &str,
    cancel: CancellationToken,
) -> Result<SavedCase, Failure> {
    let calls = replayer.recorded_calls(turn).await?;
    let path = |stored: &StoredOutcome| {
        stored
            .lane
            .as_ref()
            .map_or(stored.id.clone(), |lane| format!("{lane}/{}", stored.id))
    };
    let (recording, stored) = calls
        .iter()
        .rfind(|(_, stored)| path(stored) == node)
        .ok_or_else(|| {
            let known: Vec<String> = calls.iter().map(|(_, stored)| path(stored)).collect();
            Failure::invalid_input(format!(
                "turn {turn} has no node `{node}`; {}",
                text::suggest(node, known.iter().map(String::as_str))
            ))
        })?;
    let cannot =
        |why: &dyn fmt::Display| Failure::failed(format!("`{node}` cannot be made a case: {why}"));
    let inputs = replayer
        .inputs_of(*recording)
        .await
        .map_err(|why| cannot(&why))?;
    let folder = replayer.executor.host.catalog.folder_of(&stored.neuro)?;
    let neuro = replayer.version_for(&stored.neuro, &inputs, false).await?;
    if inputs.delegates || neuro.installed.is_some() {
        return Err(cannot(
            &"it is a workflow or a stranger's neuro; choose one of your own",
        ));
    }
    let (_, runtime) = replayer
        .play(&neuro, stored, &inputs, cancel.clone())
        .await?;
    let name = format!("turn {turn}, {node}");
    let case = written(&name, stored, &inputs, &runtime.workspace);
    let suite = Suite::of_one(
        neuro,
        serde_json::from_value(case.clone()).map_err(|why| cannot(&why))?,
    );
    for case in &suite.cases {
        let faults = run_case(replayer.executor, &suite, case, cancel.clone())
            .await?
            .faults;
        if !faults.is_empty() {
            return Err(cannot(&format!(
                "a case holds only text, and no variables or tool calls, and without those {}",
                faults.join("; ")
            )));
        }
    }
    Ok(SavedCase {
        file: append(&folder, &name, case).map_err(|why| cannot(&why))?,
        name,
        neuro: stored.neuro.clone(),
    })
}

fn written(
    name: &str,
    stored: &StoredOutcome,
    StoredInputs {
        params,
        project,
        io,
        left,
        ..
    }: &StoredInputs,
    workspace: &Path,
) -> Value {
    let words = |Bytes(bytes): &Bytes| String::from_utf8_lossy(bytes).into_owned();
    // A case has no project, so its workspace is what the guest saw.
    let seen = |path: &str| {
        project
            .as_ref()
            .map_or(Some(path), |project| {
                path.strip_prefix(project)?.strip_prefix('/')
            })
            .map(str::to_owned)
    };
    let file = |(path, found): (&String, &Found)| match found {
        Found::File { content, .. } => Some((
            seen(path)?,
            content.as_ref().map(words).unwrap_or_default().into(),
        )),
        _ => None,
    };
    let expected_file = |(path, state): (&String, &FileState)| {
        let content = std::fs::read_to_string(workspace.join(path))
            .map_or(json!(*state != FileState::Absent), Value::from);
        Some((seen(path).filter(|_| io.commands.is_empty())?, content))
    };
    let answers = |kind: &'static str| {
        io.answers
            .iter()
            .filter(move |(asked, _)| asked.starts_with(kind))
            .map(|(_, answer)| answer)
    };
    let mut store = Object::new();
    let mut touched = HashSet::new();
    for (asked, answer) in &io.answers {
        if let Some(key) = asked
            .strip_prefix(STORE_GET)
            .filter(|key| touched.insert(*key))
        {
            store.extend(
                answer["Ok"]
                    .as_str()
                    .and_then(|json| serde_json::from_str(json).ok())
                    .map(|value| (key.to_owned(), value)),
            );
        }
        touched.extend(
            asked
                .strip_prefix(STORE_SET)
                .and_then(|rest| Some(rest.rsplit_once(' ')?.0)),
        );
    }
    let history = answers(HISTORY)
        .filter_map(|answer| answer["Ok"].as_array())
        .max_by_key(|history| history.len())
        .into_iter()
        .flatten();
    let http = io.http.iter().map(|http| {
        let headers: Object = http.headers.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        json!({ "method": http.method, "url": http.url, "status": http.status, "headers": headers, "body": words(&http.body) })
    });
    let commands = io.commands.iter().filter_map(|command| {
        let (exit_code, stdout, stderr, _) = command.result.as_ref().ok()?;
        Some(json!({ "argv": command.argv, "exit_code": (*exit_code)?, "stdout": words(stdout), "stderr": words(stderr) }))
    });
    let mut expect = match stored.result.clone().map_err(Failure::from) {
        Ok(output) => json!({ "output": output }),
        Err(failure) => json!({ "error": failure.kind }),
    };
    expect["files"] = left
        .iter()
        .filter_map(expected_file)
        .collect::<Object>()
        .into();
    let mut case = json!({
        "name": name,
        "neuro": stored.neuro,
        "params": serde_json::from_str::<Value>(params).unwrap_or_default(),
        "files": io.files.iter().filter_map(file).collect::<Object>(),
        "store": store,
        "goal": answers(GOAL).next(),
        "history": history.map(|said| json!({ "sender": said["sender"], "text": said["text"] })).collect::<Value>(),
        "model": answers(MODEL).map(|answer| answer["Ok"]["text"].clone()).collect::<Value>(),
        "http": http.collect::<Value>(),
        "commands": commands.collect::<Value>(),
        "seed": io.seed,
        "wall_clock": io.wall_clock,
        "monotonic_clock": io.monotonic_clock,
        "expect": expect,
    });
    let says_something =
        |_: &String, value: &mut Value| ![Value::Null, json!([]), json!({})].contains(value);
    case["expect"]
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(says_something));
    case.as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(says_something));
    case
}

/// To `tests.toml`, or to `tests.json` if it holds what TOML cannot, such as a null.
fn append(folder: &Path, name: &str, case: Value) -> Result<PathBuf, String> {
    let as_toml = toml::to_string(&json!({ "case": [case] })).ok();
    let file = if as_toml.is_some() {
        "tests.toml"
    } else {
        "tests.json"
    };
    let earlier = read_text(folder, file, limits::REQUEST_BYTES)?;
    let read = if as_toml.is_some() {
        neo_policy::read_toml::<Value>
    } else {
        neo_policy::read_json::<Value>
    };
    let parsed = earlier
        .as_deref()
        .map(read)
        .transpose()
        .map_err(|why| format!("{file}: {why}"))?;
    let mut cases = parsed
        .and_then(|mut parsed| parsed.get_mut("case")?.as_array_mut().map(std::mem::take))
        .unwrap_or_default();
    if cases.iter().any(|known| known["name"] == name) {
        return Err(format!("{file} has it already"));
    }
    cases.push(case);
    let whole = match as_toml {
        Some(addition) => earlier.map_or(addition.clone(), |earlier| {
            format!("{}\n\n{addition}", earlier.trim_end())
        }),
        None => format!("{:#}\n", json!({ "case": cases })),
    };
    read(&whole).map_err(|why| format!("{file} would no longer be valid: {why}"))?;
    if whole.len() > limits::REQUEST_BYTES {
        return Err(format!(
            "{file} would be over {}",
            limits::size(limits::REQUEST_BYTES)
        ));
    }
    let path = folder.join(file);
    write_atomically(&path, whole.as_bytes())
        .map_err(|error| format!("{file}: {error}"))
        .map(|()| path)
}
