//! A neuro's question on its way to the model, and the answer on its way back, paid for and recorded.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use neo_model::Model;
use neo_policy::COMPACTOR;
use neo_policy::sandbox::Completion;
use neo_protocol::model::{BYTES_PER_TOKEN, Entry, ModelError, Piece, Request, Role, Usage};
use neo_protocol::{Failure, topic};
use neo_store::NewEvent;
use serde_json::json;

use crate::call::Part;
use crate::services::CallServices;
use crate::{ModelCall, community};

/// One question. If it is dropped halfway, what came is still charged to the turn.
struct Tab {
    services: CallServices,
    model: Arc<Model>,
    answer: Completion,
    began: Instant,
    sent: usize,
    /// Bytes that have come and are not paid for.
    received: usize,
}

impl CallServices {
    pub fn completion(&self, mut request: Request) -> Result<Completion, String> {
        let scope = &self.scope;
        let model = scope.model_for(&self.neuro.manifest.name).ok_or(neo_model::NO_MODEL)?;
        scope.meter.admit(&model)?;
        request.effort = scope.runtime.effort_in(&scope.state.lock());
        // A person sees where their reply breaks off. Any other answer is data, and half of it would pass for all.
        request.may_be_cut =
            self.voice.part == Part::Role && scope.lane.is_none() || self.neuro.manifest.name == COMPACTOR;
        community::clean_request(&mut request, &self.tracker.all());
        self.add_instructions(&mut request);
        self.restore_answers(&mut request);
        let (sent, began) = (request.bytes(), Instant::now());
        let tab = Tab { services: self.clone(), answer: model.ask(request), model, began, sent, received: 0 };
        let next = |mut tab: Tab| async {
            let Some(piece) = tab.answer.next().await.transpose()? else { return Ok(None) };
            tab.note(&piece).await.map_err(|failure| ModelError::Failed(failure.message))?;
            Ok(Some((piece, tab)))
        };
        Ok(stream::try_unfold(tab, next).boxed())
    }

    /// Added here, so that they also reach a planner that was not written to take them.
    fn add_instructions(&self, request: &mut Request) {
        let profile = &self.scope.setting.profile;
        let speaks_for_it = [&profile.planner, &profile.replier].contains(&&self.neuro.manifest.name);
        let may_see_the_goal = self.neuro.manifest.capabilities.conversation;
        match (
            speaks_for_it.then(|| self.scope.instructions(may_see_the_goal)).flatten(),
            request.messages.first_mut(),
        ) {
            (Some(instructions), Some(Entry::Text(Role::System, text))) => {
                *text += &format!("\n\n{instructions}")
            }
            (Some(instructions), _) => request.messages.insert(0, Entry::Text(Role::System, instructions)),
            (None, _) => {}
        }
    }

    /// Gives earlier answers their ids and payloads back. A guest never holds those, since a payload
    /// of its own making could have the provider fetch an address that its grant does not name.
    fn restore_answers(&self, request: &mut Request) {
        let kept = self.scope.answers.lock();
        let mut own: Vec<_> = kept
            .iter()
            .filter(|(neuro, _)| *neuro == self.neuro.manifest.name)
            .map(|(_, answer)| answer)
            .collect();
        let mut ids = std::collections::HashSet::new();
        let mut answers: Vec<_> = request
            .messages
            .iter_mut()
            .filter_map(|entry| if let Entry::Exchange(answer, _) = entry { Some(answer) } else { None })
            .collect();
        // From the end, since the same call may have been made twice, and the oldest steps are the first to go.
        for answer in answers.iter_mut().rev() {
            if let Some(position) = own.iter().rposition(|known| known.reads_as(answer)) {
                **answer = own[position].clone();
                own.truncate(position);
            }
        }
        for call in answers.into_iter().flat_map(|answer| &mut answer.tool_calls) {
            if call.id.is_empty() || ids.contains(&call.id) {
                call.id = format!("neo{:06}", ids.len());
            }
            ids.insert(call.id.clone());
        }
    }
}

impl Tab {
    async fn note(&mut self, piece: &Piece) -> Result<(), Failure> {
        let (scope, id, neuro) =
            (&self.services.scope, self.services.voice.id.clone(), self.services.neuro.manifest.name.clone());
        let event = match piece {
            Piece::Text(text) => {
                self.received += text.len();
                return Ok(());
            }
            Piece::Reasoning(content) => {
                self.received += content.len();
                scope.pass(topic::THINKING, json!({ "id": id, "neuro": neuro, "content": content }));
                return Ok(());
            }
            Piece::Warning(message) => {
                NewEvent::new(topic::WARNING, json!({ "id": id, "neuro": neuro, "message": message }))
            }
            Piece::Done(answer) => {
                self.received += answer.tool_calls.iter().map(|call| call.arguments.len()).sum::<usize>();
                let usage = answer.usage.unwrap_or_else(|| self.estimate());
                self.received = 0;
                scope.meter.pay(self.model.cost(&usage), &usage);
                if !answer.tool_calls.is_empty() {
                    scope.answers.lock().push((neuro.clone(), answer.clone()));
                }
                let (model, cost, ms) = (
                    self.model.name().into(),
                    self.model.cost(&usage),
                    self.began.elapsed().as_micros() as f64 / 1000.0,
                );
                let call = ModelCall { id, neuro, model, usage, cost, estimated: answer.usage.is_none(), ms };
                scope.runtime.0.metrics.model_call(&call);
                NewEvent::new(topic::USAGE, json!(call))
            }
        };
        scope.clone().record(vec![event]).await
    }

    fn estimate(&self) -> Usage {
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        Usage { input_tokens: tokens(self.sent), output_tokens: tokens(self.received), ..Usage::default() }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        if self.received > 0 {
            self.services.scope.meter.pay(self.model.cost(&self.estimate()), &self.estimate());
        }
    }
}
