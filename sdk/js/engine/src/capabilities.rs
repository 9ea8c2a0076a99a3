//! The native functions of `neo:capabilities`: what a neuro may be granted, except files and the network.

use std::time::Duration;

use neo_sdk::bindings::Failure;
use neo_sdk::bindings::neo::skill::{assets, conversation, model, store};
use neo_sdk::commands::Command;
use neo_sdk::{Error, Value, json};
use rquickjs::{Ctx, Function, Result};

use crate::errors;
use crate::values::{IntoScript, Natives, bytes, function, functions, text, typed};

pub const FUNCTIONS: Natives = functions! { ctx;
    prompt() { assets::prompt() }

    ask(request: typed::<Question>, on_text: function) { ask(request, &on_text)? }

    storeGet(key: text) { host(store::get(&key)).map(|value| value.map(|json| lossy(&json))) }
    storeSet(key: text, json: bytes) { host(store::set(&key, &json)) }
    storeDelete(key: text) { host(store::delete(&key)) }
    storeKeys(prefix: text) { host(store::keys(&prefix)).map(Value::from) }

    history(limit: typed::<u32>) {
        let message = |message: conversation::Message| {
            let sender = if message.sender == conversation::Sender::User { "user" } else { "assistant" };
            json!({ "sender": sender, "text": message.text })
        };
        host(conversation::history(limit)).map(|all| all.into_iter().map(message).collect::<Value>())
    }
    goal() { host(conversation::goal()) }
    results() { host(conversation::results()) }
    catalogue() { host(conversation::catalogue()) }
    getVariable(name: text) { host(conversation::get_variable(&name)) }
    setVariable(name: text, json: typed::<Option<String>>) { host(conversation::set_variable(&name, json.as_deref())) }
    streamReply(piece: text) { host(conversation::stream_reply(&piece)) }

    runCommand(argv: typed::<Vec<String>>, stdin: bytes, timeout: typed::<Option<u32>>) {
        let mut command = Command::new(argv).stdin(stdin);
        if let Some(milliseconds) = timeout {
            command = command.timeout(Duration::from_millis(milliseconds.into()));
        }
        command.run().map(|ran| json!({
            "exitCode": ran.exit_code, "stdout": lossy(&ran.stdout), "stderr": lossy(&ran.stderr),
            "truncated": ran.truncated,
        }))
    }
};

impl<'js, T: IntoScript<'js>> IntoScript<'js> for neo_sdk::Result<T> {
    fn into_script(self, ctx: &Ctx<'js>) -> Result<rquickjs::Value<'js>> {
        self.map_err(|error| errors::thrown(ctx, error))?
            .into_script(ctx)
    }
}

#[derive(serde::Deserialize)]
struct Question {
    messages: Vec<Message>,
    tools: Vec<Tool>,
    schema: Option<String>,
}

#[derive(serde::Deserialize)]
#[serde(tag = "role", content = "text", rename_all = "lowercase")]
enum Message {
    System(String),
    User(String),
    Assistant(String),
}

#[derive(serde::Deserialize)]
struct Tool {
    name: String,
    description: String,
    parameters: String,
}

fn ask(question: Question, on_text: &Function<'_>) -> Result<Value> {
    let message = |message| match message {
        Message::System(text) => model::Message::system(text),
        Message::User(text) => model::Message::user(text),
        Message::Assistant(text) => model::Message::assistant(text),
    };
    let tool = |tool: Tool| model::Tool {
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters,
    };
    let request = model::Request {
        messages: question.messages.into_iter().map(message).collect(),
        tools: question.tools.into_iter().map(tool).collect(),
        schema: question.schema,
    };
    let thrown = |error| errors::thrown(on_text.ctx(), error);
    let completion = host(model::ask(&request)).map_err(thrown)?;
    loop {
        match host(completion.next()).map_err(thrown)? {
            model::Piece::Text(piece) => on_text.call::<_, ()>((piece,))?,
            model::Piece::Done(answer) => {
                let call = |call: &model::ToolCall| json!({ "name": call.name, "arguments": call.arguments });
                let calls: Value = answer.tool_calls.iter().map(call).collect();
                return Ok(json!({ "text": answer.text, "toolCalls": calls }));
            }
        }
    }
}

fn host<T>(result: std::result::Result<T, Failure>) -> neo_sdk::Result<T> {
    result.map_err(|failure| Error {
        kind: failure.kind,
        message: failure.message,
    })
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
