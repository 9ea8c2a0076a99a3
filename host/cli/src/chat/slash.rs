//! The commands that the terminal answers itself. The rest go to the runtime.

use neo_policy::ExampleCalls;

use super::graph::Graph;
use super::roles::ROLES;
use crate::output;

const OWN: [(&str, &str); 6] = [
    ("/setup", "Choose a first model"),
    (
        "/dag on|off|show|mermaid",
        "Draw each plan, or show the last one",
    ),
    ("/debug [on|off]", "Print every event"),
    ("/new", "Start a new conversation"),
    ("/clear", "Clear the screen; the conversation goes on"),
    ("/exit", "Leave, as Ctrl-D does"),
];

const KEYS: &str = "\
Tab completes, ↑ and Ctrl-R recall, and Alt-Enter starts a new line.
A message entered while a turn runs steers it. Ctrl-C or Esc cancels it.";

pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    neo_runtime::COMMANDS.into_iter().chain(OWN)
}

/// How turns are shown.
pub struct View {
    pub draws_plans: bool,
    pub shows_events: bool,
    pub last_plan: Option<Graph>,
}

pub enum CommandOutcome {
    Done,
    Exit,
    New,
    Setup,
    Misused(String),
    /// It is for the runtime.
    No,
}

impl View {
    pub fn handle(&mut self, message: &str) -> CommandOutcome {
        let lowered = message.to_lowercase();
        let words: Vec<&str> = lowered.split_whitespace().take(3).collect();
        let report = |what: &str, is_on: bool| {
            output::note(&format!(
                "{what} {}.",
                if is_on { "shown" } else { "hidden" }
            ));
            is_on
        };
        match words[..] {
            [] => {}
            ["/exit" | "/quit"] => return CommandOutcome::Exit,
            ["/new"] => return CommandOutcome::New,
            ["/setup"] => return CommandOutcome::Setup,
            ["/help"] => output::line(&help(&ROLES.examples)),
            ["/clear"] => output::clear_screen(),
            ["/debug"] => self.shows_events = report("Events are", !self.shows_events),
            ["/debug", word @ ("on" | "off")] => {
                self.shows_events = report("Events are", word == "on")
            }
            ["/dag", word @ ("on" | "off")] => self.draws_plans = report("Plans are", word == "on"),
            ["/dag"] | ["/dag", "show" | "mermaid"] => {
                self.show_last_plan(words.last() != Some(&"mermaid"))
            }
            [name, ..] => {
                if let Some(failure) =
                    neo_runtime::unknown_command(message, &OWN.map(|(form, _)| form))
                {
                    return CommandOutcome::Misused(failure.message);
                }
                let own = OWN
                    .iter()
                    .find(|(form, _)| form.split(' ').next() == Some(name));
                return own.map_or(CommandOutcome::No, |(form, _)| {
                    CommandOutcome::Misused(format!("write it as `{form}`"))
                });
            }
        }
        CommandOutcome::Done
    }

    fn show_last_plan(&self, with_drawing: bool) {
        let Some(graph) = &self.last_plan else {
            return output::note("No plan has run since this chat was opened.");
        };
        if with_drawing {
            let mut lines = graph.drawn(output::screen_size().0);
            lines.push(Vec::new());
            match output::is_a_screen() {
                true => output::redraw(0, &lines, &[]),
                false => lines
                    .iter()
                    .for_each(|line| output::line(&output::words_of(line))),
            }
        }
        output::line(&graph.as_mermaid());
    }
}

fn help(
    ExampleCalls {
        call, pipe, neuros, ..
    }: &ExampleCalls,
) -> String {
    let width = all().map(|(form, _)| form.len()).max().unwrap_or(0);
    let commands: String = all()
        .map(|(form, what)| format!("  {form:width$}  {what}\n"))
        .collect();
    format!(
        "Write a message, or call a neuro without a model:\n  {call}\n  {pipe}\n  {neuros}\n\
         @PATH shows a file to the model, and !LINE runs a command.\n\n{commands}\n{KEYS}"
    )
}
