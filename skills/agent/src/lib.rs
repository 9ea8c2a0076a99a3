//! The tool-calling agent, and the neuros that only an agent needs. Each has its manifest in `neuros/`.

mod aids;
mod lasting;
mod step;
mod thread;
mod tools;

use neo_sdk::{Error, Result, Value};
use skill_shared::{call, host, neo};

fn run(params: Value) -> Result<Value> {
    match host(neo::own_name())?.as_str() {
        "agent" => call(step::take, params),
        "compact" => call(aids::compact, params),
        "todo" => aids::todo(&params),
        "task" => call(aids::task, params),
        "spawn_explorers" => call(aids::explore, params),
        "find_neuros" => call(aids::find, params),
        "read_result" => call(aids::read_on, params),
        "remember" => call(lasting::remember, params),
        "forget" => call(lasting::forget, params),
        "recall" => call(lasting::recall, params),
        "schedule" => lasting::schedule(&params),
        other => Err(Error::failed(format!("there is no code for `{other}`"))),
    }
}

neo_sdk::neuro!(run);
