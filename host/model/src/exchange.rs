//! One request, from its first try to its last piece.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use neo_outside::root_cause;
use neo_protocol::model::{Entry, ModelError, ModelRequest, Piece, Role};
use neo_protocol::{limits, text};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Response};

use crate::api::Api;
use crate::decoder::Decoder;
use crate::endpoint::Endpoint;
use crate::error::AttemptError;
use crate::provider_error::ProviderError;
use crate::quirks::{Quirk, Quirks};
use crate::target::Target;
use crate::wire;

/// The wait before the first retry, where the server names none. Each later one is twice as long.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const CANNOT_SEE: &str = "Neo: this model cannot see pictures, so the one above is left out. Tell the user so, and do not guess what it shows.";

pub(crate) fn start(
    endpoint: Arc<Endpoint>,
    mut request: ModelRequest,
) -> BoxStream<'static, Result<Piece, ModelError>> {
    forget_payloads(&mut request, |owner| owner != endpoint.name);
    let exchange = Exchange {
        quirks: endpoint.quirks(),
        endpoint,
        request,
        reading: None,
        ready: VecDeque::new(),
        retries: 0,
        failure: None,
        wait: None,
        has_sent_text: false,
    };
    let next = |exchange: Option<Box<Exchange>>| async {
        let Some(mut exchange) = exchange else {
            return Ok(None);
        };
        let piece = exchange.next().await?;
        let goes_on = !matches!(piece, Piece::Done(_));
        Ok(Some((piece, goes_on.then_some(exchange))))
    };
    stream::try_unfold(Some(Box::new(exchange)), next).boxed()
}

/// Returns whether there were any.
fn forget_payloads(request: &mut ModelRequest, is_unwanted: impl Fn(&str) -> bool) -> bool {
    let forget = |entry: &mut Entry| match entry {
        Entry::Exchange(answer, _) => answer
            .payload
            .take_if(|payload| is_unwanted(&payload.model)),
        Entry::Text(..) | Entry::Pictures(_) => None,
    };
    request.messages.iter_mut().filter_map(forget).count() > 0
}

struct Exchange {
    endpoint: Arc<Endpoint>,
    request: ModelRequest,
    reading: Option<OpenResponse>,
    ready: VecDeque<Piece>,
    retries: u32,
    /// Those that it adds are learnt only if the server then takes the request.
    quirks: Quirks,
    /// It comes after the pieces that are ready.
    failure: Option<ModelError>,
    wait: Option<Duration>,
    /// Text has gone out, and a second try would say it again.
    has_sent_text: bool,
}

struct OpenResponse {
    response: Response,
    decoder: Decoder,
}

impl Exchange {
    async fn next(&mut self) -> Result<Piece, ModelError> {
        loop {
            if let Some(piece) = self.ready.pop_front() {
                self.has_sent_text |= matches!(piece, Piece::Text(_));
                return Ok(piece);
            }
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            let went = match self.reading.take() {
                Some(reading) => self.read(reading).await,
                None => {
                    self.check().await?;
                    self.withhold_pictures().await;
                    self.send().await
                }
            };
            if let Err(error) = went {
                self.ready.retain(|piece| matches!(piece, Piece::Wasted(_)));
                let what = self.recover(error).err();
                self.failure = what
                    .map(|what| ModelError::Failed(self.endpoint.provider.error_message(&what)));
            }
        }
    }

    fn target(&self) -> Target<'_> {
        Target {
            endpoint: &self.endpoint,
            quirks: self.quirks,
        }
    }

    async fn check(&self) -> Result<(), ModelError> {
        let provider = &self.endpoint.provider;
        if provider.lacks_its_key {
            return Err(ModelError::Failed(format!(
                "{} is not set; set it, or set {} to another server",
                provider.key_setting, provider.url_setting
            )));
        }
        if !self.request.tools.is_empty()
            && (self.quirks.has(Quirk::NoTools) || !self.endpoint.takes_tools().await)
        {
            Err(ModelError::ToolsUnsupported)
        } else {
            Ok(())
        }
    }

    /// A model that cannot see is told so, and so is the person.
    async fn withhold_pictures(&mut self) {
        if !self.request.has_pictures()
            || !self.quirks.has(Quirk::NoPictures) && self.endpoint.sees().await
        {
            return;
        }
        for entry in self
            .request
            .messages
            .iter_mut()
            .filter(|entry| matches!(entry, Entry::Pictures(_)))
        {
            *entry = Entry::Text(Role::User, CANNOT_SEE.into());
        }
        self.ready.push_back(Piece::Warning(format!(
            "{} cannot see pictures, so it was sent none; choose another with /model",
            self.endpoint.name
        )));
    }

    async fn send(&mut self) -> Result<(), AttemptError> {
        if let Some(wait) = self.wait.take() {
            tokio::time::sleep(wait).await;
        }
        let provider = &self.endpoint.provider;
        let target = self.target();
        let sending = provider
            .client()
            .map_err(AttemptError::Fatal)?
            .post(target.url());
        let sending = provider
            .api
            .authorise(sending, provider.key.as_deref())
            .header(CONTENT_TYPE, "application/json")
            // reqwest keeps a plain body until the answer comes. This one is freed once it is sent.
            .body(Body::wrap(wire::body(&target, &self.request).to_string()));
        let mut response = sending
            .send()
            .await
            .map_err(|error| self.unreachable(&error))?;
        if !response.status().is_success() {
            let mut body = Vec::new();
            while body.len() < 64 * limits::KIB
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
            let body = String::from_utf8_lossy(&body);
            return Err(ProviderError::new(
                Some(response.status()),
                response.headers().clone(),
                &body,
            )
            .into());
        }
        let decoder = Decoder::new(target.api(), self.endpoint.settings.starts_thinking);
        let left_out = target.left_out(&self.request);
        if !left_out.is_empty() {
            let name = &self.endpoint.name;
            let settings = text::some_of(&left_out);
            self.ready.push_back(Piece::Warning(format!(
                "{name} does not take {settings}, and was asked without"
            )));
        }
        self.reading = Some(OpenResponse { response, decoder });
        Ok(())
    }

    async fn read(&mut self, mut reading: OpenResponse) -> Result<(), AttemptError> {
        let chunk = match reading.response.chunk().await {
            // Only its usage was still to come.
            Err(_) if reading.decoder.builder.finish_reason.is_some() => None,
            chunk => chunk.map_err(|error| self.unreachable(&error))?,
        };
        let ended = reading
            .decoder
            .push(chunk.as_deref(), &self.endpoint.provider.url_setting)?;
        self.ready.extend(reading.decoder.builder.take()?);
        if ended {
            let builder = reading.decoder.builder;
            let usage = builder.usage;
            let finished = builder.finish(&self.endpoint.name, &self.request);
            self.ready
                .extend(usage.filter(|_| finished.is_err()).map(Piece::Wasted));
            self.ready.extend(finished?);
            self.endpoint.learn(self.quirks.lasting());
            self.endpoint.answered(true);
        } else {
            self.reading = Some(reading);
        }
        Ok(())
    }

    fn unreachable(&self, error: &reqwest::Error) -> AttemptError {
        let cause = root_cause(error);
        if error.is_connect() {
            AttemptError::Fatal(format!(
                "cannot be reached: {cause}; start it, or correct {}",
                self.endpoint.provider.url_setting
            ))
        } else if error.is_timeout() {
            AttemptError::Fatal(
                "took too long; try again, or raise `model_timeout` in config.toml".into(),
            )
        } else {
            AttemptError::Retryable(format!("hung up: {cause}"))
        }
    }

    /// Sets up another try, or says why there is none.
    fn recover(&mut self, error: AttemptError) -> Result<(), String> {
        let provider_error = match error {
            AttemptError::Fatal(what) => return Err(what),
            AttemptError::Retryable(what) if self.retry(&what, None) => return Ok(()),
            AttemptError::Retryable(what) => return Err(format!("{what}; send the message again")),
            AttemptError::Api(provider_error) => provider_error,
        };
        let what = match provider_error.status {
            Some(status) => format!("answered {status}: {}", provider_error.message),
            None => format!("reported an error: {}", provider_error.message),
        };
        if provider_error.is_an_overflow() {
            self.endpoint
                .overflowed(&self.request, provider_error.stated_context());
        } else if self.adapt(&provider_error)
            || provider_error.is_retryable() && self.retry(&what, provider_error.wait())
        {
            return Ok(());
        } else if provider_error.is_about_the_request() {
            self.endpoint.answered(false);
        }
        Err(format!("{what}; {}", self.advice(&provider_error)))
    }

    /// Changes the request to what the server seems to want.
    fn adapt(&mut self, provider_error: &ProviderError) -> bool {
        if self.has_sent_text || !provider_error.is_about_the_request() {
            return false;
        }
        // Signed reasoning is bound to all that came before it, which a summary or a new neuro changes.
        if provider_error.mentions(&[
            "signature",
            "thinking block",
            "`thinking`",
            "encrypted content",
            "encrypted_content",
        ]) && forget_payloads(&mut self.request, |_| true)
        {
            return true;
        }
        let mut suggested =
            Quirks::suggested_by(provider_error, self.target().api(), &self.request);
        let Some(quirk) = suggested.find(|quirk| !self.quirks.has(*quirk)) else {
            return false;
        };
        // Any request passes without its tools, so a retry would confirm nothing.
        if quirk == Quirk::NoTools && provider_error.rules_out_tools() {
            self.endpoint.learn(quirk.into());
        }
        self.quirks = self.quirks.and(quirk);
        true
    }

    fn retry(&mut self, what: &str, asked: Option<Duration>) -> bool {
        let most = self.endpoint.provider.retries;
        let wait =
            asked.unwrap_or(limits::MODEL_RETRY_WAIT.min(FIRST_WAIT * (1 << self.retries.min(8))));
        if self.has_sent_text || self.retries >= most || wait > limits::MODEL_RETRY_WAIT {
            return false;
        }
        self.retries += 1;
        self.wait = Some(wait);
        let news = format!(
            "{what}; trying again in {:.1} s ({} of {most})",
            wait.as_secs_f64(),
            self.retries
        );
        self.ready
            .push_back(Piece::Warning(self.endpoint.provider.error_message(&news)));
        true
    }

    fn advice(&self, provider_error: &ProviderError) -> String {
        let provider = &self.endpoint.provider;
        let name = &self.endpoint.name;
        match (
            provider_error.status.map_or(0, |status| status.as_u16()),
            provider_error.wait(),
        ) {
            _ if provider_error.is_an_overflow() => {
                format!(
                    "send less at once, or set the model's real `context` under [models.\"{name}\"] in config.toml"
                )
            }
            _ if provider_error.is_out_of_credit() => {
                "add credit to the account or raise its limit, or choose another model with /model"
                    .into()
            }
            (400 | 403 | 404 | 410, _) if provider_error.is_about_the_model() => {
                let own = name
                    .split_once('/')
                    .map_or("PROVIDER", |(provider, _)| provider);
                format!(
                    "it does not offer `{name}`, so name another model with `/model {own}/NAME`, with --model, or in NEO_MODEL"
                )
            }
            (401 | 403, _) => format!("check {}", provider.key_setting),
            (300..=399 | 404 | 405, _) => {
                let ending = if matches!(provider.api, Api::Openai | Api::Responses) {
                    ", which usually ends in /v1"
                } else {
                    ""
                };
                format!(
                    "check the model's name, which /model, --model or NEO_MODEL sets, and {}{ending}",
                    provider.url_setting
                )
            }
            (_, Some(wait)) if wait > limits::MODEL_RETRY_WAIT => {
                format!(
                    "it asks for a wait of {} s, so try again then",
                    wait.as_secs()
                )
            }
            _ if provider_error.is_retryable() => "try again in a while".into(),
            _ if self.request.effort.is_some()
                && provider_error.mentions(&["think", "effort", "reasoning"]) =>
            {
                let other = if provider.api == Api::Openai {
                    ", or use OpenAI's models as `responses/NAME`"
                } else {
                    ""
                };
                format!("choose another level with /effort, or none with `/effort off`{other}")
            }
            _ => "try another model, with /model, --model or NEO_MODEL".into(),
        }
    }
}
