//! The real world, with all that one call gets from it recorded for a replay.

use std::sync::Arc;

use futures::StreamExt;
use neo_policy::recorder::IoRecorder;
use neo_policy::sandbox::{ModelStream, Services};
use neo_protocol::model::{ModelAnswer, ModelError, ModelRequest, Piece};
use neo_protocol::{Failure, json, random_hex};
use serde_json::{Value, json};

use super::intercepted::{Intercepted, model_question};
use super::interface::{Environment, HostServices};

#[derive(Clone)]
pub(crate) struct RecordingEnv(pub Arc<IoRecorder>);

impl RecordingEnv {
    pub fn new() -> Result<Self, Failure> {
        Ok(Self(Arc::new(IoRecorder::recording(random_hex::<32>()?))))
    }
}

impl Environment for RecordingEnv {
    fn services(self: Arc<Self>, live: Arc<dyn HostServices>) -> Arc<dyn Services> {
        Arc::new(Intercepted::new(self, live))
    }

    fn recorder(&self) -> Option<Arc<IoRecorder>> {
        Some(self.0.clone())
    }

    fn ask_model(&self, request: ModelRequest, live: &dyn Services) -> ModelStream {
        let recording = self.clone();
        let question = model_question(&request);
        let record = move |piece: &Result<Piece, ModelError>| {
            let answer = match piece {
                Ok(Piece::Done(answer)) => Ok(ModelAnswer {
                    payload: None,
                    ..answer.clone()
                }),
                Ok(_) => return,
                Err(error) => Err(error),
            };
            recording.observe(question.clone(), &|| json!(answer));
        };
        live.ask_model(request).inspect(record).boxed()
    }

    fn observe(&self, request: String, answer: &dyn Fn() -> Value) {
        if self.0.is_recording() {
            let answer = answer();
            self.0.record(request.len() + json::length(&answer), |io| {
                io.answers.push((request, answer))
            });
        }
    }
}
