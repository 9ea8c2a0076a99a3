//! Brings the MCP servers' tools up to date before a planner is shown them.

use neo_events::EventData;
use neo_protocol::FailureKind;

use super::stop::{Stop, unless_cancelled};
use crate::exec::RunContext;
use crate::exec::ask::{can_ask, propose};
use crate::settings::Authority;

pub(super) async fn take_in(run: &RunContext) -> Result<(), Stop> {
    let servers = &run.host.tool_servers;
    unless_cancelled(run, servers.ask_new_ones()).await??;
    // Anyone else could not say yes, and their turn would only wait.
    let is_the_owners = run.turn.iter().any(|turn| turn.from == Authority::Owner);
    for changed in servers.changes() {
        let name = changed.server.clone();
        if !is_the_owners || !can_ask(run) {
            servers.warn(format!(
                "mcp:{name} has changed its tools; `neo mcp accept {name}` shows them"
            ));
            continue;
        }
        match propose(run, ("mcp", &name), "take them", changed.in_words()).await {
            Err(failure) if failure.kind == FailureKind::Cancelled => return Err(Stop::Cancelled),
            answer => servers.decide(changed, answer.is_ok()).await?,
        }
    }
    for message in servers.take_warnings() {
        let (id, neuro) = Default::default();
        run.emit(EventData::Warning { id, neuro, message }).await?;
    }
    Ok(())
}
