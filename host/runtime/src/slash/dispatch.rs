//! Tells a command from any other message, and hands it to its handler.

use neo_events::NewEvent;
use neo_protocol::{Failure, limits};

use super::context::CommandContext;
use super::table::{ONCE_ONLY, form_of, unknown_command};
use super::{conversation, files, settings};
use crate::exec::ActiveTurn;
use crate::settings::Settings;
use crate::switching::{self, plain_words};

/// Whether it is a command, or asks in plain words for another profile.
pub(crate) fn is_for_a_person(settings: &Settings, message: &str) -> bool {
    form_of(message).is_some()
        || plain_words::switch(message.trim(), || settings.profiles.names()).is_some()
}

/// The events that answer the message, if it is a command.
pub(crate) async fn run(
    context: &CommandContext<'_>,
    message: &str,
) -> Result<Option<Vec<NewEvent>>, Failure> {
    let CommandContext {
        executor,
        turn,
        state,
        ..
    } = context;
    let message = message.trim();
    if !message.starts_with('/') {
        let settings = &executor.host.settings.current();
        let switch = plain_words::switch(message, || settings.profiles.names());
        return switch
            .map(|switch| switching::profile::apply(settings, state, &switch, turn.from))
            .transpose();
    }
    if let Some(failure) = unknown_command(message, &[]) {
        turn.log.pending.lock().is_command = true;
        return Err(failure);
    }
    let Some(form) = form_of(message) else {
        return Ok(None);
    };
    let name = form.split(' ').next().unwrap_or(form);
    let rest = message[name.len()..].trim();
    let mut words = rest.split_whitespace();
    let runs_a_workflow = name == "/workflow"
        && words
            .next()
            .is_some_and(|verb| verb.eq_ignore_ascii_case("run"))
        && words.next().is_some();
    turn.log.pending.lock().is_command = !runs_a_workflow;
    // These call neuros, so each is a turn like any other.
    if runs_a_workflow || name == "/compact" {
        return Ok(None);
    }
    if message.len() > limits::COMMAND_BYTES {
        return Err(Failure::invalid_input(format!(
            "a command is {} at most",
            limits::size(limits::COMMAND_BYTES)
        )));
    }
    if let Some(past) = turn.past().filter(|past| past.has_spoken) {
        past.take_intent(name);
        return Ok(Some(Vec::new()));
    }
    if ONCE_ONLY.contains(&name) {
        begin_once(turn, name).await?;
    }
    let mut events = settings::handle(context, name, rest).await?;
    if events.is_none() {
        events = files::handle(context, name, rest).await?;
    }
    if events.is_none() {
        events = Box::pin(conversation::handle(context, name, rest)).await?;
    }
    events
        .map(Some)
        .ok_or_else(|| Failure::invalid_input(format!("write it as `{form}`")))
}

async fn begin_once(turn: &ActiveTurn, command: &str) -> Result<(), Failure> {
    if turn
        .past()
        .and_then(|past| past.take_intent(command))
        .is_some()
    {
        turn.log.mark_interrupted();
        return Err(Failure::failed(format!(
            "Neo stopped during {command}, so it may or may not be done; /log and /history show that"
        )));
    }
    // Its effect is in the database too, and so cannot outlast this note. That spares a sync.
    turn.log.record_intent(command, command, false).await
}
