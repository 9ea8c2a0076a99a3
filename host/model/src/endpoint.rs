//! One model on one server, and what has been learnt of it so far.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use neo_protocol::model::{BYTES_PER_TOKEN, Request};

use crate::probe;
use crate::provider::Provider;
use crate::quirks::{Quirk, Quirks};
use crate::settings::{ModelSettings, SMALLEST_WINDOW};

pub(crate) struct Endpoint {
    pub name: String,
    pub provider: Arc<Provider>,
    pub settings: ModelSettings,
    pub quirks: Quirks,
    /// What an overflow has shown its context to be, at most.
    refused_at: AtomicU64,
    template_takes_tools: tokio::sync::OnceCell<bool>,
}

impl Endpoint {
    pub fn new(name: String, provider: Arc<Provider>, settings: ModelSettings) -> Self {
        let quirks = Quirks::of(&settings);
        let refused_at = u64::MAX.into();
        Self {
            name,
            provider,
            quirks,
            settings,
            refused_at,
            template_takes_tools: Default::default(),
        }
    }

    pub fn window(&self) -> u64 {
        self.given_context()
            .min(self.refused_at.load(Ordering::Relaxed))
    }

    pub async fn takes_tools(&self) -> bool {
        if self.quirks.has(Quirk::NoTools) {
            return false;
        }
        let probe = || async {
            probe::template_takes_tools(&self.provider, self.own_name())
                .await
                .ok_or(())
        };
        self.settings.tools == Some(true)
            || self.template_takes_tools.get_or_try_init(probe).await != Ok(&false)
    }

    pub async fn sees(&self) -> bool {
        !self.quirks.has(Quirk::NoPictures)
            && (self.settings.vision == Some(true)
                || probe::sees(&self.provider, self.own_name()).await != Some(false))
    }

    pub fn given_context(&self) -> u64 {
        self.settings
            .context
            .or(self.provider.context)
            .map_or(self.provider.api.usual_context(), |given| given.0)
    }

    pub fn own_name(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(_, own)| own)
    }

    /// A prompt that was over the window anyway shows nothing about it.
    pub fn overflowed(&self, request: &Request, stated: Option<u64>) {
        let (sent, window) = ((request.bytes() / BYTES_PER_TOKEN) as u64, self.window());
        let shown = stated
            .filter(|stated| *stated < window)
            .or((sent <= window).then_some(sent * 3 / 4));
        self.refused_at.fetch_min(
            shown.unwrap_or(window).max(SMALLEST_WINDOW),
            Ordering::Relaxed,
        );
    }
}
