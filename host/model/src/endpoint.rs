//! One model on one server, and what has been learnt of it so far.

use std::sync::Arc;
use std::time::{Duration, Instant};

use neo_protocol::model::{BYTES_PER_TOKEN, ModelRequest};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::api::Api;
use crate::probe::{self, Abilities};
use crate::provider::Provider;
use crate::published::Published;
use crate::quirks::Quirks;
use crate::settings::{ModelSettings, Price, SMALLEST_WINDOW};

/// A server may be fixed, or given another model under the same name.
const LEARNT_FOR: Duration = Duration::from_secs(30 * 60);
/// Long enough to compact a conversation and ask again.
const SUSPECTED_FOR: Duration = Duration::from_secs(5 * 60);
const SMALL_PARAMETERS: u64 = 2_500_000_000;

pub(crate) struct Endpoint {
    pub name: String,
    pub provider: Arc<Provider>,
    pub settings: ModelSettings,
    published: Published,
    quirks: Mutex<Option<Learnt<Quirks>>>,
    /// What an overflow has shown its context to be, at most.
    refused_at: Mutex<Option<Learnt<Overflow>>>,
    abilities: OnceCell<Abilities>,
}

#[derive(Clone, Copy)]
struct Learnt<T> {
    value: T,
    until: Instant,
}

#[derive(Clone, Copy)]
struct Overflow {
    window: u64,
    /// A prompt has fitted since.
    is_confirmed: bool,
}

impl<T: Copy> Learnt<T> {
    fn lasting(time: Duration, value: T) -> Option<Self> {
        let until = Instant::now() + time;
        Some(Self { value, until })
    }

    fn current(learnt: Option<Self>) -> Option<T> {
        learnt
            .filter(|learnt| Instant::now() < learnt.until)
            .map(|learnt| learnt.value)
    }
}

impl Endpoint {
    pub fn new(name: String, provider: Arc<Provider>, settings: ModelSettings) -> Self {
        let published = match (provider.api, name.split_once('/')) {
            (Api::Ollama, _) | (_, None) => Published::default(),
            (_, Some((_, own))) => Published::of(&provider.url, own),
        };
        Self {
            name,
            provider,
            settings,
            published,
            quirks: Mutex::default(),
            refused_at: Mutex::default(),
            abilities: OnceCell::new(),
        }
    }

    pub fn window(&self) -> u64 {
        let refused_at = Learnt::current(*self.refused_at.lock());
        self.given_context()
            .min(refused_at.map_or(u64::MAX, |overflow| overflow.window))
    }

    pub fn given_context(&self) -> u64 {
        let set = self.settings.context.or(self.provider.context);
        set.map(|set| set.0)
            .or(self
                .published
                .context
                .filter(|tokens| *tokens >= SMALLEST_WINDOW))
            .unwrap_or(self.provider.api.usual_context())
    }

    pub fn price(&self, input_tokens: u64) -> Option<Price> {
        let is_free = self.provider.api == Api::Ollama && !self.name.ends_with("cloud");
        self.settings
            .price
            .or(self.published.price(input_tokens))
            .or(is_free.then(|| Price::new(0.0, 0.0, None, None)))
    }

    pub fn own_name(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(_, own)| own)
    }

    pub async fn takes_tools(&self) -> bool {
        self.settings.tools == Some(true) || self.abilities().await.tools != Some(false)
    }

    pub async fn sees(&self) -> bool {
        self.settings.vision == Some(true) || self.abilities().await.vision != Some(false)
    }

    pub async fn is_small(&self) -> bool {
        match self.settings.small {
            Some(is_small) => is_small,
            None => self
                .abilities()
                .await
                .parameters
                .is_some_and(|count| count < SMALL_PARAMETERS),
        }
    }

    async fn abilities(&self) -> Abilities {
        let asking = || async {
            probe::abilities(&self.provider, self.own_name())
                .await
                .ok_or(())
        };
        self.abilities
            .get_or_try_init(asking)
            .await
            .copied()
            .unwrap_or_default()
    }

    pub fn quirks(&self) -> Quirks {
        Quirks::of(&self.settings).and(Learnt::current(*self.quirks.lock()).unwrap_or_default())
    }

    pub fn learn(&self, quirks: Quirks) {
        let mut learnt = self.quirks.lock();
        let known = Learnt::current(*learnt).unwrap_or_default();
        if known.and(quirks) != known {
            *learnt = Learnt::lasting(LEARNT_FOR, known.and(quirks));
        }
    }

    /// A prompt that was over the window anyway shows nothing about it.
    pub fn overflowed(&self, request: &ModelRequest, stated: Option<u64>) {
        let sent = (request.bytes() / BYTES_PER_TOKEN) as u64;
        let window = self.window();
        let shown = stated
            .filter(|stated| *stated < window)
            .or((sent <= window).then_some(sent * 3 / 4));
        if let Some(shown) = shown {
            let overflow = Overflow {
                window: shown.max(SMALLEST_WINDOW),
                is_confirmed: false,
            };
            *self.refused_at.lock() = Learnt::lasting(SUSPECTED_FOR, overflow);
        }
    }

    /// A shorter prompt that is taken confirms an overflow. One that is refused for another reason clears it.
    pub fn answered(&self, is_taken: bool) {
        let mut refused_at = self.refused_at.lock();
        if let Some(overflow) =
            Learnt::current(*refused_at).filter(|overflow| !overflow.is_confirmed)
        {
            let confirmed = Overflow {
                is_confirmed: true,
                ..overflow
            };
            *refused_at = Learnt::lasting(LEARNT_FOR, confirmed).filter(|_| is_taken);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_learnt_lapses() {
        assert_eq!(Learnt::current(Learnt::lasting(LEARNT_FOR, 1)), Some(1));
        assert_eq!(Learnt::current(Learnt::lasting(Duration::ZERO, 1)), None);
    }
}
