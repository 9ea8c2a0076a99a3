//! What a model's server has turned out not to take, so that it is refused only once.

use std::sync::atomic::{AtomicU16, Ordering};

use neo_protocol::model::Request;

use crate::api::Api;
use crate::api_error::ApiError;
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

pub(crate) struct Quirks(AtomicU16);

impl Quirks {
    pub fn of(settings: &ModelSettings) -> Self {
        let given = [
            (settings.tools, Quirk::NoTools),
            (settings.stream, Quirk::NoStream),
            (settings.vision, Quirk::NoPictures),
        ];
        Self(
            given
                .into_iter()
                .filter(|(has, _)| *has == Some(false))
                .map(|(_, quirk)| 1 << quirk as u16)
                .sum::<u16>()
                .into(),
        )
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.0.load(Ordering::Relaxed) & 1 << quirk as u16 != 0
    }

    /// The quirks that a refusal may point to, the likeliest first.
    pub fn suggested_by(
        api_error: &ApiError,
        api: Api,
        request: &Request,
    ) -> impl Iterator<Item = Quirk> + use<> {
        let (has_tools, has_effort) = (!request.tools.is_empty(), request.effort.is_some());
        let says = |words: &[&str]| api_error.mentions(words);
        let is_unsupported = says(&[
            "not support",
            "unsupported",
            "no endpoints found that support",
            "cannot use",
            "must be verified",
        ]);
        let is_about_effort = says(&["think", "effort", "reasoning"]);
        let signs = [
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

    pub fn learn(&self, quirk: Quirk) {
        self.0.fetch_or(1 << quirk as u16, Ordering::Relaxed);
    }
}
