//! `neo log`, `diff`, `undo` and `redo`.

use neo_protocol::Failure;
use neo_runtime::{Direction, LogEntry, Runtime};

use crate::args::{Global, RestoreArgs};
use crate::exit::Exit;
use crate::output;

pub async fn log(global: &Global, runtime: &Runtime, limit: u32) -> Result<Exit, Failure> {
    let entries = runtime.log(limit).await?;
    global.report(&entries, || LogEntry::list(&entries));
    Ok(Exit::Done)
}

pub async fn diff(global: &Global, runtime: &Runtime, id: Option<i64>) -> Result<Exit, Failure> {
    let diff = runtime.diff(id).await?;
    if global.json {
        output::json(&diff)
    } else {
        output::text(&diff.diff)
    }
    Ok(Exit::Done)
}

pub async fn restore(
    global: &Global,
    runtime: &Runtime,
    direction: Direction,
    args: RestoreArgs,
) -> Result<Exit, Failure> {
    let restored = runtime.restore(direction, args.id, args.force).await?;
    global.report(&restored, || restored.to_string());
    Ok(Exit::Done)
}
