//! A model, as the rest of Neo uses it.

use std::sync::Arc;

use futures::stream::BoxStream;
use neo_protocol::model::{ModelError, ModelRequest, Piece, Usage};

use crate::endpoint::Endpoint;
use crate::exchange;
use crate::provider::Provider;
use crate::settings::ModelSettings;

pub struct Model {
    pub(crate) endpoint: Arc<Endpoint>,
}

impl Model {
    pub(crate) fn new(name: String, provider: Arc<Provider>, settings: ModelSettings) -> Self {
        Self {
            endpoint: Arc::new(Endpoint::new(name, provider, settings)),
        }
    }

    /// As `--model` takes it.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// The tokens that its context holds, as far as is known. A prompt that it refuses lowers this.
    pub fn window(&self) -> u64 {
        self.endpoint.window()
    }

    /// `None` if it has no price.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.endpoint
            .price(usage.input_tokens)
            .map(|price| price.of(usage))
    }

    /// Whether it is too small to write a plan. Its server is asked once.
    pub async fn is_small(&self) -> bool {
        self.endpoint.is_small().await
    }

    /// Ends with [`Piece::Done`] or an error. Dropping the stream hangs up.
    pub fn ask(
        self: &Arc<Self>,
        request: ModelRequest,
    ) -> BoxStream<'static, Result<Piece, ModelError>> {
        exchange::start(self.endpoint.clone(), request)
    }
}
