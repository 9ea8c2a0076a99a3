//! The commands that show changes to files, and take them back.

use neo_protocol::text::fenced;

use super::context::{CommandContext, Handled, reply};
use crate::undo::{Direction, LogEntry};

const LOGGED: u32 = 20;

pub(super) async fn handle(context: &CommandContext<'_>, name: &str, rest: &str) -> Handled {
    let undo = &context.executor.host.undo;
    let (flags, words): (Vec<&str>, Vec<&str>) = rest
        .split_whitespace()
        .partition(|word| word.eq_ignore_ascii_case("--force"));
    let force = !flags.is_empty();
    let id = match words[..] {
        [] => None,
        [id] if id.parse::<i64>().is_ok() => id.parse().ok(),
        _ => return Ok(None),
    };
    match name {
        "/log" if rest.is_empty() => {
            reply(fenced(&LogEntry::list(&undo.entries(LOGGED).await?), ""))
        }
        "/diff" if !force => reply(fenced(&undo.diff(id, None).await?.diff, "diff")),
        "/undo" => reply(undo.restore(Direction::Undo, id, force).await?.to_string()),
        "/redo" => reply(undo.restore(Direction::Redo, id, force).await?.to_string()),
        _ => Ok(None),
    }
}
