//! Makes sense of a server's error, which may be an object, a list of them, a string or not JSON at all.

use std::time::{Duration, SystemTime};

use neo_protocol::text;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const OVERFLOW: [&str; 18] = [
    "maximum prompt length",
    "prompt exceeds max",
    "input is too long",
    "range of input length",
    "model's context length",
    "context window",
    "reduce the length of the",
    "model token limit",
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context",
    "prompt is too long",
    "input token count",
    "exceed_context_size",
    "context size",
    "context_window_exceeded",
    "exceed context limit",
    "request_too_large",
];

pub(crate) struct ProviderError {
    /// `None` if it came inside a 200.
    pub status: Option<StatusCode>,
    pub headers: HeaderMap,
    body: Value,
    lowered: String,
    pub message: String,
}

impl ProviderError {
    pub fn new(status: Option<StatusCode>, headers: HeaderMap, body: &str) -> Self {
        fn message(value: &Value) -> Option<&str> {
            match value {
                Value::String(message) => Some(message),
                Value::Array(items) => message(items.first()?),
                _ => ["error", "message", "detail"]
                    .iter()
                    .find_map(|key| message(value.get(key)?)),
            }
        }
        let parsed = serde_json::from_str(body).unwrap_or_default();
        let words = text::one_line(message(&parsed).unwrap_or(body));
        let message = if words.is_empty() {
            "no reason given".into()
        } else {
            text::shorten(words.trim_end_matches('.'), 500).into()
        };
        Self {
            status,
            headers,
            body: parsed,
            lowered: body.to_lowercase(),
            message,
        }
    }

    pub fn inside_an_answer(body: &str) -> Self {
        Self::new(None, HeaderMap::new(), body)
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.lowered.contains(word))
    }

    /// If not, the request itself is not at fault.
    pub fn is_about_the_request(&self) -> bool {
        self.status
            .is_none_or(|status| matches!(status.as_u16(), 400 | 404 | 413 | 422 | 500 | 501))
    }

    pub fn is_an_overflow(&self) -> bool {
        self.is_about_the_request() && self.mentions(&OVERFLOW)
    }

    /// The size of the context, where an overflow states it.
    pub fn stated_context(&self) -> Option<u64> {
        let number_after = |words: &str| {
            let rest = self.lowered.split_once(words)?.1.trim_start();
            rest.split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        let before_the_size = [
            "\"n_ctx\":",
            "maximum context length is",
            "maximum prompt length is",
            "tokens >",
            "context length (",
            "context size (",
            "should be [1,",
        ];
        before_the_size.into_iter().find_map(number_after)
    }

    /// The server has no such model, or none for this key.
    pub fn is_about_the_model(&self) -> bool {
        self.mentions(&["model"])
            && self.mentions(&[
                "not_found",
                "not found",
                "does not exist",
                "have access",
                "retired",
                "deprecated",
            ])
    }

    pub fn is_out_of_credit(&self) -> bool {
        self.mentions(&[
            "insufficient_quota",
            "credit balance",
            "spend limit",
            "spend_limit",
            "api usage limits",
        ])
    }

    /// It says that the model has no tools at all, and not that something is wrong with these.
    pub fn rules_out_tools(&self) -> bool {
        self.mentions(&[
            "not support tool",
            "that support tool",
            "--enable-auto-tool-choice",
            "--jinja",
        ])
    }

    pub fn is_retryable(&self) -> bool {
        match (self.header("x-should-retry"), self.status) {
            _ if self.is_out_of_credit() => false,
            (Some(said @ ("true" | "false")), _) => said == "true",
            (_, Some(status)) => matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..),
            (_, None) => !self.mentions(&["invalid_request", "authentication", "permission"]),
        }
    }

    /// How long the server asks to be left alone.
    pub fn wait(&self) -> Option<Duration> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
        let until = |date| {
            Some(
                httpdate::parse_http_date(date)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        let in_the_body = || {
            let error = &self.body.get(0).unwrap_or(&self.body)["error"];
            let delay = error["details"]
                .as_array()?
                .iter()
                .find_map(|detail| detail["retryDelay"].as_str())?;
            seconds(delay.strip_suffix('s')?)
        };
        let milliseconds = self
            .header("retry-after-ms")
            .and_then(seconds)
            .map(|wait| wait / 1000);
        milliseconds
            .or_else(|| {
                self.header("retry-after")
                    .and_then(|wait| seconds(wait).or_else(|| until(wait)))
            })
            .or_else(in_the_body)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn provider_error(status: u16, header: (&'static str, &str), body: &str) -> ProviderError {
        let headers =
            HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        ProviderError::new(StatusCode::from_u16(status).ok(), headers, body)
    }

    #[test]
    fn every_shape_of_error_gives_its_message() {
        for body in [
            r#"{"error": {"message": "No."}}"#,
            r#"[{"error": {"message": "No"}}]"#,
            r#"{"error": "No"}"#,
            "No\n",
        ] {
            assert_eq!(ProviderError::inside_an_answer(body).message, "No");
        }
    }

    #[test]
    fn a_wait_is_read_wherever_a_server_puts_it() {
        let gemini =
            r#"[{"error": {"message": "quota", "details": [{}, {"retryDelay": "1.5s"}]}}]"#;
        for (header, body, milliseconds) in [
            (("retry-after", "2"), "", Some(2000)),
            (("retry-after-ms", "250"), "", Some(250)),
            (
                ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
                "",
                Some(0),
            ),
            (("retry-after", "-1"), "", None),
            (("other", ""), gemini, Some(1500)),
        ] {
            let provider_error = provider_error(429, header, body);
            assert_eq!(
                (
                    provider_error.is_retryable(),
                    provider_error.wait().map(|wait| wait.as_millis())
                ),
                (true, milliseconds)
            );
        }
        assert!(
            !provider_error(
                429,
                ("other", ""),
                r#"{"error": {"code": "insufficient_quota"}}"#
            )
            .is_retryable()
        );
        assert!(!provider_error(500, ("x-should-retry", "false"), "").is_retryable());
    }

    #[test]
    fn each_servers_overflow_is_known() {
        for (status, body, stated) in [
            (
                400,
                "This model's maximum context length is 8192 tokens",
                Some(8192),
            ),
            (
                400,
                "prompt is too long: 210000 tokens > 200000 maximum",
                Some(200_000),
            ),
            (
                400,
                r#"{"error": {"type": "exceed_context_size_error", "n_ctx": 4096}}"#,
                Some(4096),
            ),
            (
                400,
                "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
                Some(8192),
            ),
            (
                400,
                "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
                Some(8192),
            ),
            (400, "Range of input length should be [1, 8192]", Some(8192)),
            (400, "Prompt exceeds max length", None),
            (400, "Input is too long for requested model.", None),
            (400, "invalid params, context window exceeds limit", None),
            (500, "Context size has been exceeded.", None),
            (400, "The input token count (9) exceeds the maximum", None),
            (400, "the input length exceeds the context length", None),
        ] {
            let provider_error = provider_error(status, ("other", ""), body);
            assert_eq!(
                (
                    provider_error.is_an_overflow(),
                    provider_error.stated_context()
                ),
                (true, stated),
                "{body}"
            );
        }
        assert!(
            !provider_error(429, ("other", ""), "input token count per minute").is_an_overflow()
        );
    }
}
