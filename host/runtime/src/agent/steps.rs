//! A turn's steps, as its planner is shown them. A step is one answer with all that came of it, and is
//! kept or compacted whole, so a tool call is never parted from its result.

use neo_events::Todo;
use neo_plan::Fault;
use neo_protocol::{json, limits};
use serde::Serialize;
use serde_json::Value;

use crate::exec::excerpt;
use crate::exec::{RunContext, catalogue};

/// However many results a step has.
const SMALLEST_RESULT_BYTES: usize = 200;
const PASSED_ON_BYTES: usize = 2_000;

pub(super) struct Steps {
    /// With the messages of the steps that were compacted, since a person's words are kept as they are.
    pub goal: String,
    /// Of those steps.
    pub summary: Option<String>,
    earlier: Vec<PlannerStep>,
    last: PlannerStep,
    /// All that there have been.
    pub count: usize,
}

#[derive(Default, Serialize)]
pub(super) struct PlannerStep {
    /// What the planner gave as `note`.
    note: Value,
    results: Vec<Value>,
    pub faults: Vec<Fault>,
    /// The open todos that the planner is being sent back to.
    pub unfinished: Vec<Todo>,
    /// What the person said meanwhile.
    pub messages: Vec<String>,
    /// Its results' places in the run's results.
    #[serde(skip)]
    nodes: std::ops::Range<usize>,
    /// The room that they were cut for, and the bytes that the step then had.
    #[serde(skip)]
    fitted: Option<(usize, usize)>,
}

impl PlannerStep {
    fn bytes(&self) -> usize {
        self.fitted.map_or(0, |(_, bytes)| bytes)
    }

    fn is_empty(&self) -> bool {
        self.note.is_null() && self.results.is_empty() && self.messages.is_empty()
    }
}

impl Steps {
    pub fn new(goal: &str) -> Self {
        Self {
            goal: goal.to_owned(),
            summary: None,
            earlier: Vec::new(),
            last: PlannerStep::default(),
            count: 0,
        }
    }

    pub fn last(&mut self) -> &mut PlannerStep {
        self.last.fitted = None;
        &mut self.last
    }

    pub fn begin(&mut self, note: Value, ended: usize) {
        let before = std::mem::replace(
            &mut self.last,
            PlannerStep {
                note,
                nodes: ended..ended,
                ..PlannerStep::default()
            },
        );
        self.earlier.extend((!before.is_empty()).then_some(before));
        self.count += 1;
    }

    /// Takes in the new results, and cuts each step's to its part of the room. The same room gives the
    /// same text, so a prompt's start stays as it was.
    pub fn fit(&mut self, run: &RunContext, available: usize) {
        self.last().nodes.end = run.results.ended();
        for step in self
            .earlier
            .iter_mut()
            .chain([&mut self.last])
            .filter(|step| step.fitted.is_none_or(|(fitted, _)| fitted > available))
        {
            let whole = catalogue::results_for_a_model(run, step.nodes.clone());
            let each = excerpt::share(
                whole
                    .iter()
                    .map(|entry| json::length(&entry["out"]))
                    .collect(),
                available / 3,
            );
            let each = each.clamp(
                SMALLEST_RESULT_BYTES,
                limits::SHOWN_RESULT_BYTES.min(available / 3),
            );
            step.results = whole
                .into_iter()
                .map(|entry| excerpt::result(entry, each))
                .collect();
            step.fitted = Some((available, json::length(&serde_json::json!(step))));
        }
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(PlannerStep::bytes).sum::<usize>()
            + self.summary.as_ref().map_or(0, String::len)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &PlannerStep> {
        self.earlier
            .iter()
            .chain([&self.last])
            .filter(|step| !step.is_empty())
    }

    pub fn results(&self) -> Value {
        self.iter().flat_map(|step| step.results.clone()).collect()
    }

    /// An output that only went to another node is cut to its start, and so are the params that it filled.
    pub fn results_for_a_reply(&self, run: &RunContext) -> Value {
        let shorten = |mut entry: Value| {
            entry["params"] = excerpt::of(&entry["params"], PASSED_ON_BYTES);
            match entry["id"]
                .as_str()
                .is_some_and(|id| run.results.was_passed_on(id))
            {
                true => excerpt::result(entry, PASSED_ON_BYTES),
                false => entry,
            }
        };
        self.iter()
            .flat_map(|step| step.results.clone())
            .map(shorten)
            .collect()
    }

    /// How many of the oldest must go for the rest to fit in `bytes`. The latest has `more` besides,
    /// since the planner has not seen it yet.
    pub fn too_many(&self, bytes: usize, more: usize) -> usize {
        let mut used = 0;
        let mut available = bytes + more;
        let fits = |step: &&PlannerStep| {
            used += step.bytes();
            used <= std::mem::replace(&mut available, bytes)
        };
        self.iter().count() - self.iter().rev().take_while(fits).count()
    }

    pub fn replace_oldest(&mut self, count: usize, summary: String) {
        let takes_the_last = count > self.earlier.len();
        let mut gone: Vec<PlannerStep> = self
            .earlier
            .drain(..count.min(self.earlier.len()))
            .collect();
        if takes_the_last {
            let end = self.last.nodes.end;
            gone.push(std::mem::replace(
                &mut self.last,
                PlannerStep {
                    nodes: end..end,
                    ..PlannerStep::default()
                },
            ));
        }
        gone.iter()
            .flat_map(|step| &step.messages)
            .for_each(|message| self.goal += &format!("\n\n{message}"));
        self.summary = Some(summary);
    }
}
