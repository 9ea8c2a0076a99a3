//! A scripted model on loopback, which speaks whichever provider's format it is asked in.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::wires::{Said, Wire};

/// What the model does with one request.
#[derive(Clone)]
pub enum Scripted {
    Text(String),
    /// Streams the first text, and the second only after [`Model::release`].
    Held(&'static str, &'static str),
    /// Calls `run_plan` with these arguments.
    Tool(String),
    /// A status, a content type and a body.
    Raw(u16, &'static str, String),
    /// A status, a header and a message.
    Refusal(u16, (&'static str, &'static str), &'static str),
    Said(Said),
    /// Answers only after [`Model::release`].
    Later(Box<Scripted>),
    /// Answers once this has ended, as a model takes its time.
    #[allow(dead_code, reason = "only a benchmark waits")]
    After(std::time::Duration, Box<Scripted>),
}

type Answering = Arc<dyn Fn(&Value) -> Scripted + Send + Sync>;

impl Scripted {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn plan(nodes: Value) -> Self {
        Self::Tool(json!({ "nodes": nodes }).to_string())
    }

    pub fn calls(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Self {
        let calls = calls
            .into_iter()
            .map(|(name, arguments)| (name.into(), arguments.to_string()))
            .collect();
        Self::Said(Said {
            calls,
            ..Said::default()
        })
    }

    pub fn call(name: &'static str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn refusal(status: u16, message: &'static str) -> Self {
        Self::Refusal(status, ("retry-after", "0"), message)
    }
}

#[derive(Clone, Default)]
pub struct Model {
    pub url: String,
    script: Arc<Mutex<VecDeque<Scripted>>>,
    requests: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
    released: watch::Sender<bool>,
    asked: watch::Sender<usize>,
    answering: Arc<Mutex<Option<Answering>>>,
    splits: Arc<AtomicBool>,
}

impl Model {
    pub async fn start(script: impl IntoIterator<Item = Scripted>) -> Self {
        let model = Self::default();
        model.then(script);
        let route = |routes: Router<_>, wire: Wire| {
            routes.route(
                wire.path(),
                post(move |model, headers, request| complete(wire, model, headers, request)),
            )
        };
        let routes = Wire::ALL
            .into_iter()
            .fold(Router::new(), route)
            .with_state(model.clone());
        Self {
            url: super::site::listen(routes).await + "/v1",
            ..model
        }
    }

    /// For requests whose order is not known, once the script has ended.
    pub fn answering(&self, answer: impl Fn(&Value) -> Scripted + Send + Sync + 'static) {
        *self.answering.lock() = Some(Arc::new(answer));
    }

    /// From now on each body comes a few bytes at a time, cut with no regard for frames or characters.
    pub fn split_streams(&self) {
        self.splits.store(true, Ordering::Relaxed);
    }

    pub async fn wait_for_requests(&self, count: usize) {
        super::patiently(self.asked.subscribe().wait_for(|asked| *asked >= count))
            .await
            .unwrap();
    }

    /// The tool results in one chat completion request.
    pub fn results(&self, request: usize) -> Vec<String> {
        Wire::Openai
            .calls_and_results(&self.requests()[request])
            .1
            .into_iter()
            .map(|(_, text)| text)
            .collect()
    }

    pub fn then(&self, script: impl IntoIterator<Item = Scripted>) {
        self.script.lock().extend(script);
    }

    /// In place of what is left of the script.
    pub fn instead(&self, script: impl IntoIterator<Item = Scripted>) {
        *self.script.lock() = script.into_iter().collect();
    }

    pub fn release(&self) {
        self.released.send_replace(true);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests
            .lock()
            .iter()
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn headers(&self, request: usize) -> HeaderMap {
        self.requests.lock()[request].0.clone()
    }

    /// The text of each message in one request.
    pub fn prompt(&self, request: usize) -> Vec<String> {
        let messages = self.requests()[request]["messages"]
            .as_array()
            .unwrap()
            .clone();
        messages
            .iter()
            .map(|message| message["content"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The same, without what Neo adds of earlier turns' calls.
    pub fn messages(&self, request: usize) -> Vec<String> {
        let without_calls = |message: &String| {
            let parts = message
                .split("\n\n")
                .filter(|part| !part.starts_with("Neo: these calls ran"));
            parts.collect::<Vec<_>>().join("\n\n")
        };
        self.prompt(request).iter().map(without_calls).collect()
    }

    pub fn question(&self, request: usize) -> String {
        self.prompt(request).pop().unwrap()
    }
}

fn split(text: String, seed: usize, splits: bool) -> Vec<Vec<u8>> {
    let (mut rest, mut state, mut parts) = (text.as_bytes(), seed as u64 + 1, Vec::new());
    while !rest.is_empty() {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let size = if splits {
            1 + (state >> 60) as usize
        } else {
            usize::MAX
        };
        parts.push(rest.split_off(..size.min(rest.len())).unwrap().to_vec());
    }
    parts
}

async fn complete(
    wire: Wire,
    State(model): State<Model>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let (number, scripted) = {
        let mut requests = model.requests.lock();
        requests.push((headers, request.clone()));
        (requests.len(), model.script.lock().pop_front())
    };
    let answering = model.answering.lock().clone();
    let next = wire
        .fault_in(&request)
        .map(|fault| Scripted::refusal(400, fault))
        .or(scripted)
        .or_else(|| Some(answering?(&request)));
    let mut next = next.unwrap_or(Scripted::refusal(400, "the script has ended"));
    model.asked.send_modify(|asked| *asked += 1);
    let (released, splits) = (model.released.clone(), model.splits.load(Ordering::Relaxed));
    let release = async move || {
        drop(
            released
                .subscribe()
                .wait_for(|released| *released)
                .await
                .unwrap(),
        )
    };
    let words = |text: &str| Said {
        text: text.into(),
        ..Said::default()
    };
    let (status, kind, first, rest, is_held) = loop {
        let (said, held) = match next {
            Scripted::Later(later) => {
                release().await;
                next = *later;
                continue;
            }
            Scripted::After(delay, later) => {
                tokio::time::sleep(delay).await;
                next = *later;
                continue;
            }
            Scripted::Refusal(status, header, message) => {
                return (
                    StatusCode::from_u16(status).unwrap(),
                    [header],
                    Json(json!({ "error": { "message": message } })),
                )
                    .into_response();
            }
            Scripted::Raw(status, kind, body) => break (status, kind, body, String::new(), false),
            Scripted::Text(text) => (words(&text), None),
            Scripted::Held(first, rest) => (words(first), Some(words(rest))),
            Scripted::Tool(arguments) => (
                Said {
                    calls: vec![("run_plan".into(), arguments)],
                    ..Said::default()
                },
                None,
            ),
            Scripted::Said(said) => (said, None),
        };
        if request["stream"] == false {
            break (
                200,
                "application/json",
                wire.document(&said, number).to_string(),
                String::new(),
                false,
            );
        }
        let (first, end) = wire.stream(&said, number);
        let more = held
            .as_ref()
            .map(|held| wire.stream(held, number).0)
            .unwrap_or_default();
        break (
            200,
            if wire == Wire::Ollama {
                "application/x-ndjson"
            } else {
                "text/event-stream"
            },
            first,
            more + &end,
            held.is_some(),
        );
    };
    let rest = async move {
        if is_held {
            release().await;
        }
        stream::iter(split(rest, number, splits))
    };
    let body = stream::iter(split(first, number, splits))
        .chain(stream::once(rest).flatten())
        .map(Ok::<_, Infallible>);
    (
        StatusCode::from_u16(status).unwrap(),
        [(header::CONTENT_TYPE, kind)],
        Body::from_stream(body),
    )
        .into_response()
}
