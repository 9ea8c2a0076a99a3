//! Changes a conversation's profile or mode. The replies are the Python Neo's, word for word.

use neo_events::{ConversationState, NewEvent};
use neo_policy::Mode;
use neo_protocol::{Failure, text};

use crate::settings::{Authority, CODE_DEV, GENERAL, NEURO_DEV, Settings};

#[derive(Debug, PartialEq)]
pub(crate) enum Switch {
    /// `/profile NAME`.
    To(String),
    /// `/dev on` or `/dev off`.
    Dev(bool),
    /// Turns a profile on or off, in plain words.
    Toggle(String, bool),
}

impl Switch {
    /// The toggle that a classifier's label stands for.
    pub fn of_intent(intent: &str) -> Option<Self> {
        let (subject, position) = intent
            .split_once('_')
            .filter(|(_, end)| matches!(*end, "on" | "off"))?;
        let profiles = [("dev", NEURO_DEV), ("code", CODE_DEV), ("general", GENERAL)];
        let (_, profile) = profiles.into_iter().find(|(word, _)| *word == subject)?;
        Some(Self::Toggle(profile.into(), position == "on"))
    }

    /// The profile that it leads to, and what to say.
    fn outcome<'a>(&'a self, state: &'a ConversationState) -> (&'a str, String) {
        let now = state.profile.as_str();
        let title = |profile: &str| match profile {
            NEURO_DEV => "neuro-dev".to_owned(),
            CODE_DEV => "Code-dev".to_owned(),
            GENERAL => "General".to_owned(),
            other => format!("**{other}**"),
        };
        let switched = |profile: &'a str| (profile, format!("switched to profile **{profile}**."));
        let back = |profile: &'a str| match profile {
            GENERAL => (profile, "Back to general profile.".to_owned()),
            CODE_DEV => (profile, "Switched to code-dev profile.".to_owned()),
            _ => switched(profile),
        };
        let already = |profile, word| {
            (
                now,
                format!("{} profile is already {word}.", title(profile)),
            )
        };
        let before_dev = state
            .before_dev
            .as_deref()
            .filter(|_| now == NEURO_DEV)
            .unwrap_or(GENERAL);
        match self {
            Self::To(profile) => switched(profile),
            Self::Dev(true) => (NEURO_DEV, "neuro-dev profile enabled.".into()),
            Self::Dev(false) => back(before_dev),
            Self::Toggle(profile, true) if profile == now => already(profile, "enabled"),
            Self::Toggle(profile, true) => {
                (profile, format!("{} profile enabled.", title(profile)))
            }
            Self::Toggle(profile, false) => match profile.as_str() {
                CODE_DEV if now == GENERAL => already(GENERAL, "enabled"),
                CODE_DEV if now == CODE_DEV || now == NEURO_DEV => back(GENERAL),
                GENERAL if now == CODE_DEV => already(CODE_DEV, "disabled"),
                _ if profile != now => already(profile, "disabled"),
                GENERAL => back(CODE_DEV),
                _ => back(before_dev),
            },
        }
    }
}

/// The events that make the switch, and tell of it.
pub(crate) fn apply(
    settings: &Settings,
    state: &ConversationState,
    switch: &Switch,
    from: Authority,
) -> Result<Vec<NewEvent>, Failure> {
    let before_dev = state
        .before_dev
        .clone()
        .filter(|profile| settings.profiles.names().contains(profile));
    let state = &ConversationState {
        before_dev,
        ..state.clone()
    };
    let (profile, reply) = switch.outcome(state);
    let wanted = settings.profiles.get(profile)?;
    if profile == state.profile {
        return Ok(vec![NewEvent::notice(reply)]);
    }
    let mut next = ConversationState {
        profile: profile.to_owned(),
        ..state.clone()
    };
    next.before_dev = (profile == NEURO_DEV).then(|| state.profile.clone());
    next.model = next.model.filter(|_| wanted.model.is_none());
    if wanted.mode.is_some() {
        next = settings
            .launch
            .choosing(ConversationState { mode: None, ..next });
    }
    let mode = mode_after(settings, state, &next, from)?;
    let news = (mode != settings.mode_in(state)).then(|| now_in(mode));
    Ok([NewEvent::notice(reply)]
        .into_iter()
        .chain(news)
        .chain([NewEvent::new(next)])
        .collect())
}

pub(crate) fn choose_by_name(
    settings: &Settings,
    state: &ConversationState,
    typed: &str,
    from: Authority,
) -> Result<Vec<NewEvent>, Failure> {
    let Some(profile) = settings.profiles.meant_by(typed) else {
        let names: Vec<String> = settings.profiles.names().into_iter().collect();
        let reply = format!(
            "unknown profile '{typed}'.\n\nThe profiles are {}.",
            text::some_of(&names)
        );
        return Ok(vec![NewEvent::notice(reply)]);
    };
    apply(settings, state, &Switch::To(profile), from)
}

pub(crate) fn choose_mode(
    settings: &Settings,
    state: &ConversationState,
    name: &str,
    from: Authority,
) -> Result<Vec<NewEvent>, Failure> {
    let mode = name.parse().map_err(Failure::invalid_input)?;
    let next = settings.launch.choosing(ConversationState {
        mode: Some(mode),
        ..state.clone()
    });
    Ok(vec![
        now_in(mode_after(settings, state, &next, from)?),
        NewEvent::new(next),
    ])
}

fn mode_after(
    settings: &Settings,
    state: &ConversationState,
    next: &ConversationState,
    from: Authority,
) -> Result<Mode, Failure> {
    let current = settings.mode_in(state);
    let mode = settings.mode_in(next);
    let refusal = match from {
        Authority::Owner => return Ok(mode),
        _ if state.mode.is_none() && settings.profiles.last_readable(&state.profile).is_none() => {
            format!(
                "the profile `{}` cannot be read, so {mode} mode may be looser than its own",
                state.profile
            )
        }
        _ if mode.is_looser_than(current) => {
            format!("{mode} mode allows something that {current} mode does not")
        }
        _ => return Ok(mode),
    };
    Err(Failure::denied(refusal).remedy(
        "to choose it, type that at a terminal, send the server's token, or start Neo with --mode",
    ))
}

fn now_in(mode: Mode) -> NewEvent {
    NewEvent::notice(format!("This conversation is now in {mode} mode."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_toggle_has_the_originals_replies() {
        for (intent, now, to, reply) in [
            ("dev_on", GENERAL, NEURO_DEV, "neuro-dev profile enabled."),
            (
                "dev_on",
                NEURO_DEV,
                NEURO_DEV,
                "neuro-dev profile is already enabled.",
            ),
            (
                "dev_off",
                NEURO_DEV,
                CODE_DEV,
                "Switched to code-dev profile.",
            ),
            (
                "dev_off",
                GENERAL,
                GENERAL,
                "neuro-dev profile is already disabled.",
            ),
            ("code_on", GENERAL, CODE_DEV, "Code-dev profile enabled."),
            (
                "code_on",
                CODE_DEV,
                CODE_DEV,
                "Code-dev profile is already enabled.",
            ),
            ("code_off", CODE_DEV, GENERAL, "Back to general profile."),
            (
                "code_off",
                GENERAL,
                GENERAL,
                "General profile is already enabled.",
            ),
            ("general_on", CODE_DEV, GENERAL, "General profile enabled."),
            (
                "general_on",
                GENERAL,
                GENERAL,
                "General profile is already enabled.",
            ),
            (
                "general_off",
                GENERAL,
                CODE_DEV,
                "Switched to code-dev profile.",
            ),
            (
                "general_off",
                CODE_DEV,
                CODE_DEV,
                "Code-dev profile is already disabled.",
            ),
        ] {
            let state = ConversationState {
                profile: now.into(),
                before_dev: Some(CODE_DEV.into()),
                ..ConversationState::default()
            };
            assert_eq!(
                Switch::of_intent(intent).unwrap().outcome(&state),
                (to, reply.into()),
                "{intent}"
            );
        }
        assert_eq!(Switch::of_intent("code_request"), None);
    }
}
