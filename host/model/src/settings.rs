//! What a person can say about providers and models.

use std::collections::BTreeMap;
use std::time::Duration;

use neo_protocol::model::Usage;
use serde::Deserialize;

use crate::api::Api;

/// Below this, no prompt of Neo's would fit.
pub(crate) const SMALLEST_WINDOW: u64 = 2_048;

#[derive(Clone, Default)]
pub struct ModelConfig {
    /// `PROVIDER/NAME`.
    pub model: Option<String>,
    /// The environment, for keys and addresses.
    pub variables: BTreeMap<String, String>,
    pub providers: BTreeMap<String, ProviderSettings>,
    /// By `PROVIDER/NAME`.
    pub models: BTreeMap<String, ModelSettings>,
    /// How long a server may stay silent.
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    /// It answers in place of every model, whichever is chosen. For a scenario's scripted one.
    pub scripted_url: Option<String>,
}

/// A table under `[providers]`.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub(crate) api: Option<Api>,
    pub url: Option<String>,
    pub(crate) key_variable: Option<String>,
    /// For `/provider`.
    pub(crate) model: Option<String>,
    pub(crate) context: Option<ContextSize>,
}

/// A table under `[models]`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub(crate) context: Option<ContextSize>,
    pub(crate) max_output: Option<std::num::NonZeroU32>,
    pub(crate) price: Option<Price>,
    pub(crate) stream: Option<bool>,
    pub(crate) tools: Option<bool>,
    pub(crate) vision: Option<bool>,
    pub(crate) small: Option<bool>,
    /// Its template writes the `<think>`, so only the `</think>` arrives.
    #[serde(default)]
    pub(crate) starts_thinking: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u32")]
pub(crate) struct ContextSize(pub u64);

impl TryFrom<u32> for ContextSize {
    type Error = String;

    fn try_from(tokens: u32) -> Result<Self, String> {
        let context = Some(Self(tokens.into())).filter(|context| context.0 >= SMALLEST_WINDOW);
        context.ok_or_else(|| {
            format!("`context` counts tokens, and must be at least {SMALLEST_WINDOW}")
        })
    }
}

/// For a million tokens each.
#[derive(Clone, Copy, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table like { input = 1.25, output = 10 }"
)]
pub(crate) struct Price {
    input: Amount,
    output: Amount,
    cached: Option<Amount>,
    cache_write: Option<Amount>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount.is_finite() && amount >= 0.0)
            .then_some(Self(amount))
            .ok_or("a price must be 0 or more")
    }
}

impl Price {
    pub fn new(input: f64, output: f64, cached: Option<f64>, cache_write: Option<f64>) -> Self {
        Self {
            input: Amount(input),
            output: Amount(output),
            cached: cached.map(Amount),
            cache_write: cache_write.map(Amount),
        }
    }

    pub fn of(&self, usage: &Usage) -> f64 {
        let fresh = usage
            .input_tokens
            .saturating_sub(usage.cached_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let parts = [
            (fresh, self.input),
            (usage.cached_tokens, self.cached.unwrap_or(self.input)),
            (
                usage.cache_write_tokens,
                self.cache_write.unwrap_or(self.input),
            ),
            (usage.output_tokens, self.output),
        ];
        parts
            .into_iter()
            .map(|(tokens, price)| tokens as f64 * price.0)
            .sum::<f64>()
            / 1e6
    }
}
