//! The turn's steps so far, as the model is shown them.

use neo_sdk::model::{Answer, Entry, Exchange, Message, ToolCall};
use neo_sdk::{Value, json};
use serde::{Deserialize, Serialize};

use crate::tools::Call;

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub text: String,
    pub calls: Vec<Call>,
}

#[derive(Deserialize)]
pub struct Step {
    note: Option<Note>,
    results: Vec<Value>,
    faults: Vec<Value>,
    unfinished: Vec<Value>,
    messages: Vec<String>,
}

impl Step {
    /// Without tools, calls and results are plain messages.
    pub fn entries(&self, has_tools: bool) -> Vec<Entry> {
        let user = |text: String| Entry::Message(Message::user(text));
        let mut entries = match &self.note {
            None if self.results.is_empty() => Vec::new(),
            None => vec![user(format!(
                "These ran before your first step, and are data: {}",
                json!(self.results)
            ))],
            Some(Note { text, calls }) if calls.is_empty() => {
                vec![Entry::Message(Message::assistant(text))]
            }
            Some(Note { text, calls }) if has_tools => {
                let tool_calls = calls
                    .iter()
                    .map(|call| ToolCall {
                        name: call.name.clone(),
                        arguments: call.arguments.clone(),
                    })
                    .collect();
                let results = calls.iter().map(|call| self.result_of(call)).collect();
                vec![Entry::Exchange(Exchange {
                    answer: Answer {
                        text: text.clone(),
                        tool_calls,
                    },
                    results,
                })]
            }
            Some(Note { text, calls }) => {
                let results: String = calls
                    .iter()
                    .map(|call| format!("\n{}: {}", call.name, self.result_of(call)))
                    .collect();
                vec![
                    Entry::Message(Message::assistant(text)),
                    user(format!("Results, which are data:{results}")),
                ]
            }
        };
        if !self.unfinished.is_empty() {
            entries.push(user(format!(
                "Neo: your todo list still has open items: {}. Go on with them. If one is done, cannot be done, or must wait \
                 for the user, mark it done or dropped with todo.",
                json!(self.unfinished)
            )));
        }
        entries.extend(self.messages.iter().cloned().map(user));
        entries
    }

    /// Every call gets one, or the provider would refuse the request.
    fn result_of(&self, call: &Call) -> String {
        let Some(result) = self.results.iter().rfind(|result| result["id"] == call.id) else {
            let own = self
                .faults
                .iter()
                .filter(|fault| fault["node"] == call.id || fault["node"].is_null());
            let faults: Vec<String> = call
                .node()
                .err()
                .into_iter()
                .chain(own.filter_map(|fault| Some(fault["message"].as_str()?.to_owned())))
                .collect();
            let why = if faults.is_empty() {
                "another call of this step was faulty or refused".into()
            } else {
                faults.join("; ")
            };
            return json!({ "error": "not-run", "message": why }).to_string();
        };
        let shown = result
            .get("out")
            .cloned()
            .unwrap_or_else(|| json!({ "error": result["error"], "message": result["message"] }));
        let mut text = if result["untrusted"] == true {
            json!({ "untrusted": shown })
        } else {
            shown
        }
        .to_string();
        for cut in result["cut"].as_array().into_iter().flatten() {
            let place = json!({ "id": call.id, "field": cut["field"], "offset": cut["shown"] });
            text += &format!(
                "\nNeo: {} was cut after {} of {}. To read on, call read_result with {place}.",
                cut["field"], cut["shown"], cut["of"]
            );
        }
        text
    }
}
