//! Changes the model that a conversation asks, and how hard it thinks.

use neo_events::{ChosenModel, ConversationState, NewEvent};
use neo_protocol::Failure;
use neo_protocol::model::Effort;

use crate::settings::Settings;

pub(crate) fn describe_model(
    settings: &Settings,
    state: &ConversationState,
) -> Result<String, Failure> {
    let Some(model) = settings.model_in(state)? else {
        return Ok(neo_model::NO_MODEL.into());
    };
    let others: Vec<String> = settings
        .models
        .known()
        .iter()
        .filter(|name| *name != model.name())
        .map(|name| format!("`{name}`"))
        .collect();
    let others = if others.is_empty() {
        String::new()
    } else {
        format!("\n\nAlso set up: {}.", others.join(", "))
    };
    Ok(format!(
        "Current model: `{}`, with a context of {} tokens.{others}",
        model.name(),
        model.window()
    ))
}

pub(crate) fn describe_provider(settings: &Settings, state: &ConversationState) -> String {
    let provider = provider_in(settings, state).unwrap_or_else(|| "none".into());
    format!(
        "Current provider: {provider}\n\nThe providers are {}.",
        settings.models.provider_names().join(", ")
    )
}

/// A name with no provider in it is one of the current provider's.
pub(crate) fn choose_model(
    settings: &Settings,
    state: &ConversationState,
    typed: &str,
) -> Result<Vec<NewEvent>, Failure> {
    let name = match provider_in(settings, state) {
        Some(provider) if !typed.contains('/') => format!("{provider}/{typed}"),
        _ => typed.to_owned(),
    };
    settings.models.get(&name).map_err(Failure::invalid_input)?;
    let told = NewEvent::notice(format!("This conversation now uses `{name}`."));
    Ok(vec![
        told,
        NewEvent::new(ConversationState {
            model: Some(ChosenModel {
                name,
                over: settings.models.chosen(),
            }),
            ..state.clone()
        }),
    ])
}

pub(crate) fn choose_provider(
    settings: &Settings,
    state: &ConversationState,
    provider: &str,
) -> Result<Vec<NewEvent>, Failure> {
    choose_model(
        settings,
        state,
        &settings
            .models
            .default_of(provider)
            .map_err(Failure::invalid_input)?,
    )
}

pub(crate) fn choose_effort(
    settings: &Settings,
    state: &ConversationState,
    level: &str,
) -> Result<Vec<NewEvent>, Failure> {
    level.parse::<Effort>().map_err(Failure::invalid_input)?;
    let next = ConversationState {
        effort: Some(level.into()),
        ..state.clone()
    };
    Ok(vec![
        NewEvent::notice(describe_effort(settings, &next)),
        NewEvent::new(next),
    ])
}

pub(crate) fn describe_effort(settings: &Settings, state: &ConversationState) -> String {
    format!(
        "Current effort: {}",
        settings
            .effort_in(state)
            .map_or("the model's own", Effort::name)
    )
}

fn provider_in(settings: &Settings, state: &ConversationState) -> Option<String> {
    Some(
        settings
            .model_in(state)
            .ok()??
            .name()
            .split_once('/')?
            .0
            .to_owned(),
    )
}
