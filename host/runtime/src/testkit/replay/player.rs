//! The outside world as one call found it, and a note of where a second call asks for anything else.

use std::sync::Arc;

use futures::{StreamExt, stream};
use neo_policy::command_line;
use neo_policy::recorder::{IoRecorder, RecordedHttp, RecordedIo};
use neo_policy::sandbox::{CommandOutput, HttpReply, MockIo, ModelStream, Services};
use neo_protocol::model::{ModelAnswer, ModelError, ModelRequest, Piece};
use neo_protocol::{Failure, text};
use parking_lot::Mutex;
use serde_json::Value;

use crate::environment::{Environment, HostServices, Intercepted, MODEL, model_question};

pub(super) struct Player {
    /// What has been given is taken out.
    recorder: Arc<IoRecorder>,
    differences: Mutex<Vec<String>>,
}

/// The first that is exactly it, or else the first of its kind. Also says which.
fn take<T>(
    all: &mut Vec<T>,
    is_akin: impl Fn(&T) -> bool,
    is_exact: impl Fn(&T) -> bool,
) -> Option<(T, bool)> {
    let exact = all.iter().position(|item| is_akin(item) && is_exact(item));
    Some((
        all.remove(exact.or_else(|| all.iter().position(is_akin))?),
        exact.is_some(),
    ))
}

fn shown(asked: &str) -> String {
    if asked.starts_with(MODEL) {
        "an answer from the model".into()
    } else {
        format!("`{}`", text::shorten(asked, 80))
    }
}

impl Player {
    pub fn new(io: RecordedIo) -> Self {
        Self {
            recorder: Arc::new(IoRecorder::playing(io)),
            differences: Mutex::default(),
        }
    }

    pub fn differences(&self) -> Vec<String> {
        let unused: Vec<String> = self.recorder.with(|io| {
            let http = io
                .http
                .iter()
                .map(|http| format!("{} {}", http.method, http.url));
            let commands = io
                .commands
                .iter()
                .map(|command| format!("`{}`", command_line(&command.argv)));
            http.chain(commands)
                .chain(io.answers.iter().map(|(asked, _)| shown(asked)))
                .collect()
        });
        let unused = (!unused.is_empty())
            .then(|| format!("it no longer asks for {}", text::some_of(&unused)));
        self.differences
            .lock()
            .iter()
            .cloned()
            .chain(unused)
            .collect()
    }

    fn differs(&self, how: String) -> Failure {
        let mut differences = self.differences.lock();
        if differences.len() < 20 {
            differences.push(how.clone());
        }
        Failure::failed(how)
    }

    fn lacks(&self, what: &str) -> Failure {
        self.differs(format!("it asks for {what}, which the recording lacks"))
    }

    fn recorded_answer(&self, asked: &str) -> Result<Value, Failure> {
        let is_akin = |(known, _): &(String, _)| {
            known == asked || known.starts_with(MODEL) && asked.starts_with(MODEL)
        };
        let found = self
            .recorder
            .with(|io| take(&mut io.answers, is_akin, |(known, _)| known == asked));
        let ((_, answer), is_exact) = found.ok_or_else(|| self.lacks(&shown(asked)))?;
        if !is_exact {
            self.differs(
                "it asks the model something else, and was given the recorded answer".into(),
            );
        }
        Ok(answer)
    }
}

impl MockIo for Player {
    fn http(&self, method: &str, url: &str, sent: &[&[u8]]) -> Result<HttpReply, Failure> {
        let body = neo_outside::digest(sent.last().copied().unwrap_or_default());
        let found = self.recorder.with(|io| {
            take(
                &mut io.http,
                |http| http.method == method && http.url == url,
                |http| http.sent == body,
            )
        });
        let (
            RecordedHttp {
                status,
                headers,
                body,
                failure,
                ..
            },
            is_exact,
        ) = found.ok_or_else(|| self.lacks(&format!("{method} {url}")))?;
        if !is_exact {
            self.differs(format!("it sends another body with {method} {url}"));
        }
        failure.map_or(
            Ok(HttpReply {
                status,
                headers,
                body: body.0,
            }),
            |failure| Err(failure.into()),
        )
    }

    fn command(&self, argv: &[String], _: &[u8]) -> Result<CommandOutput, Failure> {
        let found = self
            .recorder
            .with(|io| take(&mut io.commands, |command| command.argv == argv, |_| true));
        let (command, _) = found.ok_or_else(|| self.lacks(&format!("`{}`", command_line(argv))))?;
        let (exit_code, stdout, stderr, truncated) = command.result?;
        Ok(CommandOutput {
            exit_code,
            stdout: stdout.0,
            stderr: stderr.0,
            truncated,
        })
    }
}

impl Environment for Player {
    fn services(self: Arc<Self>, live: Arc<dyn HostServices>) -> Arc<dyn Services> {
        Arc::new(Intercepted::new(self, live))
    }

    fn mock_io(self: Arc<Self>) -> Option<Arc<dyn MockIo>> {
        Some(self)
    }

    fn ask_model(&self, request: ModelRequest, _: &dyn Services) -> ModelStream {
        let answer: Result<ModelAnswer, ModelError> = self
            .recorded_answer(&model_question(&request))
            .and_then(|answer| {
                serde_json::from_value(answer).map_err(|_| self.lacks(&shown(MODEL)))
            })
            .unwrap_or_else(|failure| Err(ModelError::Failed(failure.message)));
        let pieces = match answer {
            Ok(answer) if answer.text.is_empty() => vec![Ok(Piece::Done(answer))],
            Ok(answer) => vec![
                Ok(Piece::Text(answer.text.clone())),
                Ok(Piece::Done(answer)),
            ],
            Err(error) => vec![Err(error)],
        };
        stream::iter(pieces).boxed()
    }

    fn answer(&self, request: &str) -> Option<Result<Value, Failure>> {
        Some(self.recorded_answer(request))
    }

    fn recorder(&self) -> Option<Arc<IoRecorder>> {
        Some(self.recorder.clone())
    }
}
