//! What a model's server may not take, and the refusals that point to each.

use neo_protocol::model::{Effort, ModelRequest};

use crate::api::Api;
use crate::provider_error::ProviderError;
use crate::settings::ModelSettings;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Quirk {
    NoTools,
    NoStream,
    NoStreamOptions,
    NoSchema,
    /// It wants `max_completion_tokens`.
    NewerLimitName,
    /// It reasons unless told not to, and then refuses tools.
    NoReasoningWithTools,
    /// As OpenAI's newer models are.
    ToolsOnlyInResponses,
    NoWayToStopThinking,
    NoSampling,
    NoPhase,
    NoEncryptedReasoning,
    /// It can think, but knows no levels of effort.
    OlderThinking,
    ShortAnswers,
    NoReasoningSummary,
    /// It refuses a tool with no `properties`, and others refuse an empty one.
    WantsProperties,
    /// A user's message may not follow a tool's result.
    StrictOrder,
    NoPictures,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Quirks(u32);

impl From<Quirk> for Quirks {
    fn from(quirk: Quirk) -> Self {
        Self(1 << quirk as u32)
    }
}

impl Quirks {
    pub fn of(settings: &ModelSettings) -> Self {
        let given = [
            (settings.tools, Quirk::NoTools),
            (settings.stream, Quirk::NoStream),
            (settings.vision, Quirk::NoPictures),
        ];
        given
            .into_iter()
            .filter(|(has, _)| *has == Some(false))
            .fold(Self::default(), |all, (_, quirk)| all.and(quirk))
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.and(quirk) == self
    }

    /// A refused sampling setting may be one caller's bad value, so the next is tried anew.
    pub fn lasting(self) -> Self {
        Self(self.0 & !Self::from(Quirk::NoSampling).0)
    }

    pub fn and(self, more: impl Into<Self>) -> Self {
        Self(self.0 | more.into().0)
    }

    /// The quirks that a refusal may point to, the likeliest first.
    pub fn suggested_by(
        provider_error: &ProviderError,
        api: Api,
        request: &ModelRequest,
    ) -> impl Iterator<Item = Quirk> + use<> {
        let has_tools = !request.tools.is_empty();
        let has_effort = request.effort.is_some();
        let says = |words: &[&str]| provider_error.mentions(words);
        let is_unsupported = says(&[
            "not support",
            "unsupported",
            "no endpoints found that support",
            "cannot use",
            "must be verified",
        ]);
        let is_about_effort = says(&["think", "effort", "reasoning"]);
        let is_told_not_to_think = request.effort == Some(Effort::Off);
        let has_effort = has_effort && !is_told_not_to_think;
        let signs = [
            (
                Quirk::ToolsOnlyInResponses,
                api == Api::Openai && says(&["v1/responses", "responses api"]),
            ),
            (Quirk::NoPhase, api == Api::Responses && says(&["phase"])),
            (
                Quirk::NoWayToStopThinking,
                is_told_not_to_think && is_about_effort,
            ),
            (
                Quirk::NoSampling,
                !request.sampling.is_empty()
                    && says(&["temperature", "top_p", "_penalty", "seed", "'stop'"]),
            ),
            (
                Quirk::NoPictures,
                request.has_pictures()
                    && says(&["image", "vision", "multimodal", "multi-modal"])
                    && (is_unsupported
                        || says(&["only supported", "not a multi", "unknown variant"]))
                    && !says(&["unsupported image", "image format"]),
            ),
            (
                Quirk::NoReasoningSummary,
                api == Api::Responses
                    && has_effort
                    && says(&["reasoning summar", "reasoning.summary"]),
            ),
            (
                Quirk::WantsProperties,
                has_tools && says(&["missing properties"]),
            ),
            (
                Quirk::StrictOrder,
                api == Api::Openai && says(&["must alternate", "after role"]),
            ),
            (
                Quirk::NoReasoningWithTools,
                api == Api::Openai && has_tools && !has_effort && says(&["reasoning_effort"]),
            ),
            (
                Quirk::NewerLimitName,
                api == Api::Openai && says(&["max_completion_tokens"]),
            ),
            (
                Quirk::NoStreamOptions,
                says(&["stream_options", "include_usage"]),
            ),
            (
                Quirk::NoStream,
                says(&["stream"]) && !says(&["upstream"]) && is_unsupported,
            ),
            (
                Quirk::NoEncryptedReasoning,
                api == Api::Responses && says(&["encrypted"]) && is_unsupported,
            ),
            (
                Quirk::OlderThinking,
                matches!(api, Api::Anthropic | Api::Ollama) && has_effort && is_about_effort,
            ),
            (
                Quirk::NoTools,
                has_tools
                    && says(&["tool"])
                    && !says(&["effort"])
                    && (is_unsupported || says(&["--enable-auto-tool-choice", "--jinja"])),
            ),
            (
                Quirk::NoSchema,
                request.schema.is_some() && says(&["format", "json_schema", "output_config"]),
            ),
            (
                Quirk::ShortAnswers,
                api == Api::Anthropic && says(&["max_tokens"]),
            ),
        ];
        signs
            .into_iter()
            .filter_map(|(quirk, fits)| fits.then_some(quirk))
    }
}
