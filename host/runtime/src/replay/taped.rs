//! Stands between a call and Neo's services, to take down their answers or to give them again.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use neo_policy::sandbox::{Completion, DraftFiles, InternalApi, Services};
use neo_policy::tape::{Bytes, IoRecorder};
use neo_protocol::model::{Answer, ModelError, Piece, Request};
use neo_protocol::{Failure, Message, StoredFailure, json};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::player::Player;
use crate::services::CallServices;

pub(super) const MODEL: &str = "model ";
pub(super) const STORE_GET: &str = "store.get ";
pub(super) const STORE_SET: &str = "store.set ";
pub(super) const HISTORY: &str = "history ";
pub(super) const GOAL: &str = "goal";

pub(crate) struct Taped {
    real: Arc<CallServices>,
    deck: Deck,
}

enum Deck {
    Recording(Arc<IoRecorder>),
    Playing(Arc<Player>),
}

/// Enough to tell whether it is the same.
fn digest(value: &impl Serialize) -> String {
    neo_outside::digest(&serde_json::to_vec(value).unwrap_or_default())[..16].to_owned()
}

pub(super) fn question(request: &Request) -> String {
    let tools: Vec<_> =
        request.tools.iter().map(|tool| (&tool.name, &tool.description, &tool.parameters)).collect();
    format!("{MODEL}{}", digest(&(request.texts().collect::<Vec<_>>(), tools, &request.schema)))
}

fn note(tape: &IoRecorder, asked: String, answer: &impl Serialize) {
    if tape.is_recording() {
        let answer = json!(answer);
        tape.record(asked.len() + json::length(&answer), |reel| reel.answers.push((asked, answer)));
    }
}

impl Taped {
    pub fn recording(real: Arc<CallServices>, tape: Arc<IoRecorder>) -> Self {
        Self { real, deck: Deck::Recording(tape) }
    }

    pub(super) fn playing(real: Arc<CallServices>, player: Arc<Player>) -> Self {
        Self { real, deck: Deck::Playing(player) }
    }

    fn now<T: Serialize + DeserializeOwned + Default>(&self, asked: &str, real: impl FnOnce() -> T) -> T {
        match &self.deck {
            Deck::Playing(player) => player.answer(asked).unwrap_or_default(),
            Deck::Recording(tape) => {
                let answer = real();
                note(tape, asked.into(), &answer);
                answer
            }
        }
    }

    async fn later<T: Serialize + DeserializeOwned>(
        &self,
        asked: String,
        real: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let answer: Result<T, StoredFailure> = match &self.deck {
            Deck::Playing(player) => player.answer(&asked)?,
            Deck::Recording(tape) => {
                let answer = real.await.map_err(Into::into);
                note(tape, asked, &answer);
                answer
            }
        };
        answer.map_err(Into::into)
    }
}

#[async_trait]
impl Services for Taped {
    fn own_name(&self) -> String {
        self.real.own_name()
    }

    fn backstage(self: Arc<Self>) -> Option<Arc<dyn InternalApi>> {
        Some(self)
    }

    fn stream_log(&self, text: &str) {
        self.real.stream_log(text);
    }

    fn ask_model(&self, request: Request) -> Completion {
        let Deck::Recording(tape) = &self.deck else { return self.real.ask_model(request) };
        let (tape, asked) = (tape.clone(), question(&request));
        let take_down = move |piece: &Result<Piece, ModelError>| match piece {
            Ok(Piece::Done(answer)) => {
                note(&tape, asked.clone(), &Ok::<_, ()>(Answer { payload: None, ..answer.clone() }))
            }
            Err(error) => note(&tape, asked.clone(), &Err::<(), _>(error)),
            Ok(_) => {}
        };
        self.real.ask_model(request).inspect(take_down).boxed()
    }

    async fn store_get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        let value =
            self.later(format!("{STORE_GET}{key}"), async { Ok(self.real.store_get(key).await?.map(Bytes)) });
        Ok(value.await?.map(|Bytes(value)| value))
    }

    async fn store_set(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        let asked =
            format!("{STORE_SET}{key} {}", value.as_deref().map(neo_outside::digest).unwrap_or_default());
        self.later(asked, self.real.store_set(key, value)).await
    }

    async fn store_keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.later(format!("store.keys {prefix}"), self.real.store_keys(prefix)).await
    }

    async fn history(&self, limit: u32) -> Result<Vec<Message>, Failure> {
        self.later(format!("{HISTORY}{limit}"), self.real.history(limit)).await
    }

    fn goal(&self) -> String {
        self.now(GOAL, || self.real.goal())
    }

    fn results(&self) -> Value {
        self.now("results", || self.real.results())
    }

    fn catalogue(&self) -> Value {
        self.now("catalogue", || self.real.catalogue())
    }

    async fn variable(&self, name: String) -> Result<Option<String>, Failure> {
        self.later(format!("variable {name}"), self.real.variable(name)).await
    }

    async fn set_variable(&self, name: String, json: Option<String>) -> Result<(), Failure> {
        self.later(format!("set-variable {name} {}", digest(&json)), self.real.set_variable(name, json)).await
    }

    fn stream_reply(&self, text: &str) {
        self.real.stream_reply(text);
    }
}

#[async_trait]
impl InternalApi for Taped {
    async fn variable_names(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.later(format!("variable-names {prefix}"), self.real.variable_names(prefix)).await
    }

    fn workspace(&self) -> String {
        self.now("workspace", || self.real.workspace())
    }

    fn project(&self) -> Option<String> {
        self.now("project", || self.real.project())
    }

    async fn choose_project(&self, folder: Option<String>) -> Result<(), Failure> {
        self.later(format!("choose-project {}", json!(folder)), self.real.choose_project(folder)).await
    }

    fn search_neuros(&self, query: &str) -> Value {
        self.now(&format!("search-neuros {query}"), || self.real.search_neuros(query))
    }

    async fn todos(&self, replacement: Option<String>) -> Result<Value, Failure> {
        self.later(format!("todos {}", digest(&replacement)), self.real.todos(replacement)).await
    }

    fn delegate(&self, tasks: Vec<String>, read_only: bool) -> Result<(), Failure> {
        // One that was not refused is not replayed.
        let refusal =
            self.now("delegate", || self.real.delegate(tasks, read_only).err().map(StoredFailure::from));
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    async fn try_draft(&self, files: DraftFiles) -> Result<Value, Failure> {
        self.later(format!("try-draft {}", digest(&files)), self.real.try_draft(files)).await
    }

    async fn load_neuro(&self, name: String) -> Result<DraftFiles, Failure> {
        self.later(format!("load-neuro {name}"), self.real.load_neuro(name)).await
    }

    async fn save_neuro(&self, files: DraftFiles) -> Result<String, Failure> {
        self.later(format!("save-neuro {}", digest(&files)), self.real.save_neuro(files)).await
    }
}
