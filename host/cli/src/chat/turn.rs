//! Follows one turn to its end: shows it, puts its questions, and lets Ctrl-C cancel it.

use std::collections::VecDeque;

use futures::TryStreamExt;
use neo_events::EventData;
use neo_protocol::{ConversationId, Failure, TurnId, TurnStatus};
use neo_runtime::{Answer, Question};
use tokio::time::MissedTickBehavior;

use super::backend::Backend;
use super::events::{EventStream, StreamItem};
use super::refusals::Refusals;
use super::transcript::Transcript;
use super::type_ahead::TypeAhead;
use crate::args::Global;
use crate::exit::Exit;
use crate::signals::{Signals, StopSignal};
use crate::{approval, keyboard, output, progress};

pub struct Turn<'a> {
    pub global: &'a Global,
    pub backend: &'a Backend,
    pub cid: &'a ConversationId,
    /// Set if the turn forks the conversation, which the chat then moves to.
    pub fork: &'a mut Option<ConversationId>,
    pub signals: &'a mut Signals,
    /// Set if a signal asks for the whole chat to end, and not only this turn.
    pub ending: &'a mut bool,
    /// There is a prompt to come, so what is typed meanwhile is for Neo.
    pub keeps_typing: bool,
    /// Only where the exit status is this turn's.
    pub refusals: Option<Refusals>,
    pub type_ahead: &'a mut TypeAhead,
    pub transcript: Transcript<'a>,
    pub events: &'a mut EventStream,
    /// What arrived while a question was on the screen.
    pub backlog: VecDeque<StreamItem>,
}

impl Turn<'_> {
    pub async fn follow(mut self, id: TurnId) -> Result<Exit, Failure> {
        let exit = self.until_done(id).await;
        self.flush();
        exit
    }

    async fn until_done(&mut self, id: TurnId) -> Result<Exit, Failure> {
        let mut frames = tokio::time::interval(progress::FRAME_TIME / 2);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.type_ahead.listen(self.keeps_typing);
            let item = match self.backlog.pop_front() {
                Some(item) => Some(item),
                None => tokio::select! {
                    item = self.events.try_next() => item?,
                    signal = self.signals.next() => self.cancel(signal).await.map(|()| None)?,
                    _ = frames.tick() => {
                        if self.type_ahead.read() {
                            self.cancel(StopSignal::Interrupt).await?;
                        }
                        self.steer().await;
                        self.transcript.refresh(self.type_ahead.shown());
                        None
                    }
                },
            };
            let event = match item {
                Some(StreamItem::Event(event)) if event.raw.turn == id => event,
                Some(StreamItem::Event(event)) if event.ends_its_turn() => {
                    self.type_ahead
                        .sent
                        .retain(|(turn, _)| *turn != event.raw.turn);
                    continue;
                }
                Some(StreamItem::Stalled(what)) => {
                    self.transcript.set_stall_reason(what);
                    continue;
                }
                _ => continue,
            };
            if self.global.json {
                output::json_line(&event.raw)
            } else {
                self.transcript.show(&event)
            }
            if let Some((refusals, data)) = self.refusals.as_mut().zip(event.data.as_ref()) {
                refusals.note(data);
            }
            match &event.data {
                Some(EventData::ApprovalRequest(question)) => self.ask(question).await?,
                Some(EventData::Fork { cid }) => *self.fork = Some(cid.clone()),
                Some(EventData::TaskDone {
                    status: TurnStatus::Completed,
                    ..
                }) if !self.refusals.as_ref().is_some_and(Refusals::any) => return Ok(Exit::Done),
                Some(EventData::TaskDone { .. }) => return Ok(Exit::Failed),
                _ => {}
            }
        }
    }

    /// One that cannot be sent goes back to be edited.
    async fn steer(&mut self) {
        while let Some(message) = self
            .type_ahead
            .messages
            .pop_front_if(|message| !message.starts_with('/'))
        {
            match self.backend.submit(self.cid, &message, true).await {
                Ok(turn) => self.type_ahead.sent.push_back((turn, message)),
                Err(failure) => {
                    self.transcript.warn(&failure.to_string());
                    return self.type_ahead.edit_again(message);
                }
            }
        }
    }

    async fn ask(&mut self, question: &Question) -> Result<(), Failure> {
        let closes_it = |item: &StreamItem| {
            let StreamItem::Event(event) = item else {
                return false;
            };
            match &event.data {
                Some(EventData::ApprovalDone { id, .. }) => *id == question.id,
                _ => event.ends_its_turn() && Some(event.raw.turn) == question.turn,
            }
        };
        if self.backlog.iter().any(closes_it) || self.backend.is_answered(question) {
            return Ok(());
        }
        // Only a server asks a chat that has --yes, or that has no person.
        if self.global.yes
            && question.nodes.iter().all(|node| {
                !node.changes_neo() && node.flows.is_empty() && node.interrupted.is_none()
            })
        {
            return self.answer(question, Answer::Once).await;
        } else if !keyboard::has_a_person() {
            return self.answer(question, Answer::No).await;
        }
        self.flush();
        let mut asking = Box::pin(approval::ask(question));
        let answer = loop {
            tokio::select! {
                biased;
                item = self.events.try_next() => self.backlog.extend(item?),
                signal = self.signals.next() => {
                    output::prompt("\n");
                    return self.cancel(signal).await;
                }
                answer = &mut asking => break answer,
            }
            if self.backlog.back().is_some_and(closes_it) {
                output::prompt("\n");
                return Ok(());
            }
        };
        output::prompt("\n");
        self.answer(question, answer).await
    }

    /// If a yes is refused, the turn must not be left waiting for one.
    async fn answer(&mut self, question: &Question, answer: Answer) -> Result<(), Failure> {
        if let Err(failure) = self.backend.answer(&question.id, answer).await {
            self.flush();
            output::error(&failure.to_string());
            let _ = self.backend.answer(&question.id, Answer::No).await;
        }
        Ok(())
    }

    fn flush(&mut self) {
        self.type_ahead.listen(false);
        self.transcript.flush();
    }

    /// Fails if the server cannot be told, which gives up on the turn.
    async fn cancel(&mut self, signal: StopSignal) -> Result<(), Failure> {
        *self.ending |= signal == StopSignal::Terminate || !keyboard::is_a_terminal();
        self.type_ahead.hold_back();
        self.backend.cancel(self.cid).await
    }
}
