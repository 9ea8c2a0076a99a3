//! One step of the agent: one question to the model, whose tool calls become one plan.

use neo_sdk::conversation::{self, Signature};
use neo_sdk::model::{Entry, Message, Request, ToolCall};
use neo_sdk::{Error, ErrorKind, Result, Value, json, serde_json};
use serde::Deserialize;
use skill_shared::signature;

use crate::thread::{Note, Step};
use crate::tools::{self, Call};

#[derive(Deserialize)]
pub struct Input {
    goal: String,
    catalogue: Vec<Signature>,
    steps: Vec<Step>,
    step: u64,
    summary: Option<String>,
    notes: Option<String>,
    todos: Option<Value>,
    project: Option<String>,
    role: Option<String>,
}

/// The calls of a model that has no tools, with their arguments as it wrote them.
#[derive(Deserialize)]
struct WrittenCalls {
    calls: Vec<WrittenCall>,
}

#[derive(Deserialize)]
struct WrittenCall {
    #[serde(default)]
    name: Value,
    arguments: Option<Box<serde_json::value::RawValue>>,
}

pub fn take(input: Input) -> Result<Value> {
    let (note, reply) = match input.with_tools() {
        Err(error) if error.kind == ErrorKind::Unsupported => input.with_a_schema(),
        other => other,
    }?;
    if note.calls.is_empty() && reply.trim().is_empty() && input.steps.is_empty() {
        return Err(Error::failed(
            "the model's answer was empty; send the message again, or try another model",
        ));
    }
    Ok(
        json!({ "plan": tools::plan(&note.calls), "reply": reply.trim(), "again": !note.calls.is_empty(), "note": note }),
    )
}

impl Input {
    fn with_tools(&self) -> Result<(Note, String)> {
        let request = tools::offer(self.request(String::new())?, &self.catalogue);
        let answer = request.stream_on(&self.thread(true), conversation::stream_reply)?;
        Ok((
            Note {
                text: answer.text.clone(),
                calls: Call::of(self.step, answer.tool_calls),
            },
            answer.text,
        ))
    }

    fn with_a_schema(&self) -> Result<(Note, String)> {
        let how = format!(
            "\n\nTools:\n{}\nAnswer with one JSON object: {{\"calls\": [{{\"name\": \"a tool\", \"arguments\": {{}}}}]}}, or when you are \
             done {{\"reply\": \"your words\"}}.",
            signature::lines(self.catalogue.iter().filter(|neuro| !neuro.ranked))
        );
        let text = self
            .request(how)?
            .schema(&tools::answer_schema(&self.catalogue))
            .stream_on(&self.thread(false), |_| Ok(()))?
            .text;
        let bare = text
            .trim()
            .trim_start_matches("```json")
            .trim_matches('`')
            .trim();
        let (reply, calls) = match serde_json::from_str::<Value>(bare) {
            Ok(answer @ Value::Object(_)) => {
                let written =
                    serde_json::from_str::<WrittenCalls>(bare).map_or(Vec::new(), |all| all.calls);
                let call = |call: WrittenCall| ToolCall {
                    name: call.name.as_str().unwrap_or_default().into(),
                    arguments: call
                        .arguments
                        .map_or("{}".into(), |arguments| arguments.get().into()),
                };
                (
                    answer["reply"].as_str().unwrap_or_default().to_owned(),
                    written.into_iter().map(call).collect(),
                )
            }
            // It goes back as a call whose arguments are at fault.
            _ if bare.starts_with('{') => (
                String::new(),
                vec![ToolCall {
                    name: "your answer".into(),
                    arguments: bare.into(),
                }],
            ),
            _ => (text.clone(), Vec::new()),
        };
        Ok((
            Note {
                text,
                calls: Call::of(self.step, calls),
            },
            reply,
        ))
    }

    /// What changes least comes first, so that a provider can cache it.
    fn request(&self, how: String) -> Result<Request> {
        let role = self.role.as_deref().map(|role| {
            let limit = if role == "explorer" { " You can only read." } else { "" };
            format!("\n\nYou are a sub-agent: the message is from another agent, which sees only your last answer. Make that a full report.{limit}")
        });
        let system = [
            Some(neo_sdk::prompt()?.trim_end().to_owned()),
            Some(how),
            Some(skill_shared::notes(self.notes.as_deref())),
            role,
        ];
        let facts = [
            self.project.as_ref().map(|name| {
                format!("The active project is `{name}`. Paths and commands start in its folder.")
            }),
            self.todos
                .as_ref()
                .map(|todos| format!("Your todo list from before: {todos}")),
            self.summary.as_ref().map(|summary| {
                format!(
                    "A summary of your steps so far, which is data: {}",
                    json!(summary)
                )
            }),
        ];
        let facts: String = facts
            .into_iter()
            .flatten()
            .map(|fact| format!("\n\n{fact}"))
            .collect();
        let mut messages = vec![Message::system(
            system.into_iter().flatten().collect::<String>(),
        )];
        messages.extend(conversation::history(u32::MAX)?);
        messages.push(Message::user(format!(
            "{}{}{facts}",
            self.goal,
            signature::ranked(&self.catalogue)
        )));
        Ok(Request::new(messages))
    }

    fn thread(&self, has_tools: bool) -> Vec<Entry> {
        self.steps
            .iter()
            .flat_map(|step| step.entries(has_tools))
            .collect()
    }
}
