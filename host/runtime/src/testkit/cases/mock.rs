//! A case's replies, in place of the model, the network and host programs. Each is given once.

use std::sync::Arc;

use futures::{StreamExt, stream};
use neo_policy::recorder::{IoRecorder, RecordedIo};
use neo_policy::sandbox::{CommandOutput, HttpReply, MockIo, ModelStream, Services};
use neo_policy::{Grant, command_line};
use neo_protocol::model::{ModelError, ModelRequest};
use neo_protocol::{Failure, Message, text};
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use super::format::{Case, MockHttp};
use crate::environment::{Environment, HostServices, Intercepted};
use crate::testkit::test_runtime::completion_of;

pub(super) struct MockEnv {
    is_for_a_draft: bool,
    /// What has been given is taken out.
    left: Mutex<Case>,
    unanswered: Mutex<Vec<String>>,
}

impl MockEnv {
    pub(super) fn new(case: &Case, is_for_a_draft: bool) -> Self {
        Self {
            is_for_a_draft,
            left: Mutex::new(case.clone()),
            unanswered: Mutex::default(),
        }
    }

    /// What was asked for in vain, and what never was.
    pub(super) fn faults(&self) -> Vec<String> {
        let left = self.left.lock();
        let model = left
            .model
            .iter()
            .map(|reply| format!("the model's reply {:?}", text::shorten(&as_text(reply), 40)));
        let http = left
            .http
            .iter()
            .map(|http| format!("{} {}", http.method(), http.url));
        let commands = left
            .commands
            .iter()
            .map(|command| format!("`{}`", command_line(&command.argv)));
        let unused = model
            .chain(http)
            .chain(commands)
            .map(|what| format!("it never asked for {what}"));
        self.unanswered
            .lock()
            .iter()
            .cloned()
            .chain(unused)
            .collect()
    }

    fn no_reply(&self, what: &str, key: &str) -> Failure {
        let fault = format!("{what}, and the case has no reply left for that under `{key}`");
        self.unanswered.lock().push(fault.clone());
        Failure::failed(fault)
    }
}

impl Environment for MockEnv {
    fn services(self: Arc<Self>, live: Arc<dyn HostServices>) -> Arc<dyn Services> {
        Arc::new(Intercepted::new(self, live))
    }

    fn mock_io(self: Arc<Self>) -> Option<Arc<dyn MockIo>> {
        Some(self)
    }

    fn ask_model(&self, _: ModelRequest, _: &dyn Services) -> ModelStream {
        let reply = take(&mut self.left.lock().model, |_| true);
        reply
            .as_ref()
            .map(as_text)
            .map(completion_of)
            .unwrap_or_else(|| {
                stream::iter([Err(ModelError::Failed(
                    self.no_reply("it asked the model", "model").message,
                ))])
                .boxed()
            })
    }

    fn history(&self, limit: u32) -> Option<Vec<Message>> {
        let history = &self.left.lock().history;
        let last = &history[history.len().saturating_sub(limit as usize)..];
        Some(
            last.iter()
                .map(|said| Message {
                    sender: said.sender,
                    text: said.text.clone(),
                    ts: String::new(),
                })
                .collect(),
        )
    }

    fn recorder(&self) -> Option<Arc<IoRecorder>> {
        let Case {
            seed,
            wall_clock,
            monotonic_clock,
            ..
        } = self.left.lock().clone();
        let is_set = seed.is_some() || !wall_clock.is_empty() || !monotonic_clock.is_empty();
        let seed = is_set.then(|| seed.unwrap_or_else(|| "0".repeat(64)))?;
        Some(Arc::new(IoRecorder::playing(RecordedIo {
            seed,
            wall_clock,
            monotonic_clock,
            ..RecordedIo::default()
        })))
    }

    /// Nobody has agreed to a draft, so its manifest cannot raise its limits.
    fn restrict(&self, grant: Grant) -> Grant {
        if self.is_for_a_draft {
            grant.without_raised_limits()
        } else {
            grant
        }
    }
}

impl MockIo for MockEnv {
    fn http(&self, method: &str, url: &str, _: &[&[u8]]) -> Result<HttpReply, Failure> {
        let matches = |http: &MockHttp| {
            http.method() == method && Url::parse(&http.url).is_ok_and(|own| own.as_str() == url)
        };
        let http = take(&mut self.left.lock().http, matches);
        let MockHttp {
            status,
            mut headers,
            body,
            ..
        } = http.ok_or_else(|| self.no_reply(&format!("it sent {method} {url}"), "http"))?;
        let is_typed = headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("content-type"));
        if !is_typed && body.as_ref().is_some_and(|body| !body.is_string()) {
            headers.insert("content-type".into(), "application/json".into());
        }
        let body = body.as_ref().map(as_text).unwrap_or_default();
        Ok(HttpReply {
            status: status.unwrap_or(200),
            headers: headers.into_iter().collect(),
            body: body.into(),
        })
    }

    fn command(&self, argv: &[String], _: &[u8]) -> Result<CommandOutput, Failure> {
        let command = take(&mut self.left.lock().commands, |command| {
            command.argv == argv
        });
        let command = command.ok_or_else(|| {
            self.no_reply(&format!("it ran `{}`", command_line(argv)), "commands")
        })?;
        Ok(CommandOutput {
            exit_code: Some(command.exit_code),
            stdout: command.stdout.into(),
            stderr: command.stderr.into(),
            truncated: false,
        })
    }
}

impl MockHttp {
    fn method(&self) -> String {
        self.method.as_deref().unwrap_or("GET").to_uppercase()
    }
}

fn as_text(reply: &Value) -> String {
    reply
        .as_str()
        .map_or_else(|| reply.to_string(), str::to_owned)
}

fn take<T>(replies: &mut Vec<T>, matches: impl Fn(&T) -> bool) -> Option<T> {
    replies
        .iter()
        .position(matches)
        .map(|position| replies.remove(position))
}
