//! The bundled planner: one model call that either answers in words or yields a plan.

mod answer;
mod prompt;
mod waiting;

use neo_sdk::conversation::{self, Signature};
use neo_sdk::model::{Message, Request};
use neo_sdk::{Error, ErrorKind, Result, Value};
use skill_shared::signature;

use crate::answer::{Decision, Gate};
use crate::waiting::Waiting;

const TOOL: &str = "run_plan";

#[derive(serde::Deserialize)]
struct Input {
    goal: String,
    catalogue: Vec<Signature>,
    results: Vec<Value>,
    summary: Option<String>,
    faults: Vec<Value>,
    rejected: Option<Value>,
    project: Option<String>,
    intent: Option<String>,
    notes: Option<String>,
}

fn plan(mut input: Input) -> Result<Decision> {
    let waiting = Waiting::now(&mut input.catalogue)?;
    if let Some(plan) = waiting
        .plan_for(&input.goal)
        .filter(|_| input.results.is_empty() && input.summary.is_none() && input.faults.is_empty())
    {
        return Ok(Decision {
            plan: Some(plan),
            ..Decision::default()
        });
    }
    let system = prompt::system(&neo_sdk::prompt()?, &input.catalogue);
    let mut messages = vec![Message::system(
        system + &skill_shared::notes(input.notes.as_deref()),
    )];
    messages.extend(conversation::history(u32::MAX)?);
    messages.push(Message::user(prompt::question(&input, &waiting)));

    let decision = match with_tool(messages.clone(), &input.catalogue) {
        Err(error) if error.kind == ErrorKind::Unsupported => with_schema(messages, &input),
        other => other,
    }?;
    if decision.plan.is_none() && decision.reply.is_none() {
        return Err(Error::failed(
            "the model's answer was empty; send the message again, or try another model",
        ));
    }
    Ok(decision)
}

neo_sdk::neuro!(plan);

fn with_tool(messages: Vec<Message>, catalogue: &[Signature]) -> Result<Decision> {
    let request = Request::new(messages).tool(
        TOOL,
        "Run a plan of neuro calls",
        &prompt::plan_schema(catalogue, !signature::is_partial(catalogue)),
    );
    let mut gate = Gate::default();
    let answer = request.stream(|text| match gate.pass(text) {
        Some(prose) => conversation::stream_reply(&prose),
        None => Ok(()),
    })?;
    Ok(answer::decide(&answer, catalogue))
}

fn with_schema(mut messages: Vec<Message>, input: &Input) -> Result<Decision> {
    if let Some(system) = messages.first_mut() {
        system.text += "\nAnswer with one JSON object: a plan, or {\"reply\": \"your words\"}.";
    }
    let answer = Request::new(messages)
        .schema(&prompt::plan_or_reply_schema(input))
        .send()?;
    Ok(answer::decide_under_a_schema(&answer, &input.catalogue))
}
