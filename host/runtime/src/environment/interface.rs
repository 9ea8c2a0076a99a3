//! The one interface that every call reaches the outside world through.

use std::sync::Arc;

use neo_policy::Grant;
use neo_policy::recorder::IoRecorder;
use neo_policy::sandbox::{InternalApi, MockIo, ModelStream, Services};
use neo_protocol::model::ModelRequest;
use neo_protocol::{Failure, Message};
use serde_json::Value;

/// All that stands behind a guest's imports, apart from files, HTTP and commands.
pub(crate) trait HostServices: Services + InternalApi {}

impl<T: Services + InternalApi> HostServices for T {}

/// By default, each method leaves the call to the real thing.
pub(crate) trait Environment: Send + Sync {
    /// What the guest gets in place of the `live` services.
    fn services(self: Arc<Self>, live: Arc<dyn HostServices>) -> Arc<dyn Services>;

    /// What answers its HTTP requests and its commands.
    fn mock_io(self: Arc<Self>) -> Option<Arc<dyn MockIo>> {
        None
    }

    /// What records its files, requests, clocks and random bytes, or plays them back.
    fn recorder(&self) -> Option<Arc<IoRecorder>> {
        None
    }

    fn restrict(&self, grant: Grant) -> Grant {
        grant
    }

    fn ask_model(&self, request: ModelRequest, live: &dyn Services) -> ModelStream {
        live.ask_model(request)
    }

    fn history(&self, _limit: u32) -> Option<Vec<Message>> {
        None
    }

    /// Its own answer to any other request of the guest's, which then does not reach the live services.
    fn answer(&self, _request: &str) -> Option<Result<Value, Failure>> {
        None
    }

    /// Hears what the live services answered.
    fn observe(&self, _request: String, _answer: &dyn Fn() -> Value) {}
}
