//! A neuro's request on its way to the model, and the answer on its way back, counted and recorded.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use neo_events::{EventData, ModelCall, NewEvent};
use neo_model::Model;
use neo_policy::Manifest;
use neo_policy::flow::Labels;
use neo_policy::sandbox::ModelStream;
use neo_protocol::model::{BYTES_PER_TOKEN, Entry, ModelError, ModelRequest, Piece, Role, Usage};
use neo_protocol::{Failure, Sampling};
use neo_registry::Neuro;

use super::request::CallSite;
use crate::checkpoints::CallKind;
use crate::exec::context::RunContext;
use crate::exec::{background, pictures};
use crate::neuros::untrusted_text;

/// If it is dropped halfway, what came is still charged to the turn.
struct MeteredAnswer {
    run: Arc<RunContext>,
    id: String,
    neuro: String,
    model: Arc<Model>,
    pieces: ModelStream,
    began: Instant,
    sent: usize,
    /// Bytes that have come and are not charged yet.
    received: usize,
    /// Nothing more of it is to be charged.
    is_fully_charged: bool,
}

/// `seen` is all that has come into the call that asks.
pub(super) fn send(
    run: &Arc<RunContext>,
    neuro: &Neuro,
    site: &CallSite,
    seen: &Labels,
    mut request: ModelRequest,
) -> Result<ModelStream, String> {
    let name = &neuro.manifest.name;
    let model = run.model_for(name).ok_or(neo_model::NO_MODEL)?;
    run.shared.budget.admit(&model)?;
    request.effort = run.settings.effort_in(&run.state.lock());
    request.sampling = sampling(run, &neuro.manifest);
    // A person sees where their reply breaks off. Any other answer is data, and half of it would pass for all.
    request.may_be_cut = site.kind == CallKind::Role && run.sub_run.is_none()
        || *name == run.settings.roles.compactor;
    untrusted_text::clean_request(&mut request, seen);
    add_instructions(run, &neuro.manifest, &mut request);
    restore_answers(run, name, &mut request);
    pictures::join_to(run, &mut request);
    let answer = MeteredAnswer {
        run: run.clone(),
        id: site.id.clone(),
        neuro: name.clone(),
        began: Instant::now(),
        sent: request.bytes(),
        received: 0,
        is_fully_charged: false,
        pieces: model.ask(request),
        model,
    };
    let next =
        |mut answer: MeteredAnswer| async { Ok(answer.next().await?.map(|piece| (piece, answer))) };
    Ok(stream::try_unfold(answer, next).boxed())
}

/// The message's settings come first, and then the profile's, unless the neuro is not bundled and has its own.
fn sampling(run: &RunContext, manifest: &Manifest) -> Sampling {
    let of_the_message = run
        .turn
        .as_ref()
        .map(|turn| turn.overrides.sampling.clone());
    let own = &manifest.sampling;
    let profiles = &run.policy.profile.sampling;
    let is_bundled = run.host.catalog.registry.is_bundled(&manifest.name);
    let (second, third) = if is_bundled {
        (profiles, own)
    } else {
        (own, profiles)
    };
    of_the_message.unwrap_or_default().or(second).or(third)
}

/// Added here, so that they also reach a planner that was not written to take them.
fn add_instructions(run: &RunContext, manifest: &Manifest, request: &mut ModelRequest) {
    let profile = &run.policy.profile;
    if ![
        &profile.planner,
        &profile.replier,
        &run.settings.roles.small_planner,
    ]
    .contains(&&manifest.name)
    {
        return;
    }
    let may_know = manifest.capabilities.conversation;
    let parts = [
        may_know.then(|| background::surroundings(run)),
        run.instructions(may_know),
    ];
    let Some(instructions) = parts
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}\n\n{second}"))
    else {
        return;
    };
    match request.messages.first_mut() {
        Some(Entry::Text(Role::System, text)) => *text = [text, "\n\n", &instructions].concat(),
        _ => request
            .messages
            .insert(0, Entry::Text(Role::System, instructions)),
    }
}

/// Gives earlier answers their ids and payloads back. A guest never holds those, since a payload
/// of its own making could have the provider fetch an address that its grant does not name.
fn restore_answers(run: &RunContext, name: &str, request: &mut ModelRequest) {
    let kept = run.answers.lock();
    let mut own: Vec<_> = kept
        .iter()
        .filter(|(neuro, _)| *neuro == name)
        .map(|(_, answer)| answer)
        .collect();
    let mut ids = std::collections::HashSet::new();
    let mut answers: Vec<_> = request
        .messages
        .iter_mut()
        .filter_map(|entry| {
            if let Entry::Exchange(answer, _) = entry {
                Some(answer)
            } else {
                None
            }
        })
        .collect();
    // From the end, since the same call may have been made twice, and the oldest steps are the first to go.
    for answer in answers.iter_mut().rev() {
        if let Some(position) = own.iter().rposition(|known| known.reads_as(answer)) {
            **answer = own[position].clone();
            own.truncate(position);
        }
    }
    for call in answers
        .into_iter()
        .flat_map(|answer| &mut answer.tool_calls)
    {
        if call.id.is_empty() || ids.contains(&call.id) {
            call.id = format!("neo{:06}", ids.len());
        }
        ids.insert(call.id.clone());
    }
}

impl MeteredAnswer {
    async fn next(&mut self) -> Result<Option<Piece>, ModelError> {
        let not_stored = |failure: Failure| ModelError::Failed(failure.message);
        loop {
            let piece = match self.pieces.next().await {
                None => return Ok(None),
                Some(Ok(piece)) => piece,
                Some(Err(error)) => {
                    self.is_fully_charged |= error == ModelError::ToolsUnsupported;
                    if !self.is_fully_charged {
                        // A server charges nothing for a request that it refuses.
                        let call = self.charge((self.received == 0).then(Usage::default), true);
                        self.run
                            .clone()
                            .emit(EventData::Usage(call))
                            .await
                            .map_err(not_stored)?;
                    }
                    return Err(error);
                }
            };
            self.count(&piece).await.map_err(not_stored)?;
            if !matches!(piece, Piece::Wasted(_)) {
                return Ok(Some(piece));
            }
        }
    }

    /// With no `reported` usage, it is estimated.
    fn charge(&mut self, reported: Option<Usage>, unfinished: bool) -> ModelCall {
        let usage = reported.unwrap_or_else(|| self.estimate());
        let call = ModelCall {
            id: self.id.clone(),
            neuro: self.neuro.clone(),
            model: self.model.name().into(),
            usage,
            cost: self.model.cost(&usage),
            estimated: reported.is_none(),
            unfinished,
            ms: self.began.elapsed().as_micros() as f64 / 1000.0,
        };
        (self.received, self.is_fully_charged) = (0, true);
        self.run.shared.budget.add_model_call(call.cost, &usage);
        self.run.host.metrics.model_call(&call);
        call
    }

    async fn count(&mut self, piece: &Piece) -> Result<(), Failure> {
        let id = self.id.clone();
        let neuro = self.neuro.clone();
        // After a wasted try, any piece is of the next one.
        self.is_fully_charged = false;
        let event = match piece {
            Piece::Wasted(usage) => EventData::Usage(self.charge(Some(*usage), true)),
            Piece::Text(text) => {
                self.received += text.len();
                return Ok(());
            }
            Piece::Reasoning(content) => {
                self.received += content.len();
                self.run.send(EventData::Thinking {
                    id,
                    neuro,
                    content: content.clone(),
                });
                return Ok(());
            }
            Piece::Warning(message) => EventData::Warning {
                id,
                neuro,
                message: message.clone(),
            },
            Piece::Done(answer) => {
                self.received += answer
                    .tool_calls
                    .iter()
                    .map(|call| call.arguments.len())
                    .sum::<usize>();
                if !answer.tool_calls.is_empty() {
                    self.run
                        .answers
                        .lock()
                        .push((neuro.clone(), answer.clone()));
                }
                let usage = NewEvent::new(EventData::Usage(self.charge(answer.usage, false)));
                return self.run.clone().defer(vec![usage]).await;
            }
        };
        self.run.clone().emit(event).await
    }

    fn estimate(&self) -> Usage {
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        Usage {
            input_tokens: tokens(self.sent),
            output_tokens: tokens(self.received),
            ..Usage::default()
        }
    }
}

impl Drop for MeteredAnswer {
    fn drop(&mut self) {
        if !self.is_fully_charged {
            let call = self.charge(None, true);
            self.run.shared.dropped_model_calls.lock().push(call);
        }
    }
}
