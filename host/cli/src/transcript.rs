//! Shows a turn's events: replies on stdout as they stream, and a line for each node on stderr.

use anstyle::Style;
use neo_protocol::{Event, topic};
use serde_json::Value;

use crate::output::{self, DIM, RED};

#[derive(Default)]
pub struct Transcript {
    /// The reply that is being streamed. Others wait until they are whole, so that two never mix.
    streaming: Option<Streaming>,
    /// Nodes whose deltas were passed over, so that their replies lack a start.
    passed_over: Vec<Value>,
    /// What came while a reply was being streamed, and would have broken into it.
    held: Vec<Event>,
    /// The starts of running nodes that have not been mentioned.
    running: Vec<Value>,
}

struct Streaming {
    id: Value,
    shown: String,
}

impl Transcript {
    pub fn show(&mut self, event: &Event) {
        let data = &event.data;
        let Some(streaming) = &mut self.streaming else { return self.show_between_streams(event) };
        let is_own = data["id"] == streaming.id;
        match event.topic.as_str() {
            topic::ASSISTANT_DELTA if is_own => {
                output::text(text(&data["text"]));
                streaming.shown += text(&data["text"]);
            }
            topic::ASSISTANT if text(data).trim_start().starts_with(streaming.shown.trim()) => {
                let (whole, shown) = (text(data).trim_start(), streaming.shown.trim_start());
                let rest = whole.strip_prefix(shown).unwrap_or_default().to_owned();
                output::text(&rest);
                streaming.shown += &rest;
                self.end_stream();
            }
            // The stream broke off: its node has ended, or the whole turn has.
            topic::NODE_DONE | topic::TASK_DONE | topic::DEBUG
                if is_own || event.topic != topic::NODE_DONE =>
            {
                self.end_stream();
                self.show(event);
            }
            topic::ASSISTANT_DELTA if !self.passed_over.contains(&data["id"]) => {
                self.passed_over.push(data["id"].clone())
            }
            topic::ASSISTANT_DELTA | topic::THINKING => {}
            _ => self.held.push(event.clone()),
        }
    }

    /// For a lull: says what is being waited for. A quick node gets only the line for its end.
    pub fn show_running(&mut self) {
        if self.streaming.is_none() {
            self.running.drain(..).for_each(|start| node_line(DIM, "…", &start, "running"));
        }
    }

    pub fn end_stream(&mut self) {
        if self.streaming.take().is_some_and(|streaming| !streaming.shown.ends_with('\n')) {
            output::text("\n");
        }
        std::mem::take(&mut self.held).iter().for_each(|event| self.show(event));
    }

    fn show_between_streams(&mut self, event: &Event) {
        let data = &event.data;
        let node = |style, mark, detail: &str| node_line(style, mark, data, detail);
        match event.topic.as_str() {
            topic::ASSISTANT => output::line(text(data).trim_end()),
            topic::ASSISTANT_DELTA
                if !self.passed_over.contains(&data["id"]) && !text(&data["text"]).trim().is_empty() =>
            {
                self.streaming = Some(Streaming { id: data["id"].clone(), shown: String::new() });
                self.show(event);
            }
            topic::NODE_START => self.running.push(data.clone()),
            topic::NODE_DONE => {
                self.running.retain(|start| start["id"] != data["id"]);
                let cost =
                    output::cost(data["ms"].as_f64().unwrap_or(0.0), data["fuel"].as_u64().unwrap_or(0));
                match data["ok"] == true {
                    true => node(DIM, "✓", &cost),
                    false => node(RED, "✗", &format!("{}, {cost}", text(&data["out"]["error"]))),
                }
            }
            topic::NODE_SKIPPED => node(DIM, "-", &format!("skipped, since {}", one_line(&data["reason"]))),
            topic::NODE_LOG => text(&data["logs"])
                .lines()
                .for_each(|line| output::note(&format!("  {} │ {line}", one_line(&data["id"])))),
            topic::TASK_DONE if data["status"] == "cancelled" => output::note("Cancelled."),
            _ => {}
        }
    }
}

fn node_line(style: Style, mark: &str, node: &Value, detail: &str) {
    output::aside(style, &format!("{mark} {} {}  {detail}", one_line(&node["id"]), one_line(&node["neuro"])));
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn one_line(value: &Value) -> String {
    neo_protocol::text::one_line(text(value))
}
