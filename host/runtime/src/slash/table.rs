//! The commands that there are.

use neo_protocol::{Failure, text};

/// Each command's form, and what it does.
pub const COMMANDS: [(&str, &str); 28] = [
    ("/profile [NAME]", "Show or switch the profile"),
    ("/dev on|off", "Write neuros in the chat, and go back"),
    (
        "/mode [MODE]",
        "Show or set how much Neo does without asking",
    ),
    (
        "/answers [revoke ID]",
        "List your standing answers, or take one back",
    ),
    ("/model [PROVIDER/NAME]", "Show or switch the model"),
    ("/provider [NAME]", "Show the providers, or switch to one"),
    (
        "/effort [low|medium|high|xhigh|off]",
        "How hard the model thinks",
    ),
    ("/usage", "Tokens and cost so far"),
    (
        "/compact [INSTRUCTIONS]",
        "Summarise the conversation, to make room",
    ),
    ("/todo", "Show the agent's list"),
    ("/log", "List the changes to files"),
    ("/diff [ID]", "Show one of them"),
    ("/undo [ID] [--force]", "Take one back"),
    ("/redo [ID] [--force]", "Put it back"),
    (
        "/rewind [--force]",
        "Take back the last turn, with its changes",
    ),
    ("/history", "Show this conversation's turns and forks"),
    ("/fork [TURN]", "Go on in a copy of this conversation"),
    ("/tasks [all]", "List turns, with their status"),
    ("/trace [TURN]", "What a turn ran, used and touched"),
    (
        "/replay [TURN] [--current] [--save NODE]",
        "Run a turn again, offline",
    ),
    (
        "/workflow [save|show|run|delete NAME]",
        "Keep the last plan, to run with no model",
    ),
    ("/goal [TEXT]", "Set a goal, with milestones and evidence"),
    ("/conversations [delete ID]", "List them, or delete one"),
    ("/search WORDS", "Find messages in any conversation"),
    ("/rename TITLE", "Name this conversation"),
    ("/export [markdown|json]", "Write it to a file"),
    ("/backup", "Copy Neo's home"),
    ("/help", "Show this"),
];

/// Those that would do something else if they were carried out twice.
pub(super) const ONCE_ONLY: [&str; 4] = ["/undo", "/redo", "/rewind", "/fork"];

/// The form of the command that a message starts with, in any letter case.
pub(super) fn form_of(message: &str) -> Option<&'static str> {
    let first = message.split_whitespace().next()?;
    COMMANDS.iter().map(|(form, _)| *form).find(|form| {
        form.split(' ')
            .next()
            .is_some_and(|name| name.eq_ignore_ascii_case(first))
    })
}

/// The failure for a message that starts like a command, and names none. `more` are a client's own. A path is no command.
pub fn unknown_command(message: &str, more: &[&str]) -> Option<Failure> {
    let first = message.split_whitespace().next()?;
    let name = first.strip_prefix('/').filter(|name| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '-')
    })?;
    let forms = COMMANDS.iter().map(|(form, _)| form).chain(more);
    let known: Vec<&str> = forms
        .filter_map(|form| form.split(' ').next()?.strip_prefix('/'))
        .collect();
    if known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        return None;
    }
    let advice = match text::nearest(name, known) {
        Some(near) => format!("did you mean `/{near}`?"),
        None => "to send it as a message, put a word before it".into(),
    };
    Some(Failure::invalid_input(format!(
        "there is no command `{}`; {advice}",
        text::shorten(first, 50)
    )))
}

/// Whether it only chooses the profile, the mode or the model.
pub(crate) fn is_a_setting(message: &str) -> bool {
    let name = form_of(message).and_then(|form| form.split(' ').next());
    matches!(
        name,
        Some("/profile" | "/mode" | "/model" | "/provider" | "/effort")
    )
}

/// As Markdown.
pub(super) fn help(example_call: &str) -> String {
    let rows =
        COMMANDS.map(|(form, what)| format!("| `{}` | {what} |\n", form.replace('|', "\\|")));
    format!(
        "Write a message, or call a neuro by name, as in `{example_call}`. `@PATH` shows a file to the model, \
         and `!LINE` runs a command.\n\n| Command | What it does |\n| --- | --- |\n{}",
        rows.concat()
    )
}

/// A turn that was cut off is not finished first, only to be taken back.
pub fn is_a_rewind(message: &str) -> bool {
    message
        .split_whitespace()
        .next()
        .is_some_and(|first| first.eq_ignore_ascii_case("/rewind"))
}
