//! A model as one try at a request addresses it.

use neo_protocol::Sampling;
use neo_protocol::model::{Effort, ModelRequest};

use crate::api::Api;
use crate::endpoint::Endpoint;
use crate::quirks::{Quirk, Quirks};

pub(crate) struct Target<'a> {
    pub endpoint: &'a Endpoint,
    /// Those that are known, and those that this request is trying.
    pub quirks: Quirks,
}

impl Target<'_> {
    pub fn api(&self) -> Api {
        match self.endpoint.provider.api {
            Api::Openai if self.quirks.has(Quirk::ToolsOnlyInResponses) => Api::Responses,
            own => own,
        }
    }

    pub fn url(&self) -> url::Url {
        let url = &self.endpoint.provider.url;
        match self.api() == self.endpoint.provider.api {
            true => url.clone(),
            false => {
                let mut beside = url.join("../responses").unwrap_or_else(|_| url.clone());
                beside.set_query(url.query());
                beside
            }
        }
    }

    pub fn effort(&self, request: &ModelRequest) -> Option<Effort> {
        let is_refused =
            |effort: &Effort| *effort == Effort::Off && self.quirks.has(Quirk::NoWayToStopThinking);
        request.effort.filter(|effort| !is_refused(effort))
    }

    /// The request's, less what this model does not take.
    pub fn sampling(&self, request: &ModelRequest) -> Sampling {
        let mut sampling = request.sampling.clone();
        sampling.max_tokens = match (sampling.max_tokens, self.endpoint.settings.max_output) {
            (Some(asked), Some(most)) => Some(asked.min(most)),
            (asked, most) => asked.or(most),
        };
        if self.quirks.has(Quirk::NoSampling) {
            return Sampling {
                max_tokens: sampling.max_tokens,
                ..Sampling::default()
            };
        }
        if matches!(self.api(), Api::Anthropic | Api::Responses) {
            (
                sampling.seed,
                sampling.frequency_penalty,
                sampling.presence_penalty,
            ) = (None, None, None);
        }
        sampling.stop.take_if(|_| self.api() == Api::Responses);
        sampling
    }

    /// The names of the request's settings that are not sent.
    pub fn left_out(&self, request: &ModelRequest) -> Vec<String> {
        let sent = serde_json::json!(self.sampling(request));
        let asked = serde_json::json!(request.sampling);
        let names = asked
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name);
        names
            .filter(|name| sent[name].is_null())
            .map(|name| format!("`{name}`"))
            .collect()
    }
}
