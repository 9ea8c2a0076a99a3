//! Puts each of a guest's requests to an environment, which may answer it or only listen.

use std::sync::Arc;

use async_trait::async_trait;
use neo_policy::recorder::Bytes;
use neo_policy::sandbox::{DraftFiles, InternalApi, ModelStream, Services};
use neo_policy::{Ask, HostAccess};
use neo_protocol::model::ModelRequest;
use neo_protocol::{Failure, Message, StoredFailure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::interface::{Environment, HostServices};

// How each kind of request starts. Recordings store these.
pub(crate) const MODEL: &str = "model ";
pub(crate) const STORE_GET: &str = "store.get ";
pub(crate) const STORE_SET: &str = "store.set ";
pub(crate) const HISTORY: &str = "history ";
pub(crate) const GOAL: &str = "goal";

/// Enough to tell whether it is the same.
fn digest(value: &impl Serialize) -> String {
    neo_outside::digest(&serde_json::to_vec(value).unwrap_or_default())[..16].to_owned()
}

pub(crate) fn model_question(request: &ModelRequest) -> String {
    let tools: Vec<_> = request
        .tools
        .iter()
        .map(|tool| (&tool.name, &tool.description, &tool.parameters))
        .collect();
    format!(
        "{MODEL}{}",
        digest(&(request.texts().collect::<Vec<_>>(), tools, &request.schema))
    )
}

pub(crate) struct Intercepted {
    environment: Arc<dyn Environment>,
    live: Arc<dyn HostServices>,
}

impl Intercepted {
    pub fn new(environment: Arc<dyn Environment>, live: Arc<dyn HostServices>) -> Self {
        Self { environment, live }
    }

    fn now<T: Serialize + DeserializeOwned + Default>(
        &self,
        request: &str,
        live: impl FnOnce() -> T,
    ) -> T {
        if let Some(answer) = self.environment.answer(request) {
            return answer.and_then(read).unwrap_or_default();
        }
        let answer = live();
        self.environment.observe(request.into(), &|| json!(answer));
        answer
    }

    async fn later<T: Serialize + DeserializeOwned>(
        &self,
        request: String,
        live: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        if let Some(answer) = self.environment.answer(&request) {
            return read::<Result<T, StoredFailure>>(answer?)?.map_err(Into::into);
        }
        let answer = live.await.map_err(StoredFailure::from);
        self.environment.observe(request, &|| json!(answer));
        answer.map_err(Into::into)
    }
}

fn read<T: DeserializeOwned>(answer: Value) -> Result<T, Failure> {
    serde_json::from_value(answer)
        .map_err(|error| Failure::failed(format!("its recording cannot be read: {error}")))
}

#[async_trait]
impl Services for Intercepted {
    fn own_name(&self) -> String {
        self.live.own_name()
    }

    fn internal_api(self: Arc<Self>) -> Option<Arc<dyn InternalApi>> {
        Some(self)
    }

    fn stream_log(&self, text: &str) {
        self.live.stream_log(text);
    }

    fn warn(&self, message: String) {
        self.live.warn(message);
    }

    /// Only the person's word on a host is recorded. A request that the grant allows shows in the recording by itself.
    async fn admit_request(
        &self,
        ask: Ask,
        access: HostAccess,
        read: Option<Vec<String>>,
    ) -> Result<(), Failure> {
        let HostAccess::NeedsAYes(mut refusal) = access.clone() else {
            return self.live.admit_request(ask, access, read).await;
        };
        let request = format!("host {}", json!(Ask::new(ask.action, &ask.target)));
        let live = async {
            let admitted = self.live.admit_request(ask, access, read).await;
            Ok(admitted.map_err(|own| refusal = own).is_ok())
        };
        match self.later(request, live).await {
            Ok(true) => Ok(()),
            _ => Err(refusal),
        }
    }

    fn files_to_watch(&self) -> Result<Vec<String>, Failure> {
        self.live.files_to_watch()
    }

    async fn admit_command(
        &self,
        line: String,
        opened: Vec<String>,
        has_changes: bool,
    ) -> Result<(), Failure> {
        self.live.admit_command(line, opened, has_changes).await
    }

    fn sleeps_for_it(&self, time: std::time::Duration) -> bool {
        self.live.sleeps_for_it(time)
    }

    fn ask_model(&self, request: ModelRequest) -> ModelStream {
        self.environment.ask_model(request, &*self.live)
    }

    async fn history(&self, limit: u32) -> Result<Vec<Message>, Failure> {
        match self.environment.history(limit) {
            Some(history) => Ok(history),
            None => {
                self.later(format!("{HISTORY}{limit}"), self.live.history(limit))
                    .await
            }
        }
    }

    async fn store_get(&self, key: String) -> Result<Option<Vec<u8>>, Failure> {
        let value = self.later(format!("{STORE_GET}{key}"), async {
            Ok(self.live.store_get(key).await?.map(Bytes))
        });
        Ok(value.await?.map(|Bytes(value)| value))
    }

    async fn store_set(&self, key: String, value: Option<Vec<u8>>) -> Result<(), Failure> {
        let asked = format!(
            "{STORE_SET}{key} {}",
            value
                .as_deref()
                .map(neo_outside::digest)
                .unwrap_or_default()
        );
        self.later(asked, self.live.store_set(key, value)).await
    }

    async fn store_keys(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.later(format!("store.keys {prefix}"), self.live.store_keys(prefix))
            .await
    }

    fn goal(&self) -> String {
        self.now(GOAL, || self.live.goal())
    }

    fn results(&self) -> Value {
        self.now("results", || self.live.results())
    }

    fn catalogue(&self) -> Value {
        self.now("catalogue", || self.live.catalogue())
    }

    async fn variable(&self, name: String) -> Result<Option<String>, Failure> {
        self.later(format!("variable {name}"), self.live.variable(name))
            .await
    }

    async fn set_variable(&self, name: String, json: Option<String>) -> Result<(), Failure> {
        self.later(
            format!("set-variable {name} {}", digest(&json)),
            self.live.set_variable(name, json),
        )
        .await
    }

    fn stream_reply(&self, text: &str) {
        self.live.stream_reply(text);
    }
}

#[async_trait]
impl InternalApi for Intercepted {
    async fn variable_names(&self, prefix: String) -> Result<Vec<String>, Failure> {
        self.later(
            format!("variable-names {prefix}"),
            self.live.variable_names(prefix),
        )
        .await
    }

    fn workspace(&self) -> String {
        self.now("workspace", || self.live.workspace())
    }

    fn project(&self) -> Option<String> {
        self.now("project", || self.live.project())
    }

    async fn choose_project(&self, folder: Option<String>) -> Result<(), Failure> {
        self.later(
            format!("choose-project {}", json!(folder)),
            self.live.choose_project(folder),
        )
        .await
    }

    fn search_neuros(&self, query: &str) -> Value {
        self.now(&format!("search-neuros {query}"), || {
            self.live.search_neuros(query)
        })
    }

    async fn todos(&self, replacement: Option<String>) -> Result<Value, Failure> {
        self.later(
            format!("todos {}", digest(&replacement)),
            self.live.todos(replacement),
        )
        .await
    }

    fn delegate(&self, tasks: Vec<String>, read_only: bool) -> Result<(), Failure> {
        // One that was not refused is not replayed.
        let refusal = self.now("delegate", || {
            self.live
                .delegate(tasks, read_only)
                .err()
                .map(StoredFailure::from)
        });
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    async fn remember(&self, text: String) -> Result<String, Failure> {
        let request = format!("remember {}", digest(&text));
        self.later(request, self.live.remember(text)).await
    }

    async fn forget(&self, name: String) -> Result<String, Failure> {
        let request = format!("forget {}", digest(&name));
        self.later(request, self.live.forget(name)).await
    }

    async fn recall(&self, query: String) -> Result<Value, Failure> {
        let request = format!("recall {}", digest(&query));
        self.later(request, self.live.recall(query)).await
    }

    async fn schedule(&self, wanted: String) -> Result<String, Failure> {
        let request = format!("schedule {}", digest(&wanted));
        self.later(request, self.live.schedule(wanted)).await
    }

    async fn try_draft(&self, files: DraftFiles) -> Result<Value, Failure> {
        self.later(
            format!("try-draft {}", digest(&files)),
            self.live.try_draft(files),
        )
        .await
    }

    async fn load_neuro(&self, name: String) -> Result<DraftFiles, Failure> {
        self.later(format!("load-neuro {name}"), self.live.load_neuro(name))
            .await
    }

    async fn save_neuro(&self, files: DraftFiles) -> Result<String, Failure> {
        self.later(
            format!("save-neuro {}", digest(&files)),
            self.live.save_neuro(files),
        )
        .await
    }
}
