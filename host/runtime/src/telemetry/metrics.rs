//! Counts of what this process has done, for Prometheus.

use neo_events::ModelCall;
use neo_policy::sandbox::WorkerInfo;
use neo_protocol::Failure;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];

pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    seconds: Histogram,
    fuel: Counter,
    turns: Family<Labels<1>, Counter>,
    tokens: Family<Labels<2>, Counter>,
    conversations: Gauge,
    questions: Gauge,
    worker_calls: Family<Labels<1>, Counter>,
    worker_slots: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let seconds = Histogram::new(exponential_buckets(0.0001, 4.0, 11));
        let mut own = Self {
            registry: Registry::with_prefix("neo"),
            calls: Family::default(),
            seconds,
            fuel: Counter::default(),
            turns: Family::default(),
            tokens: Family::default(),
            conversations: Gauge::default(),
            questions: Gauge::default(),
            worker_calls: Family::default(),
            worker_slots: Family::default(),
        };
        own.registry.register(
            "calls",
            "Calls of neuros, by how they ended",
            own.calls.clone(),
        );
        own.registry
            .register("call_seconds", "How long calls took", own.seconds.clone());
        own.registry
            .register("fuel", "Fuel that calls burned", own.fuel.clone());
        own.registry
            .register("turns", "Turns that ended", own.turns.clone());
        own.registry.register(
            "model_tokens",
            "Tokens to and from models",
            own.tokens.clone(),
        );
        own.registry.register(
            "busy_conversations",
            "Conversations with a turn running",
            own.conversations.clone(),
        );
        own.registry.register(
            "open_questions",
            "Questions that wait for an answer",
            own.questions.clone(),
        );
        own.registry.register(
            "worker_calls",
            "Calls that each worker took",
            own.worker_calls.clone(),
        );
        own.registry.register(
            "worker_slots",
            "Slots of each worker that answers now",
            own.worker_slots.clone(),
        );
        own
    }

    /// In the OpenMetrics text format.
    pub fn encode(
        &self,
        busy_conversations: usize,
        open_questions: usize,
        workers: Vec<WorkerInfo>,
    ) -> Result<String, Failure> {
        self.conversations.set(busy_conversations as i64);
        self.questions.set(open_questions as i64);
        self.worker_slots.clear();
        for worker in workers {
            self.worker_slots
                .get_or_create(&[("worker", worker.name)])
                .inc_by(worker.slots.into());
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .map_err(Failure::bug)?;
        Ok(text)
    }

    pub fn ran_on(&self, worker: &str) {
        self.worker_calls
            .get_or_create(&[("worker", worker.into())])
            .inc();
    }

    pub fn call(&self, neuro: &str, outcome: &str, seconds: f64, fuel: u64) {
        tracing::debug!(neuro, outcome, seconds, fuel, "call");
        self.calls
            .get_or_create(&[("neuro", neuro.into()), ("outcome", outcome.into())])
            .inc();
        self.seconds.observe(seconds);
        self.fuel.inc_by(fuel);
    }

    pub fn turn(&self, turn: neo_protocol::TurnId, status: &str) {
        tracing::info!(turn = turn.0, status, "turn");
        self.turns.get_or_create(&[("status", status.into())]).inc();
    }

    pub fn model_call(
        &self,
        ModelCall {
            model, usage, ms, ..
        }: &ModelCall,
    ) {
        tracing::info!(
            model,
            input_tokens = usage.input_tokens,
            output_tokens = usage.output_tokens,
            ms,
            "model call"
        );
        // A person typed the name, and the library writes a label as it is.
        let model: String = model
            .chars()
            .map(|c| {
                if c == '"' || c == '\\' || c.is_control() {
                    '_'
                } else {
                    c
                }
            })
            .collect();
        for (direction, tokens) in [
            ("input", usage.input_tokens),
            ("output", usage.output_tokens),
        ] {
            self.tokens
                .get_or_create(&[("model", model.clone()), ("direction", direction.into())])
                .inc_by(tokens);
        }
    }
}
