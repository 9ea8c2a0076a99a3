//! Neo's own imports. Each function checks the grant, keeps its running totals, and calls [`Services`].

use std::sync::Arc;

use futures::StreamExt;
use neo_policy::Capability;
use neo_policy::sandbox::{ModelStream, Services};
use neo_protocol::model::{self, ModelError, Piece};
use neo_protocol::{Failure, FailureKind, Sender, json};
use wasmtime::component::Resource;

use crate::bindings::OpenCompletion;
use crate::bindings::neo::skill::{assets, conversation, model as wit, store, types};
use crate::state::InstanceState;

/// The outer error would trap the guest. The inner one is for it to handle.
pub(crate) type Reply<T> = wasmtime::Result<Result<T, types::Failure>>;

impl InstanceState {
    pub fn granted(&self, capability: Capability) -> Result<Arc<dyn Services>, Failure> {
        self.capabilities.grant.check(capability)?;
        self.services()
    }

    pub fn services(&self) -> Result<Arc<dyn Services>, Failure> {
        self.capabilities
            .services
            .clone()
            .ok_or_else(|| Failure::denied("this call may only compute"))
    }

    pub fn reply<T>(&self, result: Result<T, Failure>) -> Reply<T> {
        Ok(result.map_err(|failure| for_guest(&self.access_log, failure)))
    }

    fn start_completion(
        &mut self,
        request: wit::Request,
        thread: Vec<wit::Entry>,
    ) -> Result<ModelStream, Failure> {
        let services = self.granted(Capability::Model)?;
        let schema = |text: &str| {
            json::parse(text)
                .map_err(|error| Failure::failed(format!("its schema is not JSON: {error}")))
        };
        let role = |role| match role {
            wit::Role::System => model::Role::System,
            wit::Role::User => model::Role::User,
            wit::Role::Assistant => model::Role::Assistant,
        };
        let tool = |tool: wit::Tool| {
            Ok(model::ModelTool {
                parameters: schema(&tool.parameters)?,
                name: tool.name,
                description: tool.description,
            })
        };
        let entry = |entry| match entry {
            wit::Entry::Message(message) => {
                Ok(model::Entry::Text(role(message.role), message.text))
            }
            wit::Entry::Exchange(wit::Exchange { answer, results })
                if answer.tool_calls.len() == results.len() =>
            {
                let call = |wit::ToolCall { name, arguments }| model::ToolCall {
                    id: String::new(),
                    name,
                    arguments,
                };
                let tool_calls = answer.tool_calls.into_iter().map(call).collect();
                Ok(model::Entry::Exchange(
                    model::ModelAnswer {
                        text: answer.text,
                        tool_calls,
                        ..Default::default()
                    },
                    results,
                ))
            }
            wit::Entry::Exchange(_) => Err(Failure::failed(
                "an exchange must have one result for each tool call",
            )),
        };
        let entries = request
            .messages
            .into_iter()
            .map(wit::Entry::Message)
            .chain(thread);
        let request = model::ModelRequest {
            messages: entries.map(entry).collect::<Result<_, _>>()?,
            tools: request
                .tools
                .into_iter()
                .map(tool)
                .collect::<Result<_, Failure>>()?,
            schema: request.schema.as_deref().map(schema).transpose()?,
            ..model::ModelRequest::default()
        };
        self.capabilities
            .call_usage
            .spend_on_model(1, request.bytes())?;
        Ok(services.ask_model(request))
    }
}

/// The guest gets no remedy. The access log keeps that for the person.
fn for_guest(access_log: &neo_policy::AccessLog, failure: Failure) -> types::Failure {
    let kind = match failure.kind {
        FailureKind::InvalidInput => types::FailureKind::InvalidInput,
        FailureKind::Denied => types::FailureKind::Denied,
        FailureKind::Quota => types::FailureKind::Quota,
        FailureKind::Timeout => types::FailureKind::Timeout,
        _ => types::FailureKind::Failed,
    };
    let is_noted = failure.remedy.is_some()
        || matches!(failure.kind, FailureKind::Denied | FailureKind::Quota);
    types::Failure {
        kind,
        message: if is_noted {
            access_log.refuse(failure).message
        } else {
            failure.message
        },
    }
}

impl types::Host for InstanceState {}

impl assets::Host for InstanceState {
    async fn prompt(&mut self) -> wasmtime::Result<Option<String>> {
        Ok(self.capabilities.prompt.as_deref().map(str::to_owned))
    }
}

impl wit::Host for InstanceState {
    async fn ask(&mut self, request: wit::Request) -> Reply<Resource<OpenCompletion>> {
        self.ask_on(request, Vec::new()).await
    }

    async fn ask_on(
        &mut self,
        request: wit::Request,
        thread: Vec<wit::Entry>,
    ) -> Reply<Resource<OpenCompletion>> {
        let started = self.start_completion(request, thread);
        Ok(match self.reply(started)? {
            Ok(completion) => Ok(self.table.push(OpenCompletion(Some(completion)))?),
            Err(failure) => Err(failure),
        })
    }
}

impl wit::HostCompletion for InstanceState {
    async fn next(&mut self, handle: Resource<OpenCompletion>) -> Reply<wit::Piece> {
        let ended = || Failure::failed("this completion has already ended");
        let Some(mut completion) = self.table.get_mut(&handle)?.0.take() else {
            return self.reply(Err(ended()));
        };
        let result = loop {
            let piece = self.clock.stopped_for(completion.next()).await;
            if let Some(Ok(piece)) = &piece
                && let Err(failure) = self
                    .capabilities
                    .call_usage
                    .spend_on_model(0, piece.bytes())
            {
                break Err(failure);
            }
            match piece {
                Some(Ok(Piece::Reasoning(_) | Piece::Warning(_) | Piece::Wasted(_))) => {}
                Some(Ok(Piece::Text(text))) => {
                    self.table.get_mut(&handle)?.0 = Some(completion);
                    break Ok(wit::Piece::Text(text));
                }
                Some(Ok(Piece::Done(answer))) => {
                    let call = |call: model::ToolCall| wit::ToolCall {
                        name: call.name,
                        arguments: call.arguments,
                    };
                    let tool_calls = answer.tool_calls.into_iter().map(call).collect();
                    break Ok(wit::Piece::Done(wit::Answer {
                        text: answer.text,
                        tool_calls,
                    }));
                }
                Some(Err(error @ ModelError::ToolsUnsupported)) => {
                    return Ok(Err(types::Failure {
                        kind: types::FailureKind::Unsupported,
                        message: error.to_string(),
                    }));
                }
                Some(Err(ModelError::Failed(message))) => break Err(Failure::failed(message)),
                None => break Err(ended()),
            }
        };
        self.reply(result)
    }

    async fn drop(&mut self, handle: Resource<OpenCompletion>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}

impl store::Host for InstanceState {
    async fn get(&mut self, key: String) -> Reply<Option<Vec<u8>>> {
        let services = self.granted(Capability::Store);
        let result = async { services?.store_get(key).await }.await;
        self.reply(result)
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Reply<()> {
        let services = self
            .granted(Capability::Store)
            .and(self.granted(Capability::Keeping));
        let result = async { services?.store_set(key, Some(value)).await }.await;
        self.reply(result)
    }

    async fn delete(&mut self, key: String) -> Reply<()> {
        let services = self
            .granted(Capability::Store)
            .and(self.granted(Capability::Keeping));
        let result = async { services?.store_set(key, None).await }.await;
        self.reply(result)
    }

    async fn keys(&mut self, prefix: String) -> Reply<Vec<String>> {
        let services = self.granted(Capability::Store);
        let result = async { services?.store_keys(prefix).await }.await;
        self.reply(result)
    }
}

impl conversation::Host for InstanceState {
    async fn history(&mut self, limit: u32) -> Reply<Vec<conversation::Message>> {
        let message = |message: neo_protocol::Message| {
            let sender = match message.sender {
                Sender::User => conversation::Sender::User,
                Sender::Assistant => conversation::Sender::Assistant,
            };
            conversation::Message {
                sender,
                text: message.text,
            }
        };
        let services = self.granted(Capability::Conversation);
        let history = async { services?.history(limit).await }.await;
        self.reply(history.map(|history| history.into_iter().map(message).collect()))
    }

    async fn goal(&mut self) -> Reply<String> {
        self.reply(
            self.granted(Capability::Conversation)
                .map(|services| services.goal()),
        )
    }

    async fn results(&mut self) -> Reply<String> {
        self.reply(
            self.granted(Capability::Conversation)
                .map(|services| services.results().to_string()),
        )
    }

    async fn catalogue(&mut self) -> Reply<String> {
        self.reply(
            self.granted(Capability::Conversation)
                .map(|services| services.catalogue().to_string()),
        )
    }

    async fn get_variable(&mut self, name: String) -> Reply<Option<String>> {
        let services = self.granted(Capability::Conversation);
        let result = async { services?.variable(name).await }.await;
        self.reply(result)
    }

    async fn set_variable(&mut self, name: String, value: Option<String>) -> Reply<()> {
        let services = self
            .granted(Capability::Conversation)
            .and(self.granted(Capability::Keeping));
        let set = async {
            let services = services?;
            if let Some(Err(error)) = value.as_deref().map(json::parse) {
                return Err(Failure::failed(format!(
                    "a variable's value must be JSON: {error}"
                )));
            }
            services.set_variable(name, value).await
        };
        let result = set.await;
        self.reply(result)
    }

    async fn stream_reply(&mut self, text: String) -> Reply<()> {
        let spent = self.capabilities.call_usage.spend_on_reply(text.len());
        let services = self.granted(Capability::Conversation);
        self.reply(services.and_then(|services| spent.map(|()| services.stream_reply(&text))))
    }
}
