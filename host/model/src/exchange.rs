//! One request, from its first try to its last piece.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use neo_outside::root_cause;
use neo_protocol::limits;
use neo_protocol::model::{Entry, ModelError, Piece, Request};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;

use crate::Model;
use crate::assembly::Trouble;
use crate::complaint::Complaint;
use crate::decoder::Decoder;
use crate::habits::{Habit, Habits};
use crate::wire::Api;

/// The wait before the first retry, where the server names none. Each later one is twice as long.
const FIRST_WAIT: Duration = Duration::from_millis(500);

pub(crate) fn start(
    model: Arc<Model>,
    mut request: Request,
) -> BoxStream<'static, Result<Piece, ModelError>> {
    forget_payloads(&mut request, |owner| owner != model.name);
    let exchange = Exchange {
        model,
        request,
        reading: None,
        ready: VecDeque::new(),
        retries: 0,
        tried: Vec::new(),
        wait: None,
        has_spoken: false,
    };
    let next = |exchange: Option<Exchange>| async {
        let Some(mut exchange) = exchange else { return Ok(None) };
        let piece = exchange.next().await?;
        let goes_on = !matches!(piece, Piece::Done(_));
        Ok(Some((piece, goes_on.then_some(exchange))))
    };
    stream::try_unfold(Some(exchange), next).boxed()
}

/// Returns whether there were any.
fn forget_payloads(request: &mut Request, is_unwanted: impl Fn(&str) -> bool) -> bool {
    let forget = |entry: &mut Entry| match entry {
        Entry::Exchange(answer, _) => answer.payload.take_if(|payload| is_unwanted(&payload.model)),
        Entry::Text(..) => None,
    };
    request.messages.iter_mut().filter_map(forget).count() > 0
}

struct Exchange {
    model: Arc<Model>,
    request: Request,
    reading: Option<Reading>,
    ready: VecDeque<Piece>,
    retries: u32,
    /// Its own list, since a request beside it may have just learnt the same.
    tried: Vec<Habit>,
    wait: Option<Duration>,
    /// Text has gone out, and a second try would say it again.
    has_spoken: bool,
}

struct Reading {
    response: Response,
    decoder: Decoder,
}

impl Exchange {
    async fn next(&mut self) -> Result<Piece, ModelError> {
        loop {
            if let Some(piece) = self.ready.pop_front() {
                self.has_spoken |= matches!(piece, Piece::Text(_));
                return Ok(piece);
            }
            let went = match self.reading.take() {
                Some(reading) => self.read(reading).await,
                None => {
                    self.check().await?;
                    self.send().await
                }
            };
            if let Err(trouble) = went {
                self.ready.clear();
                self.recover(trouble).map_err(|what| ModelError::Failed(self.model.provider.tell(&what)))?;
            }
        }
    }

    async fn check(&self) -> Result<(), ModelError> {
        let provider = &self.model.provider;
        if provider.lacks_its_key {
            return Err(ModelError::Failed(format!(
                "{} is not set; set it, or set {} to another server",
                provider.key_setting, provider.url_setting
            )));
        }
        if !self.request.tools.is_empty() && !self.model.takes_tools().await {
            Err(ModelError::ToolsUnsupported)
        } else {
            Ok(())
        }
    }

    async fn send(&mut self) -> Result<(), Trouble> {
        if let Some(wait) = self.wait.take() {
            tokio::time::sleep(wait).await;
        }
        let provider = &self.model.provider;
        let sending = provider.client().map_err(Trouble::Lasting)?.post(provider.url.clone());
        let sending = provider
            .api
            .authorise(sending, provider.key.as_deref())
            .json(&provider.api.body(&self.model, &self.request));
        let mut response = sending.send().await.map_err(|error| self.unreachable(&error))?;
        if !response.status().is_success() {
            let mut body = Vec::new();
            while body.len() < 64 * limits::KIB
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
            let body = String::from_utf8_lossy(&body);
            return Err(Complaint::new(Some(response.status()), response.headers().clone(), &body).into());
        }
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let decoder = Decoder::new(provider.api, is_json, self.model.settings.starts_thinking);
        self.reading = Some(Reading { response, decoder });
        Ok(())
    }

    async fn read(&mut self, mut reading: Reading) -> Result<(), Trouble> {
        let chunk = match reading.response.chunk().await {
            // Only its usage was still to come.
            Err(_) if reading.decoder.assembly.ending.is_some() => None,
            chunk => chunk.map_err(|error| self.unreachable(&error))?,
        };
        let ended = reading.decoder.push(chunk.as_deref(), &self.model.provider.url_setting)?;
        self.ready.extend(reading.decoder.assembly.take()?);
        if ended {
            self.ready.extend(reading.decoder.assembly.finish(&self.model.name, &self.request)?);
        } else {
            self.reading = Some(reading);
        }
        Ok(())
    }

    fn unreachable(&self, error: &reqwest::Error) -> Trouble {
        let cause = root_cause(error);
        if error.is_connect() {
            Trouble::Lasting(format!(
                "cannot be reached: {cause}; start it, or correct {}",
                self.model.provider.url_setting
            ))
        } else if error.is_timeout() {
            Trouble::Lasting("took too long; try again, or raise `model_timeout` in config.toml".into())
        } else {
            Trouble::Passing(format!("hung up: {cause}"))
        }
    }

    /// Sets up another try, or says why there is none.
    fn recover(&mut self, trouble: Trouble) -> Result<(), String> {
        let complaint = match trouble {
            Trouble::Lasting(what) => return Err(what),
            Trouble::Passing(what) if self.retry(&what, None) => return Ok(()),
            Trouble::Passing(what) => return Err(format!("{what}; send the message again")),
            Trouble::Complaint(complaint) => complaint,
        };
        let what = match complaint.status {
            Some(status) => format!("answered {status}: {}", complaint.message),
            None => format!("reported an error: {}", complaint.message),
        };
        if complaint.is_an_overflow() {
            self.model.overflowed(&self.request, complaint.stated_context());
        } else if self.adapt(&complaint) || complaint.may_pass() && self.retry(&what, complaint.wait()) {
            return Ok(());
        }
        Err(format!("{what}; {}", self.advice(&complaint)))
    }

    /// Changes the request to what the server seems to want.
    fn adapt(&mut self, complaint: &Complaint) -> bool {
        if self.has_spoken || !complaint.is_about_the_request() {
            return false;
        }
        // Signed reasoning is bound to all that came before it, which a summary or a new neuro changes.
        if complaint.mentions(&[
            "signature",
            "thinking block",
            "`thinking`",
            "encrypted content",
            "encrypted_content",
        ]) && forget_payloads(&mut self.request, |_| true)
        {
            return true;
        }
        let habit = Habits::behind(complaint, self.model.provider.api, &self.request)
            .find(|habit| !self.tried.contains(habit));
        habit.inspect(|habit| self.model.habits.learn(*habit)).map(|habit| self.tried.push(habit)).is_some()
    }

    fn retry(&mut self, what: &str, asked: Option<Duration>) -> bool {
        let (most, wait) = (
            self.model.provider.retries,
            asked.unwrap_or(limits::MODEL_RETRY_WAIT.min(FIRST_WAIT * (1 << self.retries.min(8)))),
        );
        if self.has_spoken || self.retries >= most || wait > limits::MODEL_RETRY_WAIT {
            return false;
        }
        self.retries += 1;
        self.wait = Some(wait);
        let news =
            format!("{what}; trying again in {:.1} s ({} of {most})", wait.as_secs_f64(), self.retries);
        self.ready.push_back(Piece::Warning(self.model.provider.tell(&news)));
        true
    }

    fn advice(&self, complaint: &Complaint) -> String {
        let (provider, name) = (&self.model.provider, &self.model.name);
        match (complaint.status.map_or(0, |status| status.as_u16()), complaint.wait()) {
            _ if complaint.is_an_overflow() => {
                format!(
                    "send less at once, or set the model's real `context` under [models.\"{name}\"] in config.toml"
                )
            }
            _ if complaint.is_out_of_credit() => {
                "add credit to the account, or choose another model with /model".into()
            }
            (400 | 403 | 404 | 410, _) if complaint.is_about_the_model() => {
                let own = name.split_once('/').map_or("PROVIDER", |(provider, _)| provider);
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
                format!("it asks for a wait of {} s, so try again then", wait.as_secs())
            }
            _ if complaint.may_pass() => "try again in a while".into(),
            _ if self.request.effort.is_some() && complaint.mentions(&["think", "effort", "reasoning"]) => {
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
