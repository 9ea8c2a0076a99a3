//! A running `neo serve`, and a client for it.

use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Message;

use super::{World, patiently};

pub struct Server {
    pub process: Child,
    pub url: String,
    /// The fragment of the address that it printed.
    pub token: Option<String>,
    pub client: Client,
    log: watch::Sender<String>,
}

impl World {
    pub async fn serve(&self, flags: &[&str]) -> Server {
        Server::start(
            self.command(&["serve", "--listen", "127.0.0.1:0"])
                .args(flags),
        )
        .await
    }
}

impl Server {
    pub async fn start(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let log = watch::Sender::<String>::default();
        let (mut errors, logging) = (
            BufReader::new(process.stderr.take().unwrap()).lines(),
            log.clone(),
        );
        tokio::spawn(async move {
            while let Ok(Some(line)) = errors.next_line().await {
                logging.send_modify(|log| *log += &format!("{line}\n"));
            }
        });
        let first = patiently(
            BufReader::new(process.stdout.take().unwrap())
                .lines()
                .next_line(),
        )
        .await
        .unwrap();
        let first = first.unwrap_or_else(|| panic!("it did not start: {}", *log.borrow()));
        let (url, fragment) = first
            .strip_prefix("Neo is listening on ")
            .unwrap()
            .rsplit_once('/')
            .unwrap();
        let client = neo_outside::client_builder(false)
            .no_proxy()
            .build()
            .unwrap();
        Self {
            process,
            url: url.into(),
            token: fragment.strip_prefix("#token=").map(str::to_owned),
            client,
            log,
        }
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub async fn send(&self, request: RequestBuilder) -> (u16, Value) {
        let response = patiently(request.send()).await;
        let response = response.unwrap_or_else(|error| panic!("{error:?}\n{}", *self.log.borrow()));
        (response.status().as_u16(), response.json().await.unwrap())
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        self.send(self.client.get(self.at(path))).await
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.client.post(self.at(path)).json(&body)).await
    }

    /// With the token, and with no body if that is `null`.
    pub async fn as_owner(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self.client.request(method.parse().unwrap(), self.at(path));
        let request = request.bearer_auth(self.token.as_ref().unwrap());
        self.send(if body.is_null() {
            request
        } else {
            request.json(&body)
        })
        .await
    }

    /// What a GET route that needs the token answers.
    pub async fn listed(&self, path: &str) -> Value {
        self.as_owner("GET", path, Value::Null).await.1
    }

    /// A neuro's output or failure.
    pub async fn call(&self, name: &str, params: Value) -> Value {
        let (status, body) = self.post(&format!("/skills/{name}/run"), params).await;
        if status == 200 {
            body["out"].clone()
        } else {
            body
        }
    }

    /// Sends a message and waits for its turn to end.
    pub async fn chat(&self, cid: &str, text: &str) -> Value {
        let (status, body) = self
            .post("/chat", json!({ "cid": cid, "text": text, "wait": true }))
            .await;
        assert_eq!(status, 200, "{body}");
        body
    }

    /// Sends a message, and returns once it is stored.
    pub async fn begin(&self, cid: &str, text: &str) -> Value {
        let (status, body) = self
            .post("/chat", json!({ "cid": cid, "text": text }))
            .await;
        assert_eq!(status, 200, "{body}");
        body["turn"].clone()
    }

    /// Sends a message with the token, and answers its one question. Returns that, and the turn's end.
    pub async fn chat_and_answer(&self, cid: &str, text: &str, answer: Value) -> (Value, Value) {
        let as_owner = |path: &str, body: Value| {
            self.send(
                self.client
                    .post(self.at(path))
                    .bearer_auth(self.token.as_ref().unwrap())
                    .json(&body),
            )
        };
        let mut events = self.events(cid, "?after=999999").await;
        let answering = async {
            let question = events.until("approval.request").await.pop().unwrap()["data"].take();
            assert_eq!(
                as_owner(
                    &format!("/approvals/{}", question["id"].as_str().unwrap()),
                    answer
                )
                .await
                .0,
                200
            );
            question
        };
        let (question, (_, end)) = tokio::join!(
            answering,
            as_owner("/chat", json!({ "cid": cid, "text": text, "wait": true }))
        );
        (question, end)
    }

    /// Sends a message with the token, and gives each question the same answer. Returns the turn's events.
    pub async fn chat_answering_all(&self, cid: &str, text: &str, allow: bool) -> Vec<Value> {
        let as_owner = |path: &str, body: Value| {
            self.send(
                self.client
                    .post(self.at(path))
                    .bearer_auth(self.token.as_ref().unwrap())
                    .json(&body),
            )
        };
        let (mut events, mut seen) = (self.events(cid, "?after=999999").await, Vec::<Value>::new());
        assert_eq!(
            as_owner("/chat", json!({ "cid": cid, "text": text }))
                .await
                .0,
            200
        );
        while seen
            .last()
            .is_none_or(|event| event["topic"] != "task.done")
        {
            let event = patiently(events.0.next()).await.unwrap();
            if event["topic"] == "approval.request" {
                let path = format!("/approvals/{}", event["data"]["id"].as_str().unwrap());
                assert_eq!(as_owner(&path, json!({ "allow": allow })).await.0, 200);
            }
            seen.push(event);
        }
        seen
    }

    pub async fn texts(&self, cid: &str) -> Vec<String> {
        let messages = self.get(&format!("/conversations/{cid}/messages")).await.1;
        messages
            .as_array()
            .unwrap()
            .iter()
            .map(|message| message["text"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Server-sent events.
    pub async fn events(&self, cid: &str, query: &str) -> Events {
        Events::server_sent(
            self.client
                .get(self.at(&format!("/conversations/{cid}/events{query}"))),
        )
        .await
    }

    pub async fn websocket(&self, path: &str) -> Events {
        let (socket, _) = tokio_tungstenite::connect_async(self.at(path).replace("http", "ws"))
            .await
            .unwrap();
        let event = |frame| async move {
            let Ok(Message::Text(text)) = frame else {
                return None;
            };
            Some(serde_json::from_str(&text).unwrap())
        };
        Events(socket.filter_map(event).boxed())
    }

    /// Waits until stderr has this text, and forgets what came up to there.
    pub async fn wait_for_log(&self, text: &str) {
        patiently(self.log.subscribe().wait_for(|log| log.contains(text)))
            .await
            .unwrap();
        self.log
            .send_modify(|log| *log = log.split_once(text).unwrap().1.to_owned());
    }
}

pub struct Events(BoxStream<'static, Value>);

impl Events {
    pub async fn server_sent(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap().error_for_status().unwrap();
        let mut pending = Vec::new();
        let events = response.bytes_stream().flat_map(move |chunk| {
            pending.extend(chunk.unwrap_or_default());
            let whole = pending
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1);
            let lines = String::from_utf8(pending.drain(..whole).collect()).unwrap();
            let data = lines.lines().filter_map(|line| line.strip_prefix("data: "));
            stream::iter(
                data.map(|data| serde_json::from_str(data).unwrap())
                    .collect::<Vec<Value>>(),
            )
        });
        Self(events.boxed())
    }

    /// The events up to and including the next with this topic.
    pub async fn until(&mut self, topic: &str) -> Vec<Value> {
        let mut seen: Vec<Value> = Vec::new();
        while seen.last().is_none_or(|event| event["topic"] != topic) {
            let event = patiently(self.0.next()).await;
            let ended = event
                .as_ref()
                .is_some_and(|event| event["topic"] == "task.done");
            assert!(
                !ended || topic != "approval.request",
                "the turn ended with no question: {seen:#?}"
            );
            seen.push(
                event.unwrap_or_else(|| panic!("the events ended before {topic}: {seen:#?}")),
            );
        }
        seen
    }
}

/// The topics, with spaces between them.
pub fn topics(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| event["topic"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn status(events: &[Value]) -> &Value {
    &find(events, "task.done")[0]["status"]
}

/// The data of each event with this topic.
pub fn find<'a>(events: &'a [Value], topic: &str) -> Vec<&'a Value> {
    events
        .iter()
        .filter(|event| event["topic"] == topic)
        .map(|event| &event["data"])
        .collect()
}
