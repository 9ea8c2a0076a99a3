//! OpenAI's chat completions, with profiles as models, for front ends that speak only that.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use neo_events::{EventData, LaneEvent};
use neo_protocol::model::{Entry, ModelRequest, Role, Usage};
use neo_protocol::{ConversationId, Event, Failure, Message, Picture, Sampling, Sender, TurnId};
use neo_runtime::{Authority, MessageOptions};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::App;
use crate::error::{ApiError, busy, status_header};
use crate::extract::JsonBody;
use crate::front_ends;
use crate::openai::{
    ChatCompletion, ChatCompletionChunk, ChunkBody, ChunkDelta, ChunkError, CompletionChoice,
    CompletionHeader, CompletionMessage, CompletionUsage, ListedModel, ModelList,
};

const EXAMPLE: &str = r#"{"model": "general", "messages": [{"role": "user", "content": "hello"}]}"#;

/// `temperature`, `top_p`, `frequency_penalty`, `presence_penalty`, `seed`, `stop`, `max_tokens` and
/// `max_completion_tokens` go to the turn's model calls.
#[derive(Deserialize, ToSchema)]
struct CompletionRequest {
    /// A profile's name.
    #[schema(example = "general")]
    model: String,
    messages: Vec<RequestMessage>,
    stream: Option<bool>,
    stream_options: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
struct RequestMessage {
    #[schema(example = "user")]
    role: String,
    /// A string, a list of text and `image_url` parts, or null.
    #[serde(default)]
    content: Value,
}

/// An error in OpenAI's shape.
pub(crate) struct OpenAiError(ApiError);

impl<T: Into<ApiError>> From<T> for OpenAiError {
    fn from(error: T) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for OpenAiError {
    fn into_response(self) -> Response {
        let ApiError(status, failure) = self.0;
        let kind = if status.is_client_error() {
            "invalid_request_error"
        } else {
            "server_error"
        };
        let error = json!({ "message": failure.to_string(), "type": kind, "code": failure.kind, "param": null });
        (
            status,
            status_header(status),
            Json(json!({ "error": error })),
        )
            .into_response()
    }
}

/// The profiles, as OpenAI lists models
#[utoipa::path(get, path = "/v1/models", responses((status = 200, description = "The profiles", body = ModelList)))]
pub(crate) async fn models(State(app): State<App>) -> Result<Json<ModelList>, OpenAiError> {
    let model = |id| ListedModel {
        id,
        object: "model",
        created: 0,
        owned_by: "neo",
    };
    let mut overview = app.runtime.overview(None)?;
    // A front end starts with the first.
    (overview.profiles).sort_by_key(|name| *name != overview.profile);
    let data = overview.profiles.into_iter().map(model).collect();
    Ok(Json(ModelList {
        object: "list",
        data,
    }))
}

/// One turn, in the format of OpenAI's chat completions
#[utoipa::path(post, path = "/v1/chat/completions", request_body = CompletionRequest, responses((status = 200, description = "The reply, whole or with `stream` in chunks", content((ChatCompletion = "application/json"), (ChatCompletionChunk = "text/event-stream")))))]
pub(crate) async fn complete(
    State(app): State<App>,
    Extension(from): Extension<Authority>,
    body: Result<JsonBody, ApiError>,
) -> Result<Response, OpenAiError> {
    let body = body?;
    reject_unsupported(&body.0)?;
    let sampling = body
        .0
        .as_object()
        .map(Sampling::among)
        .transpose()
        .map_err(Failure::invalid_input)?;
    let CompletionRequest {
        model,
        messages,
        stream,
        stream_options,
    } = body.read(EXAMPLE)?;
    if !app.runtime.overview(None)?.profiles.contains(&model) {
        return Err(ApiError::invalid(
            StatusCode::NOT_FOUND,
            format!("there is no profile `{model}`; GET /v1/models lists them"),
        )
        .into());
    }
    let is_the_users = messages.last().is_some_and(|last| last.role == "user");
    let mut pictures = Vec::new();
    let mut transcript = messages
        .iter()
        .map(|message| message.message(&mut pictures))
        .collect::<Result<Vec<_>, _>>()?;
    transcript.retain(|message| message.sender == Sender::User || !message.text.is_empty());
    let (last, earlier) = transcript
        .split_last()
        .filter(|_| is_the_users)
        .ok_or_else(|| Failure::invalid_input("the last message must be the user's"))?;
    let streams = stream == Some(true);
    let wants_usage = stream_options.is_some_and(|options| options["include_usage"] == true);
    if front_ends::is_for_the_front_end(&transcript) {
        let texts = transcript
            .into_iter()
            .map(|own| Entry::Text(Role::User, own.text));
        let request = ModelRequest {
            messages: texts.collect(),
            may_be_cut: true,
            sampling: sampling.unwrap_or_default(),
            ..ModelRequest::default()
        };
        let _place = app.runs.admit("runs").map_err(busy)?;
        let answer = app.runtime.ask_model(&model, request).await?;
        let header = header(ConversationId::generate()?.as_str(), model, streams);
        let usage = usage_of(answer.usage.unwrap_or_default());
        return Ok(match streams {
            true => {
                let delta = ChunkDelta {
                    content: Some(answer.text),
                    ..ChunkDelta::default()
                };
                let mut chunks = vec![ChunkBody::delta(delta, None)];
                chunks.extend(last_chunks(usage, wants_usage));
                send_chunks(header, stream::iter(chunks))
            }
            false => whole(header, answer.text, usage),
        });
    }
    let known = app.transcripts.take(&model, earlier);
    let cid = known.clone().map_or_else(ConversationId::generate, Ok)?;
    app.runtime.add_pictures(&cid, pictures).await?;
    let events = app.runtime.events(cid.clone(), Some(u64::MAX))?.boxed();
    let options = MessageOptions {
        profile: known.is_none().then(|| model.clone()),
        earlier: if known.is_none() {
            earlier.to_vec()
        } else {
            Vec::new()
        },
        holds_other_text: transcript
            .iter()
            .any(|own| own.sender == Sender::User && front_ends::holds_other_text(own)),
        sampling: sampling.unwrap_or_default(),
    };
    let submitted = app
        .runtime
        .submit_with(&cid, &last.text, from, options)
        .await;
    let submitted = submitted.map_err(busy)?;
    let header = header(&format!("{cid}-{}", submitted.turn), model.clone(), streams);
    let mut reply = ReplyStream {
        app,
        cid,
        turn: submitted.turn,
        events,
        model,
        transcript,
        sent: String::new(),
        streaming: None,
        is_done: false,
    };
    if streams {
        return Ok(send_chunks(header, chunks_of(reply, wants_usage)));
    }
    let content = submitted.wait().await.reply;
    reply.sent.clone_from(&content);
    Ok(whole(header, content, reply.finish().await))
}

fn header(id: &str, model: String, streams: bool) -> CompletionHeader {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    CompletionHeader {
        id: format!("chatcmpl-{id}"),
        created: now.as_secs(),
        model,
        object: if streams {
            "chat.completion.chunk"
        } else {
            "chat.completion"
        },
    }
}

fn usage_of(usage: Usage) -> CompletionUsage {
    CompletionUsage {
        prompt_tokens: usage.input_tokens,
        completion_tokens: usage.output_tokens,
        total_tokens: usage.input_tokens + usage.output_tokens,
    }
}

fn whole(header: CompletionHeader, content: String, usage: CompletionUsage) -> Response {
    let message = CompletionMessage {
        role: "assistant",
        content,
    };
    let choices = vec![CompletionChoice {
        index: 0,
        message,
        finish_reason: "stop",
    }];
    Json(ChatCompletion {
        header,
        choices,
        usage,
    })
    .into_response()
}

fn last_chunks(usage: CompletionUsage, wants_usage: bool) -> Vec<ChunkBody> {
    let mut chunks = vec![ChunkBody::delta(ChunkDelta::default(), Some("stop"))];
    chunks.extend(wants_usage.then_some(ChunkBody::Choices {
        choices: Vec::new(),
        usage: Some(usage),
    }));
    chunks
}

fn chunks_of(reply: ReplyStream, wants_usage: bool) -> impl Stream<Item = ChunkBody> {
    let next = move |mut reply: ReplyStream| async move {
        let chunks = match reply.next().await {
            _ if reply.is_done => return None,
            Ok(Some(delta)) => vec![ChunkBody::delta(delta, None)],
            Ok(None) => last_chunks(reply.finish().await, wants_usage),
            Err(failure) => {
                reply.finish().await;
                vec![ChunkBody::Error {
                    error: ChunkError {
                        message: failure.to_string(),
                        kind: "server_error",
                    },
                }]
            }
        };
        Some((stream::iter(chunks), reply))
    };
    stream::unfold(reply, next).flatten()
}

fn send_chunks(
    header: CompletionHeader,
    chunks: impl Stream<Item = ChunkBody> + Send + 'static,
) -> Response {
    let opening = ChunkDelta {
        role: Some("assistant"),
        content: Some(String::new()),
        ..ChunkDelta::default()
    };
    let frames = stream::iter([ChunkBody::delta(opening, None)])
        .chain(chunks)
        .map(move |body| {
            json!(ChatCompletionChunk {
                header: header.clone(),
                body
            })
            .to_string()
        })
        .chain(stream::iter(["[DONE]".to_owned()]));
    Sse::new(frames.map(|data| Ok::<_, Infallible>(sse::Event::default().data(data))))
        .keep_alive(KeepAlive::default())
        .into_response()
}

fn reject_unsupported(body: &Value) -> Result<(), Failure> {
    // A model is free to call none of the tools that it is only offered.
    let demands = |key: &str| body[key].is_object() || body[key] == "required";
    let why = match () {
        () if demands("tool_choice") || demands("function_call") => {
            "Neo calls its own neuros, and no tool of a client's; set `tool_choice` to \"auto\""
        }
        () if body["n"].as_u64() > Some(1) => {
            "a turn has effects, so it gives one choice; drop `n`"
        }
        () if body["response_format"]["type"]
            .as_str()
            .is_some_and(|kind| kind != "text") =>
        {
            "Neo replies in Markdown; drop `response_format`"
        }
        () if body["logprobs"] == true
            || body["logit_bias"]
                .as_object()
                .is_some_and(|bias| !bias.is_empty()) =>
        {
            "a reply is not one model's tokens; drop `logprobs` and `logit_bias`"
        }
        () => return Ok(()),
    };
    Err(Failure::invalid_input(why))
}

impl RequestMessage {
    /// Its pictures are added to `pictures`.
    fn message(&self, pictures: &mut Vec<Picture>) -> Result<Message, Failure> {
        let unsupported = || {
            Failure::invalid_input(
                "a message's `content` must be text or pictures; Neo takes no audio or files",
            )
        };
        let part = |part: &Value| match (part["text"].as_str(), part["image_url"]["url"].as_str()) {
            (Some(text), _) => Ok(text.to_owned()),
            (None, Some(url)) => {
                let picture = Picture::from_data_url(url)?;
                let mention = picture.mention();
                pictures.push(picture);
                Ok(mention)
            }
            (None, None) => Err(unsupported()),
        };
        let text = match &self.content {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts
                .iter()
                .map(part)
                .collect::<Result<Vec<_>, _>>()?
                .join("\n"),
            _ => return Err(unsupported()),
        };
        let sender = match self.role.as_str() {
            "user" | "system" | "developer" => Sender::User,
            "assistant" | "tool" | "function" => Sender::Assistant,
            _ => {
                return Err(Failure::invalid_input(
                    "a message's `role` must be system, developer, user, assistant or tool",
                ));
            }
        };
        Ok(Message {
            sender,
            text,
            ts: String::new(),
        })
    }
}

/// A turn's events as one growing text. If it is dropped early, the person has pressed stop.
struct ReplyStream {
    app: App,
    cid: ConversationId,
    turn: TurnId,
    events: BoxStream<'static, Result<Arc<Event>, Failure>>,
    model: String,
    transcript: Vec<Message>,
    sent: String,
    /// The node whose reply is being streamed, and where that began in `sent`.
    streaming: Option<(String, usize)>,
    is_done: bool,
}

impl ReplyStream {
    /// The next delta, or `None` at the turn's end.
    async fn next(&mut self) -> Result<Option<ChunkDelta>, Failure> {
        while !self.is_done {
            let stopping = || Failure::failed("Neo is stopping");
            let event = self
                .app
                .closing
                .run_until_cancelled(self.events.try_next())
                .await
                .ok_or_else(stopping)??
                .ok_or_else(stopping)?;
            if event.turn != self.turn {
                continue;
            }
            let Ok(LaneEvent { data, .. }) = LaneEvent::read(&event) else {
                continue;
            };
            let gap = if self.sent.is_empty() { "" } else { "\n\n" };
            let text = match (data, &self.streaming) {
                (EventData::TaskDone { .. }, _) => break,
                (EventData::Thinking { content, .. }, _) => {
                    return Ok(Some(ChunkDelta {
                        reasoning_content: Some(content),
                        ..ChunkDelta::default()
                    }));
                }
                (EventData::AssistantDelta { id, text }, Some((streaming, _)))
                    if id == *streaming =>
                {
                    text
                }
                (EventData::AssistantDelta { id, text }, None) => {
                    self.streaming = Some((id, self.sent.len() + gap.len()));
                    gap.to_owned() + &text
                }
                (EventData::Assistant(whole), _) => {
                    let shown = self.streaming.take().map(|(_, start)| &self.sent[start..]);
                    let rest = shown.and_then(|shown| {
                        whole
                            .trim_start()
                            .strip_prefix(shown.trim_start())
                            .or((whole.trim() == shown.trim()).then_some(""))
                    });
                    rest.map_or_else(|| format!("{gap}{whole}"), str::to_owned)
                }
                (EventData::ApprovalRequest(_), _) => format!(
                    "{gap}Neo needs your yes. Answer on its page, in the conversation `{}`.",
                    self.cid
                ),
                _ => continue,
            };
            self.sent += &text;
            return Ok(Some(ChunkDelta {
                content: Some(text),
                ..ChunkDelta::default()
            }));
        }
        Ok(None)
    }

    /// Returns the turn's usage.
    async fn finish(&mut self) -> CompletionUsage {
        self.is_done = true;
        self.transcript.push(Message {
            sender: Sender::Assistant,
            text: self.sent.clone(),
            ts: String::new(),
        });
        self.app
            .transcripts
            .keep(&self.model, &self.transcript, self.cid.clone());
        let usage = self
            .app
            .runtime
            .trace(self.turn)
            .await
            .map(|trace| trace.usage)
            .unwrap_or_default();
        usage_of(Usage {
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            ..Usage::default()
        })
    }
}

impl Drop for ReplyStream {
    fn drop(&mut self) {
        if !self.is_done {
            self.app.runtime.cancel(&self.cid);
        }
    }
}
