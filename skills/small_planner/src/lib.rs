//! The planner for a model of a billion or two parameters, which cannot write a graph.
//!
//! It first looks at the files that the message names, with no model. The model then chooses among a few actions,
//! under a grammar made of real names. What was changed is reported from the results, and never by the model.

mod action;
mod deletion;
mod dropping;
mod edits;
mod grammar;
mod guard;
mod intent;
mod known;
mod message;
mod prompt;
mod repair;
mod report;

use neo_sdk::conversation::{self, Signature};
use neo_sdk::model::{Request, Role};
use neo_sdk::{Error, Result, Value, json, serde_json};

use crate::action::{Action, Choice};
use crate::known::{Known, Note, Step};
use crate::message::Message;

/// In one turn.
const MODEL_CALLS: u32 = 4;

#[derive(serde::Deserialize)]
struct Input {
    goal: String,
    catalogue: Vec<Signature>,
    steps: Vec<Step>,
    step: u64,
    notes: Option<String>,
}

fn take_a_step(input: Input) -> Result<Value> {
    let said = input.steps.iter().flat_map(|step| &step.messages);
    let text = said.fold(input.goal.clone(), |all, more| format!("{all}\n{more}"));
    let mut earlier = conversation::history(4)?;
    earlier.retain(|message| !message.text.starts_with("Neo:"));
    let before = earlier.iter().rfind(|message| message.role == Role::User);
    let message = Message::new(&text, before.map_or("", |message| &message.text));
    let mut known = Known::from_steps(&input.steps, &input.catalogue);

    let looks = known.next_looks(&message);
    if !looks.is_empty() {
        return Ok(run(looks, input.step, &known));
    }
    if known.has_finished() {
        return report::changes(&known);
    }
    while known.note.model_calls < MODEL_CALLS {
        known.note.model_calls += 1;
        let others = grammar::other_neuros(&input.catalogue, &message, &known);
        let question = prompt::question(&message, &known, &earlier, &others);
        let Some(schema) = grammar::schema(&message, &known, &others) else {
            break;
        };
        let messages = prompt::messages(input.notes.as_deref(), question)?;
        let answer = Request::new(messages).schema(&schema).send()?;
        let choice = serde_json::from_str(&answer.text).map_err(|_| {
            Error::failed(
                "the model's server did not keep to the answer's format; try another model",
            )
        })?;
        if known.note.must_use.is_none()
            && let Some(tool) = guard::tool_for_a_guess(&choice, &message, &known)
        {
            known.note.must_use = Some(tool.into());
            continue;
        }
        match guard::admit(choice, &message, &known, &others) {
            Ok(Choice::Answer(answer)) => return report::answer(&answer, &message, &known),
            Ok(Choice::Calls(actions)) => return Ok(run(actions, input.step, &known)),
            Err(tool) => known.note.ruled_out.push(tool),
        }
    }
    report::giving_up(&known)
}

neo_sdk::neuro!(take_a_step);

fn run(actions: Vec<Action>, step: u64, known: &Known) -> Value {
    let actions: Vec<(String, Action)> = (1..)
        .zip(actions)
        .map(|(number, action)| (format!("s{step}_{number}"), action))
        .collect();
    // Those nodes reply by themselves.
    let only_deletes = actions
        .iter()
        .all(|(_, action)| matches!(action, Action::Delete { .. }));
    let on_error = if only_deletes { "replan" } else { "skip" };
    let nodes: serde_json::Map<String, Value> = actions
        .iter()
        .map(|(id, action)| {
            let (neuro, params) = action.call(|path| known.content(path));
            (
                id.clone(),
                json!({ "neuro": neuro, "params": params, "on_error": on_error }),
            )
        })
        .collect();
    let note = Note {
        actions,
        ..known.note.clone()
    };
    json!({ "plan": { "nodes": nodes, "literal": true }, "again": !only_deletes, "note": note })
}
