//! Model providers. A [`Model`] streams an answer, whatever its server's format and habits.

mod assembly;
mod catalogue;
mod complaint;
mod decoder;
mod exchange;
mod habits;
mod probe;
mod schema;
mod settings;
mod think;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use catalogue::{Models, NO_MODEL};
pub use decoder::decode;
use futures::stream::BoxStream;
use neo_protocol::model::{BYTES_PER_TOKEN, ModelError, Piece, Request, Usage};
pub use settings::{ModelChoice, ModelSettings, ProviderSettings};

use crate::catalogue::Provider;
use crate::habits::{Habit, Habits};

/// Below this, no prompt of Neo's would fit.
const SMALLEST_WINDOW: u64 = 2_048;

pub struct Model {
    name: String,
    provider: Arc<Provider>,
    settings: ModelSettings,
    habits: Habits,
    /// What an overflow has shown its context to be, at most.
    refused_at: AtomicU64,
    template_takes_tools: tokio::sync::OnceCell<bool>,
}

impl Model {
    fn new(name: String, provider: Arc<Provider>, settings: ModelSettings) -> Self {
        let (habits, refused_at) = (Habits::of(&settings), u64::MAX.into());
        Self { name, provider, habits, settings, refused_at, template_takes_tools: Default::default() }
    }

    /// As `--model` takes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tokens that its context holds, as far as is known. A prompt that it refuses lowers this.
    pub fn window(&self) -> u64 {
        self.given_context().min(self.refused_at.load(Ordering::Relaxed))
    }

    /// `None` if it has no price.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.settings.price.map(|price| price.of(usage))
    }

    /// Ends with [`Piece::Done`] or an error. Dropping the stream hangs up.
    pub fn ask(self: &Arc<Self>, request: Request) -> BoxStream<'static, Result<Piece, ModelError>> {
        exchange::start(self.clone(), request)
    }

    async fn takes_tools(&self) -> bool {
        if self.habits.has(Habit::NoTools) {
            return false;
        }
        let probe = || async { probe::template_takes_tools(self).await.ok_or(()) };
        self.settings.tools == Some(true)
            || self.template_takes_tools.get_or_try_init(probe).await != Ok(&false)
    }

    fn given_context(&self) -> u64 {
        self.settings
            .context
            .or(self.provider.context)
            .map_or(self.provider.api.usual_context(), |given| given.0)
    }

    fn own_name(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(_, own)| own)
    }

    /// A prompt that was over the window anyway shows nothing about it.
    fn overflowed(&self, request: &Request, stated: Option<u64>) {
        let (sent, window) = ((request.bytes() / BYTES_PER_TOKEN) as u64, self.window());
        let shown = stated.filter(|stated| *stated < window).or((sent <= window).then_some(sent * 3 / 4));
        self.refused_at.fetch_min(shown.unwrap_or(window).max(SMALLEST_WINDOW), Ordering::Relaxed);
    }
}
