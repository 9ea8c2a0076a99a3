//! The commands that show or change a conversation's profile, mode and model, and the answers that stand.

use neo_protocol::text;

use super::context::{CommandContext, Handled, reply};
use crate::approvals::standing::{self, StandingAnswer};
use crate::switching::{Switch, model, profile};

/// `rest` is all after the command's name, as it was typed.
pub(super) async fn handle(context: &CommandContext<'_>, name: &str, rest: &str) -> Handled {
    let CommandContext {
        executor,
        turn,
        state,
        ..
    } = context;
    let settings = &executor.host.settings.current();
    let lowered = rest.to_lowercase();
    let events = match (name, &lowered.split_whitespace().collect::<Vec<_>>()[..]) {
        ("/help", []) => return reply(super::table::help(&settings.roles.examples.call)),
        ("/answers", _) => return answers(context, rest).await,
        ("/profile", []) => return reply(format!("Current profile: {}", state.profile)),
        ("/profile", _) => {
            profile::choose_by_name(settings, state, &text::one_line(rest), turn.from)
        }
        ("/dev", [word @ ("on" | "off")]) => {
            profile::apply(settings, state, &Switch::Dev(*word == "on"), turn.from)
        }
        ("/mode", []) => return reply(format!("Current mode: {}", settings.mode_in(state))),
        ("/mode", [mode]) => profile::choose_mode(settings, state, mode, turn.from),
        ("/model", []) => return reply(model::describe_model(settings, state)?),
        ("/model", [_]) => model::choose_model(settings, state, rest),
        ("/provider", []) => return reply(model::describe_provider(settings, state)),
        ("/provider", [_]) => model::choose_provider(settings, state, rest),
        ("/effort", []) => return reply(model::describe_effort(settings, state)),
        ("/effort", [level]) => model::choose_effort(settings, state, level),
        _ => return Ok(None),
    };
    events.map(Some)
}

async fn answers(context: &CommandContext<'_>, rest: &str) -> Handled {
    let store = &context.executor.host.store;
    match rest.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] => reply(text::fenced(
            &StandingAnswer::list(&standing::list(store).await?),
            "",
        )),
        ["revoke", id] => reply(text::fenced(
            &standing::revoke(store, id).await?.taken_back(),
            "",
        )),
        _ => Ok(None),
    }
}
