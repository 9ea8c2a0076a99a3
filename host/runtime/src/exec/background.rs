//! What a planner and a replier are told of earlier turns' calls, and of where they are.

use std::collections::HashMap;

use neo_events::NodeDone;
use neo_policy::Roles;
use neo_protocol::model::BYTES_PER_TOKEN;
use neo_protocol::task::blocking;
use neo_protocol::{Failure, Message, Sender, TurnId, json, limits, text};
use neo_store::{EarlierCall, History};
use serde_json::{Value, json};

use super::context::{Background, RunContext};
use super::{excerpt, pictures};

const SMALLEST_RESULT_BYTES: usize = 200;

/// The messages of earlier turns, with their calls.
pub(crate) async fn history(run: &RunContext, limit: u32) -> Result<History, Failure> {
    let mut history = run.history(limit).await?;
    let background = run.background.get_or_try_init(|| find(run)).await?;
    for (turn, _) in &history.messages {
        history.calls.extend(
            background
                .calls
                .get(turn)
                .map(|calls| (*turn, calls.clone())),
        );
    }
    Ok(history)
}

/// The state of git comes last, since it changes too often for a provider to cache.
pub(super) async fn messages(run: &RunContext, limit: u32) -> Result<Vec<Message>, Failure> {
    let mut messages = history(run, limit).await?.into_messages();
    let git = run
        .background
        .get()
        .and_then(|background| background.git.clone());
    messages.extend(git.map(|text| Message {
        sender: Sender::User,
        text,
        ts: String::new(),
    }));
    Ok(messages)
}

/// For the system prompt. It has only the folder's name, since a small model copies a whole path into its plans.
pub(super) fn surroundings(run: &RunContext) -> String {
    let name = run.host.workspace.path.file_name().unwrap_or_default();
    format!(
        "Today is {}. The system is {}. The workspace is a folder named {}. Paths are relative to it.",
        jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d"),
        std::env::consts::OS,
        json!(name.to_string_lossy()),
    )
}

/// The files whose content is known from a call that worked. A `for_each` has a list of `params`.
pub(super) fn paths_seen_by(roles: &Roles, neuro: &str, params: &Value) -> Vec<String> {
    let shows_it = |params: &&Value| {
        let appends = params["append"] == true || params["append"] == "true";
        neuro == roles.file_reader || neuro == roles.file_writer && !appends
    };
    let calls = params
        .as_array()
        .map_or(std::slice::from_ref(params), Vec::as_slice);
    let fields = calls
        .iter()
        .filter(shows_it)
        .filter_map(Value::as_object)
        .flatten();
    // The path may be under an alias.
    let texts = fields
        .filter(|(name, _)| *name != "content")
        .filter_map(|(_, value)| value.as_str());
    texts.map(str::to_owned).collect()
}

async fn find(run: &RunContext) -> Result<Background, Failure> {
    let first = run
        .history(u32::MAX)
        .await?
        .messages
        .first()
        .map(|(turn, _)| *turn);
    let calls = match (&run.turn, first) {
        (Some(turn), Some(first)) => {
            run.host
                .store
                .earlier_calls(&turn.log.cid, first..turn.log.turn)
                .await?
        }
        _ => Vec::new(),
    };
    let workspace = run.host.workspace.path.clone();
    let project = run.state.lock().project.clone();
    let git =
        blocking(move || Ok(neo_workspace::git_state(&workspace, project.as_deref()))).await?;
    let roles = &run.settings.roles;
    let paths = calls
        .iter()
        .filter(|call| call.done.ok)
        .filter_map(|call| Some((&call.done.neuro, call.done.remembered.as_ref()?)))
        .flat_map(|(neuro, remembered)| paths_seen_by(roles, neuro, &remembered.params))
        .collect();
    Ok(Background {
        paths,
        calls: by_turn(run, calls),
        git: git.map(|state| {
            format!("Neo: as the next message is sent, this git repository is {state}.")
        }),
    })
}

/// One turn's calls take at most a quarter of the model's context. The same model gets the same text each time.
fn by_turn(run: &RunContext, calls: Vec<EarlierCall>) -> HashMap<TurnId, String> {
    let window = run
        .shared
        .model
        .as_ref()
        .map_or(0, |model| model.window() as usize * BYTES_PER_TOKEN);
    let room = (window / 4).min(limits::HISTORY_BYTES / 8);
    let mut turns: HashMap<TurnId, Vec<Value>> = HashMap::new();
    for call in calls {
        turns.entry(call.turn).or_default().extend(entry(run, call));
    }
    let fit = |(turn, entries): (TurnId, Vec<Value>)| {
        let each = excerpt::share(
            entries
                .iter()
                .map(|entry| json::length(&entry["out"]))
                .collect(),
            room,
        );
        let each = each
            .min(limits::SHOWN_RESULT_BYTES)
            .min(room)
            .max(SMALLEST_RESULT_BYTES);
        (
            turn,
            entries
                .into_iter()
                .map(|entry| excerpt::result(entry, each))
                .collect::<Value>()
                .to_string(),
        )
    };
    turns.into_iter().map(fit).collect()
}

fn entry(run: &RunContext, call: EarlierCall) -> Option<Value> {
    let error = call.done.failure().map(|failure| failure.kind.as_str());
    let NodeDone {
        neuro,
        mut out,
        remembered,
        ..
    } = call.done;
    let remembered = remembered?;
    pictures::take_out(run, &mut out);
    let mut entry = match remembered.message {
        Some(message) => {
            json!({ "neuro": neuro, "params": remembered.params, "error": error, "message": message })
        }
        None => json!({ "neuro": neuro, "params": remembered.params, "out": out }),
    };
    if let Some(partial) = remembered.partial {
        entry["out"] = partial;
    }
    if call.is_untrusted {
        entry = excerpt::result(
            json::rewrite(entry, &text::visible),
            limits::COMMUNITY_TEXT_CHARS,
        );
        entry["untrusted"] = true.into();
    }
    Some(entry)
}
