//! `neo worker`.

use std::sync::Arc;

use neo_protocol::{Failure, limits};
use neo_remote::Worker;
use serde_json::json;

use crate::args::{Global, WorkerArgs};
use crate::exit::Exit;
use crate::{output, setup, signals};

pub async fn run(global: &Global, args: &WorkerArgs) -> Result<Exit, Failure> {
    let stop = signals::stop_token()?;
    let home = setup::home(global)?.create()?;
    let settings = global.broker.settings(&home)?;
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let slots = args.slots.unwrap_or(cores.min(limits::CONCURRENT_CALLS));
    let name = args.name.clone().unwrap_or_else(|| {
        let machine = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let plain: String = machine
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .take(40)
            .collect();
        format!("{plain}-{}", std::process::id())
    });
    settings
        .warning()
        .iter()
        .for_each(|warning| output::warning(warning));
    let sandbox = Arc::new(setup::local_sandbox(home.code_cache())?);
    let Some(worker) = stop
        .run_until_cancelled(Worker::join(sandbox, &settings, name.clone(), slots))
        .await
    else {
        return Ok(Exit::Done);
    };
    let worker = worker?;
    if global.json {
        output::json_line(&json!({ "name": name, "slots": slots }));
    } else {
        output::line(&format!(
            "The worker {name} takes calls from {}, {slots} at once",
            worker.broker()
        ));
    }
    worker
        .run(stop, args.drain.unwrap_or(limits::DRAIN_TIME), |problem| {
            output::warning(problem)
        })
        .await;
    Ok(Exit::Done)
}
