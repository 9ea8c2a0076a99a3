//! The functions of `wit/neuro.wit` by name. Each goes through the import itself, and so through its checks.

use neo_protocol::Failure;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmtime::component::Resource;

use super::message::{BridgeRequest, Response};
use crate::bindings::neo::skill::{assets, commands, conversation, model, store, types};
use crate::outcome;
use crate::state::InstanceState;

enum Stop {
    Failure(Failure),
    Trap(wasmtime::Error),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<types::Failure> for Stop {
    fn from(failure: types::Failure) -> Self {
        Self::Failure(outcome::from_guest(&failure))
    }
}

impl From<wasmtime::Error> for Stop {
    fn from(error: wasmtime::Error) -> Self {
        Self::Trap(error)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelParams {
    messages: Vec<Message>,
    #[serde(default)]
    tools: Vec<Tool>,
    schema: Option<Value>,
}

#[derive(Deserialize)]
#[serde(tag = "role", content = "text", rename_all = "lowercase")]
enum Message {
    System(String),
    User(String),
    Assistant(String),
}

#[derive(Deserialize)]
struct Tool {
    name: String,
    description: String,
    parameters: Value,
}

pub(super) async fn call(
    state: &mut InstanceState,
    function: &str,
    request: &BridgeRequest,
) -> wasmtime::Result<Result<Response, Failure>> {
    match dispatch(state, function, request).await {
        Ok(response) => Ok(Ok(response)),
        Err(Stop::Failure(failure)) => Ok(Err(failure)),
        Err(Stop::Trap(error)) => Err(error),
    }
}

async fn dispatch(
    state: &mut InstanceState,
    function: &str,
    request: &BridgeRequest,
) -> Result<Response, Stop> {
    let argument = |name| request.argument(name).map(str::to_owned);
    let done = |()| Response::of("");
    Ok(match function {
        "assets.prompt" => Response::of_any(assets::Host::prompt(state).await?),
        "store.get" => Response::of_any(store::Host::get(state, argument("key")?).await??),
        "store.set" => {
            done(store::Host::set(state, argument("key")?, request.body.to_vec()).await??)
        }
        "store.delete" => done(store::Host::delete(state, argument("key")?).await??),
        "store.keys" => Response::json(&store::Host::keys(state, argument("prefix")?).await??),
        "model.ask" => Response::json(
            &model::Host::ask(state, model_request(request)?)
                .await??
                .rep(),
        ),
        "model.next" => next_piece(state, request.parsed("completion")?).await?,
        "conversation.history" => {
            let said = |message: conversation::Message| {
                let is_the_users = matches!(message.sender, conversation::Sender::User);
                json!({ "role": if is_the_users { "user" } else { "assistant" }, "text": message.text })
            };
            let history = conversation::Host::history(state, request.parsed("limit")?).await??;
            Response::json(&history.into_iter().map(said).collect::<Vec<_>>())
        }
        "conversation.goal" => Response::of(conversation::Host::goal(state).await??),
        "conversation.results" => Response::of(conversation::Host::results(state).await??),
        "conversation.catalogue" => Response::of(conversation::Host::catalogue(state).await??),
        "conversation.get-variable" => {
            Response::of_any(conversation::Host::get_variable(state, argument("name")?).await??)
        }
        "conversation.set-variable" => {
            let value = Some(request.text()?).filter(|json| !json.is_empty());
            done(conversation::Host::set_variable(state, argument("name")?, value).await??)
        }
        "conversation.stream-reply" => {
            done(conversation::Host::stream_reply(state, request.text()?).await??)
        }
        "commands.run" => {
            let argv = request.parsed("argv")?;
            let timeout = request.parsed("timeout-ms")?;
            let ran = commands::Host::run(state, argv, request.body.to_vec(), timeout).await??;
            Response::of_a_process(ran.exit_code, ran.stdout, &ran.stderr, ran.truncated)
        }
        _ => return Err(Failure::invalid_input("Neo has no such function").into()),
    })
}

fn model_request(request: &BridgeRequest) -> Result<model::Request, Failure> {
    let ModelParams {
        messages,
        tools,
        schema,
    } = serde_json::from_slice(&request.body)
        .map_err(|error| Failure::invalid_input(format!("its request is not valid: {error}")))?;
    let message = |message| {
        let (role, text) = match message {
            Message::System(text) => (model::Role::System, text),
            Message::User(text) => (model::Role::User, text),
            Message::Assistant(text) => (model::Role::Assistant, text),
        };
        model::Message { role, text }
    };
    let tool = |tool: Tool| model::Tool {
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters.to_string(),
    };
    Ok(model::Request {
        messages: messages.into_iter().map(message).collect(),
        tools: tools.into_iter().map(tool).collect(),
        schema: schema.map(|schema| schema.to_string()),
    })
}

/// `{text}`, until the last, which has all of the text and `tool_calls` too.
async fn next_piece(state: &mut InstanceState, completion: u32) -> Result<Response, Stop> {
    let handle = || Resource::new_own(completion);
    let piece = model::HostCompletion::next(state, handle()).await?;
    if !matches!(piece, Ok(model::Piece::Text(_))) {
        model::HostCompletion::drop(state, handle()).await?;
    }
    let model::Answer { text, tool_calls } = match piece? {
        model::Piece::Text(text) => return Ok(Response::json(&json!({ "text": text }))),
        model::Piece::Done(answer) => answer,
    };
    let call = |call: model::ToolCall| json!({ "name": call.name, "arguments": call.arguments });
    let tool_calls: Vec<Value> = tool_calls.into_iter().map(call).collect();
    Ok(Response::json(
        &json!({ "text": text, "tool_calls": tool_calls }),
    ))
}
