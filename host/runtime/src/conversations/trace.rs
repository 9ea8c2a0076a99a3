//! One turn's nodes and model calls, with what each took and touched.

use std::collections::HashMap;
use std::fmt;

use neo_events::{EventData, LaneEvent, Reach};
use neo_protocol::{ConversationId, Failure, TurnId, text};
use serde::Serialize;
use utoipa::ToSchema;

use super::archive::Conversations;
use super::tasks::Task;
use super::usage::Total;

#[derive(Debug, Serialize, ToSchema)]
pub struct Trace {
    #[serde(flatten)]
    pub task: Task,
    /// A node as it started, and a model call as it ended.
    pub steps: Vec<TraceStep>,
    pub usage: Total,
    pub fuel: u64,
    /// Times that it was resumed after Neo had stopped.
    pub resumed: usize,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct TraceStep {
    pub id: String,
    pub lane: Option<String>,
    pub neuro: String,
    /// `ok`, `running`, `skipped`, or a failure's kind.
    pub status: String,
    pub ms: Option<f64>,
    pub fuel: Option<u64>,
    /// Only for a model call, like its `usage`.
    pub model: Option<String>,
    pub usage: Option<Total>,
    #[serde(flatten)]
    pub reach: Reach,
}

impl Conversations {
    pub async fn trace(&self, turn: TurnId) -> Result<Trace, Failure> {
        let task = self.task(turn).await?;
        let stored = self.host.store.events_of(turn).await?;
        let events: Vec<LaneEvent> = stored
            .iter()
            .filter_map(|event| LaneEvent::read(event).ok())
            .collect();
        let resumed = events
            .iter()
            .filter(|event| matches!(event.data, EventData::Resumed {}))
            .count();
        let steps = steps_of(events);
        Ok(Trace {
            task,
            usage: steps.iter().filter_map(|step| step.usage).sum(),
            fuel: steps.iter().filter_map(|step| step.fuel).sum(),
            steps,
            resumed,
        })
    }

    /// A conversation's latest turn before this one that is no command.
    pub async fn latest_work(
        &self,
        cid: &ConversationId,
        before: TurnId,
    ) -> Result<TurnId, Failure> {
        let found = self.host.store.last_turn(cid, before, false).await?;
        found.map(|row| row.turn).ok_or_else(|| {
            Failure::invalid_input("this conversation has had no turn yet; give a turn's number")
        })
    }
}

fn steps_of(events: Vec<LaneEvent>) -> Vec<TraceStep> {
    let mut steps: Vec<TraceStep> = Vec::new();
    // Each node that has started and not ended, by lane and id, with its place among the steps.
    let mut running = HashMap::new();
    for LaneEvent { data, lane } in events {
        let step = |id, neuro, status: &str| TraceStep {
            id,
            lane: lane.clone(),
            neuro,
            status: status.into(),
            ..TraceStep::default()
        };
        match data {
            EventData::NodeStart { id, neuro, .. } => {
                running.insert((lane.clone(), id.clone()), steps.len());
                steps.push(step(id, neuro, "running"));
            }
            EventData::NodeInterrupted { id, .. } => {
                if let Some(place) = running.get(&(lane, id)) {
                    steps[*place].status = "interrupted".into();
                }
            }
            EventData::NodeDone(done) => {
                let status = done.failure().map_or("ok", |failure| failure.kind.as_str());
                if let Some(place) = running.remove(&(lane.clone(), done.id.clone())) {
                    steps[place] = TraceStep {
                        ms: Some(done.ms),
                        fuel: Some(done.fuel),
                        reach: done.reach,
                        ..step(done.id, done.neuro, status)
                    };
                }
            }
            EventData::NodeSkipped { id, neuro, .. } => steps.push(step(id, neuro, "skipped")),
            EventData::Hook {
                id,
                neuro,
                ok,
                fuel,
                ms,
                ..
            } => {
                steps.push(TraceStep {
                    ms: Some(ms),
                    fuel: Some(fuel),
                    ..step(id, neuro, if ok { "ok" } else { "failed" })
                });
            }
            EventData::Usage(call) => steps.push(TraceStep {
                ms: Some(call.ms),
                usage: Some(Total::from(&call)),
                model: Some(call.model),
                ..step(call.id, call.neuro, "ok")
            }),
            EventData::TaskDone { .. } => running
                .drain()
                .for_each(|(_, place)| steps[place].status = "interrupted".into()),
            _ => {}
        }
    }
    steps
}

impl fmt::Display for Trace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Task {
            turn,
            text: message,
            status,
            ms,
            ..
        } = &self.task;
        write!(
            formatter,
            "Turn {turn}, {status}: {}",
            text::shorten(&text::one_line(message), 60)
        )?;
        let name = |step: &TraceStep| {
            let lane = step
                .lane
                .as_ref()
                .map(|lane| format!("{lane} › "))
                .unwrap_or_default();
            text::one_line(&format!(
                "{lane}{} {}",
                step.id,
                step.model.as_ref().unwrap_or(&step.neuro)
            ))
        };
        let width = self
            .steps
            .iter()
            .map(|step| name(step).chars().count())
            .max()
            .unwrap_or(0)
            .min(40);
        for step in &self.steps {
            let tokens = step.usage.map(|usage| {
                format!(
                    "{} tokens in, {} out",
                    usage.input_tokens, usage.output_tokens
                )
            });
            let cost: Vec<String> = [
                step.ms.map(|ms| format!("{ms:.1} ms")),
                step.fuel.map(|fuel| format!("{fuel} fuel")),
                tokens,
            ]
            .into_iter()
            .flatten()
            .collect();
            write!(
                formatter,
                "\n  {}",
                format!(
                    "{:<width$}  {:<7} {}",
                    name(step),
                    step.status,
                    cost.join(", ")
                )
                .trim_end()
            )?;
            let Reach {
                read,
                written,
                hosts,
                workers,
            } = &step.reach;
            for (verb, places) in [
                ("ran on", workers),
                ("read", read),
                ("wrote", written),
                ("reached", hosts),
            ] {
                if !places.is_empty() {
                    write!(
                        formatter,
                        "\n      {verb} {}",
                        text::one_line(&text::some_of(&Vec::from_iter(places.iter().cloned())))
                    )?;
                }
            }
        }
        write!(formatter, "\nIn all: {ms} ms, {} fuel", self.fuel)?;
        if self.usage.model_calls > 0 {
            write!(formatter, ", {}", self.usage.tokens_and_cost())?;
        }
        if self.resumed > 0 {
            write!(formatter, "; resumed after Neo had stopped")
        } else {
            Ok(())
        }
    }
}
