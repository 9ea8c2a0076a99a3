//! Turns a turn's events into replies as they stream, and a trace of its nodes.

use std::time::{Duration, Instant};

use anstyle::Style;
use neo_events::{DebugStage, EventData, NodeDone, PlanGraph, Planned, Todo};
use neo_protocol::{FailureKind, TurnStatus, text};
use serde::Deserialize;

use super::events::ReceivedEvent;
use super::graph::Graph;
use super::previews;
use super::roles::ROLES;
use super::screen::Screen;
use super::slash::View;
use crate::output::{self, CYAN, DIM, GREEN, Line, RED, YELLOW};
use crate::progress;

/// A node that ends sooner gets only the line for its end.
const QUICK: Duration = Duration::from_millis(150);
/// The same in a pipe, where a line cannot be taken back.
const QUICK_IN_A_PIPE: Duration = Duration::from_millis(500);
const RUNNING_SHOWN: usize = 8;
const PRINTED_BYTES: usize = 4_096;

pub struct Transcript<'a> {
    view: &'a mut View,
    screen: Screen,
    began: Instant,
    /// The reply that is being streamed. Others wait until they are whole, so that two never mix.
    streaming: Option<Streaming>,
    /// Nodes whose deltas were passed over, so that their replies lack a start.
    skipped_streams: Vec<String>,
    /// What came while a reply was being streamed, and would have broken into it.
    held: Vec<ReceivedEvent>,
    running: Vec<(NodeLabel, Instant)>,
    /// What is being waited for, if that is not the model or a node.
    stall_reason: Option<String>,
    /// The line of reasoning that has not ended yet.
    thought: String,
    /// If not, a plan's faults are the person's own, and come as the reply.
    has_asked_a_model: bool,
}

struct Streaming {
    id: String,
    shown: String,
}

/// How a node is named in the trace.
struct NodeLabel {
    lane: Option<String>,
    id: String,
    neuro: String,
    subject: Option<String>,
    /// The end of what its command has printed so far.
    printed: String,
}

impl NodeLabel {
    fn new(lane: Option<&str>, id: &str, neuro: &str) -> Self {
        Self {
            lane: lane.map(str::to_owned),
            id: id.into(),
            neuro: neuro.into(),
            subject: None,
            printed: String::new(),
        }
    }
}

impl<'a> Transcript<'a> {
    pub fn new(view: &'a mut View, screen: Screen) -> Self {
        let (skipped_streams, held, running) = Default::default();
        Self {
            view,
            screen,
            began: Instant::now(),
            streaming: None,
            skipped_streams,
            held,
            running,
            stall_reason: None,
            thought: String::new(),
            has_asked_a_model: false,
        }
    }

    pub fn show(&mut self, event: &ReceivedEvent) {
        let Some(streaming) = &mut self.streaming else {
            return self.show_between_streams(event);
        };
        let is_top_level = event.lane.is_none();
        let stream_broke_off = match &event.data {
            Some(EventData::NodeDone(done)) => is_top_level && done.id == streaming.id,
            Some(EventData::TaskDone { .. } | EventData::Debug(_)) => is_top_level,
            _ => false,
        };
        match &event.data {
            _ if stream_broke_off => {
                self.end_stream();
                self.show(event);
            }
            Some(EventData::AssistantDelta { id, text }) if is_top_level && *id == streaming.id => {
                self.screen.stream(text);
                streaming.shown += text;
            }
            Some(EventData::Assistant(whole))
                if whole.trim_start().starts_with(streaming.shown.trim()) =>
            {
                let rest = whole
                    .trim_start()
                    .strip_prefix(streaming.shown.trim_start());
                self.screen.stream(rest.unwrap_or_default());
                self.end_stream();
                self.show_raw(event);
            }
            Some(EventData::AssistantDelta { id, .. }) if !self.skipped_streams.contains(id) => {
                self.skipped_streams.push(id.clone())
            }
            Some(EventData::AssistantDelta { .. } | EventData::Thinking { .. }) => {}
            _ => self.held.push(event.clone()),
        }
    }

    /// Brings the screen up to date. Call it several times a second.
    pub fn refresh(&mut self, typed: Vec<Line>) {
        if !self.screen.is_drawn {
            let is_slow = |(_, began): &mut (NodeLabel, Instant)| {
                self.streaming.is_none() && began.elapsed() > QUICK_IN_A_PIPE
            };
            let slow: Vec<_> = self.running.extract_if(.., is_slow).collect();
            return slow
                .iter()
                .for_each(|(node, _)| self.screen.aside(node_line((DIM, '…'), node, "running")));
        }
        let spinner = (CYAN, progress::frame(self.began.elapsed()));
        let seconds = |since: &Instant| format!("{:.1} s", since.elapsed().as_secs_f64());
        let slow = self
            .running
            .iter()
            .filter(|(_, began)| began.elapsed() > QUICK);
        let mut status: Vec<Line> = slow
            .take(RUNNING_SHOWN)
            .map(|(node, began)| node_line(spinner, node, &seconds(began)))
            .collect();
        if status.len() == RUNNING_SHOWN && self.running.len() > RUNNING_SHOWN {
            status.push(vec![(
                DIM,
                format!("  and {} more", self.running.len() - RUNNING_SHOWN),
            )]);
        }
        if let Some((node, _)) = self
            .running
            .iter()
            .rfind(|(node, _)| !node.printed.is_empty())
        {
            status.extend(previews::output_end(&node.printed));
        }
        let is_idle = status.is_empty() && self.streaming.is_none() && self.began.elapsed() > QUICK;
        if let Some(what) = self
            .stall_reason
            .as_deref()
            .or(is_idle.then_some("Working"))
        {
            let text = format!(" {what}  {}  (Ctrl-C cancels)", seconds(&self.began));
            status.push(vec![(spinner.0, spinner.1.into()), (DIM, text)]);
        }
        if !self.thought.trim().is_empty() {
            let start = self.thought.ceil_char_boundary(
                self.thought
                    .len()
                    .saturating_sub(output::screen_size().0.saturating_sub(4)),
            );
            status.insert(0, thought_line(&self.thought[start..]));
        }
        status.extend(typed);
        self.screen.draw(status);
    }

    pub fn set_stall_reason(&mut self, what: Option<String>) {
        if let Some(what) = what
            .as_ref()
            .filter(|_| !self.screen.is_drawn && self.stall_reason.is_none())
        {
            output::warning(what);
        }
        self.stall_reason = what;
    }

    pub fn warn(&mut self, message: &str) {
        self.screen
            .aside(vec![(YELLOW, format!("⚠ {}", text::one_line(message)))]);
    }

    /// Shows the lines of reasoning that are whole.
    fn think(&mut self, more: &str) {
        self.thought += more;
        let whole: String = self
            .thought
            .drain(..self.thought.rfind('\n').map_or(0, |end| end + 1))
            .collect();
        whole
            .lines()
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| self.screen.aside(thought_line(line)));
    }

    /// Shows all that is left, before a prompt.
    pub fn flush(&mut self) {
        while self.streaming.is_some() {
            self.end_stream();
        }
        self.screen.flush();
    }

    fn end_stream(&mut self) {
        self.streaming = None;
        self.screen.end_reply();
        std::mem::take(&mut self.held)
            .iter()
            .for_each(|event| self.show(event));
    }

    fn show_raw(&mut self, event: &ReceivedEvent) {
        let is_a_delta = matches!(
            event.data,
            Some(EventData::AssistantDelta { .. } | EventData::Thinking { .. })
        );
        if self.view.shows_events && !is_a_delta {
            let data = output::escaped(&text::shorten(&event.raw.data.to_string(), 2_000));
            self.screen
                .aside(vec![(DIM, format!("[{}] {data}", event.raw.topic))]);
        }
    }

    fn show_between_streams(&mut self, event: &ReceivedEvent) {
        self.think(match &event.data {
            Some(EventData::Thinking { content, .. }) => content,
            _ => "\n",
        });
        self.show_raw(event);
        let Some(data) = &event.data else { return };
        let lane = event.lane.as_deref();
        let lane_name = || text::one_line(lane.unwrap_or_default());
        match data {
            EventData::Usage(_) => self.has_asked_a_model = true,
            EventData::Warning { message, .. } => self.warn(message),
            EventData::Resumed {} => self.note("Neo had stopped here, and goes on.".into()),
            EventData::Steer(message) => self.screen.aside(vec![
                (CYAN, "› ".into()),
                (
                    output::PLAIN,
                    text::shorten(&text::one_line(message), 300).into(),
                ),
            ]),
            EventData::Compaction { messages, .. } => {
                self.note(format!("Compacted {messages} messages."))
            }
            EventData::StepsCompaction { steps, .. } => {
                self.note(format!("Compacted {steps} steps."))
            }
            EventData::LaneStart { text: goal, .. } => self.screen.aside(vec![
                (CYAN, "↳".into()),
                (
                    DIM,
                    format!(
                        " {} {}",
                        lane_name(),
                        text::shorten(&text::one_line(goal), 100)
                    ),
                ),
            ]),
            EventData::LaneSaid {
                text: notice,
                notice: true,
            }
            | EventData::LaneDone {
                notice: Some(notice),
                ..
            } => self.screen.aside(vec![(
                YELLOW,
                format!("  {} {}", lane_name(), text::one_line(notice)),
            )]),
            EventData::Assistant(reply) => {
                self.screen.stream(reply.trim_end());
                self.screen.end_reply();
            }
            EventData::AssistantDelta { id, text }
                if !self.skipped_streams.contains(id) && !text.trim().is_empty() =>
            {
                self.streaming = Some(Streaming {
                    id: id.clone(),
                    shown: String::new(),
                });
                self.show(event);
            }
            EventData::Debug(DebugStage::Plan(planned)) => self.show_planned(planned, lane),
            EventData::NodeStart { id, neuro, subject } => {
                let node = NodeLabel {
                    subject: subject.clone(),
                    ..NodeLabel::new(lane, id, neuro)
                };
                self.running.push((node, Instant::now()));
            }
            EventData::NodeLogDelta { id, logs, .. } => {
                if let Some((node, _)) = self
                    .running
                    .iter_mut()
                    .find(|(node, _)| node.id == *id && node.lane.is_none())
                {
                    node.printed += logs;
                    node.printed.drain(
                        ..node
                            .printed
                            .ceil_char_boundary(node.printed.len().saturating_sub(PRINTED_BYTES)),
                    );
                }
            }
            EventData::NodeDone(done) => self.show_node_done(done, lane),
            EventData::NodeInterrupted {
                id, neuro, what, ..
            } => {
                let detail = format!("cut off during {}", text::one_line(what));
                self.screen.aside(node_line(
                    (YELLOW, '!'),
                    &NodeLabel::new(lane, id, neuro),
                    &detail,
                ));
            }
            EventData::NodeSkipped { id, neuro, reason } => {
                let detail = format!("skipped, since {}", text::one_line(reason));
                self.screen.aside(node_line(
                    (DIM, '-'),
                    &NodeLabel::new(lane, id, neuro),
                    &detail,
                ));
            }
            EventData::NodeLog { id, logs, .. } => {
                let id = text::one_line(id);
                for line in logs.lines() {
                    self.note(format!("  {id} │ {line}"));
                }
            }
            EventData::TaskDone {
                status: TurnStatus::Cancelled,
                ..
            } => self.note("Cancelled.".into()),
            EventData::TaskDone {
                status: TurnStatus::Interrupted,
                ..
            } => self.screen.aside(vec![(RED, "Interrupted.".into())]),
            _ => {}
        }
    }

    fn note(&mut self, line: String) {
        self.screen.aside(vec![(DIM, line)]);
    }

    fn show_node_done(&mut self, done: &NodeDone, lane: Option<&str>) {
        let started = self
            .running
            .extract_if(.., |(node, _)| {
                node.id == done.id && node.lane.as_deref() == lane
            })
            .last();
        let node = started.map_or_else(
            || NodeLabel::new(lane, &done.id, &done.neuro),
            |(node, _)| node,
        );
        let cost = output::cost(done.ms, done.fuel);
        let bad_exit = previews::bad_exit(done);
        let fault = done
            .failure()
            .map(|failure| failure.kind.as_str().to_owned())
            .or(bad_exit.clone());
        let mut lines = vec![match fault {
            None => node_line((GREEN, '✓'), &node, &cost),
            Some(fault) => node_line((RED, '✗'), &node, &format!("{fault}, {cost}")),
        }];
        // A direct call's output is its reply.
        if bad_exit.is_some() && self.has_asked_a_model {
            let printed =
                ["stdout", "stderr"].map(|name| done.out[name].as_str().unwrap_or_default());
            lines.extend(previews::output_end(&printed.join("\n")));
        }
        // The model is told of a tool's failure, and the person gets no notice of it.
        if let Some(failure) = done.failure().filter(|failure| {
            node.subject.is_some()
                && failure.kind != FailureKind::Denied
                && failure.kind != FailureKind::Cancelled
        }) {
            lines.extend(previews::output_end(
                failure.message.lines().next().unwrap_or_default(),
            ));
        }
        lines.extend(
            done.diff
                .iter()
                .filter(|_| self.screen.is_drawn)
                .flat_map(|diff| previews::diff(diff)),
        );
        lines.into_iter().for_each(|line| self.screen.aside(line));
        if done.neuro == ROLES.todo_list && lane.is_none() {
            #[derive(Default, Deserialize)]
            struct TodoList {
                items: Vec<Todo>,
            }
            for todo in TodoList::deserialize(&done.out).unwrap_or_default().items {
                let style = if todo.is_open() { output::PLAIN } else { DIM };
                self.screen
                    .aside(vec![(style, format!("  {}", todo.line()))]);
            }
        }
    }

    fn show_planned(&mut self, planned: &Planned, lane: Option<&str>) {
        if let Some(flow) = planned
            .plan
            .flow
            .as_ref()
            .filter(|_| lane.is_none() && !planned.literal)
        {
            self.show_graph(flow);
        }
        if let Some(fault) = planned.faults.first().filter(|_| self.has_asked_a_model) {
            self.screen.aside(vec![
                (RED, "✗".into()),
                (
                    DIM,
                    format!(
                        " not run: {}",
                        text::shorten(&text::one_line(&fault.message), 200)
                    ),
                ),
            ]);
        }
        let asked_later = planned.asked_later.as_deref().unwrap_or_default();
        for flow in planned
            .flows
            .iter()
            .filter(|flow| asked_later.contains(&flow.node))
        {
            let warning = format!("⚠ {}. Neo will ask first.", text::one_line(&flow.sentence));
            self.screen.aside(vec![(YELLOW, warning)]);
        }
    }

    fn show_graph(&mut self, flow: &PlanGraph) {
        let Some(graph) = Graph::of(flow) else { return };
        if self.view.draws_plans && graph.has_several_nodes() {
            graph
                .drawn(output::screen_size().0)
                .into_iter()
                .for_each(|line| self.screen.aside(line));
            self.screen.flush();
        }
        self.view.last_plan = Some(graph);
    }
}

fn thought_line(thought: &str) -> Line {
    vec![(DIM, format!("┊ {}", text::one_line(thought)))]
}

fn node_line((style, mark): (Style, char), node: &NodeLabel, detail: &str) -> Line {
    let lane = node
        .lane
        .as_ref()
        .map(|lane| format!("{} › ", text::one_line(lane)))
        .unwrap_or_default();
    let subject = node
        .subject
        .as_ref()
        .map(|subject| format!(" {}", text::one_line(subject)))
        .unwrap_or_default();
    let name = format!(
        "{} {}",
        text::one_line(&node.id),
        text::one_line(&node.neuro)
    );
    vec![
        (style, mark.into()),
        (DIM, format!(" {lane}{name}{subject}  {detail}")),
    ]
}
