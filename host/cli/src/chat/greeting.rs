//! What a chat shows before its first prompt.

use neo_protocol::{Message, Sender, text};
use neo_runtime::Overview;

use super::backend::Backend;
use super::model_setup;
use super::roles::ROLES;
use super::screen::Screen;
use crate::output::{self, BOLD, DIM};

pub fn greet(backend: &Backend, overview: &Overview) {
    let Overview {
        model,
        mode,
        workspace,
        problem,
        ..
    } = overview;
    let version = env!("CARGO_PKG_VERSION");
    let model = model.as_deref().unwrap_or("no model");
    let server = backend
        .server_url()
        .map(|url| format!(" on {url}"))
        .unwrap_or_default();
    output::aside(
        BOLD,
        &format!("Neo {version} · {model} · {mode} mode · {workspace}{server}"),
    );
    output::note(&format!(
        "Try `{}` or `{}`. /help says more.",
        ROLES.examples.call, ROLES.examples.neuros
    ));
    if overview.model.is_none() && matches!(backend, Backend::Local(_)) {
        output::note(model_setup::OFFER);
    }
    if let Some(problem) = problem {
        output::warning(problem);
    }
    if let Backend::Local(runtime) = backend {
        for problem in runtime.problems() {
            output::warning(&problem.to_string());
        }
    }
    output::prompt("\n");
}

/// Shows where a conversation was left.
pub fn show_last_exchange(messages: &[Message], overview: &Overview) {
    let (earlier, last) = messages.split_at(
        messages
            .iter()
            .rposition(|message| message.sender == Sender::User)
            .unwrap_or(0),
    );
    let mut screen = Screen::new(output::is_a_screen());
    if !earlier.is_empty() {
        screen.aside(vec![(
            DIM,
            format!("{} earlier messages are not shown.", earlier.len()),
        )]);
    }
    for Message { sender, text, .. } in last {
        if *sender == Sender::User {
            screen.aside(vec![(
                DIM,
                format!("› {}", text::shorten(&text::one_line(text), 300)),
            )]);
        } else if overview.running.is_none() {
            screen.stream(text);
            screen.end_reply();
        }
    }
    screen.flush();
}
