//! All printing. Text from models, neuros and files passes through here, and loses its escape sequences.
//!
//! Write errors are dropped: they mean that the reader, such as `head`, has had enough.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use neo_protocol::text::{for_terminal, steers_a_terminal};
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Results go to stdout.
pub fn text(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(for_terminal(text).as_bytes()).and_then(|()| stdout.flush());
}

pub fn line(line: &str) {
    text(&format!("{line}\n"));
}

/// Indented for a person, and on one line for a program.
pub fn json(value: &impl Serialize) {
    write_json(value, io::stdout().is_terminal());
}

pub fn json_line(value: &impl Serialize) {
    write_json(value, false);
}

fn write_json(value: &impl Serialize, indented: bool) {
    let json = if indented { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) };
    // JSON leaves some control characters as they are.
    line(&json.unwrap_or_default().split('\n').map(escaped).collect::<Vec<_>>().join("\n"));
}

/// Everything else goes to stderr.
pub fn aside(style: Style, line: &str) {
    let mut stderr = io::stderr().lock();
    let colours = stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let style = if colours { style } else { PLAIN };
    let _ = stderr.write_all(format!("{style}{}{style:#}\n", for_terminal(line)).as_bytes());
}

pub fn has_status_line() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
}

/// Replaces the terminal's last line, cut to its width.
pub fn status(line: &str) {
    if has_status_line() {
        let line = for_terminal(&neo_protocol::text::one_line(line));
        let _ = io::stderr().write_all(format!("\r\x1b[K\x1b[?7l{line}\x1b[?7h").as_bytes());
    }
}

pub fn note(line: &str) {
    aside(DIM, line);
}

pub fn warning(line: &str) {
    aside(YELLOW, &format!("warning: {line}"));
}

pub fn error(line: &str) {
    aside(RED, &format!("error: {line}"));
}

/// Such as `1.2 ms, 35k fuel`.
pub fn cost(milliseconds: f64, fuel: u64) -> String {
    let time = match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1000.0),
    };
    let fuel = match fuel {
        ..10_000 => fuel.to_string(),
        10_000..10_000_000 => format!("{}k", fuel / 1000),
        _ => format!("{}M", fuel / 1_000_000),
    };
    format!("{time}, {fuel} fuel")
}

/// News of a neuro that was saved or removed.
pub fn change(change: &neo_runtime::Change) {
    match change {
        neo_runtime::Change::Broken(problem) => warning(&problem.to_string()),
        _ => note(&change.to_string()),
    }
}

/// Asks for an answer on the same line.
pub fn prompt(text: &str) {
    let _ = io::stderr().write_all(for_terminal(text).as_bytes());
}

/// Control characters written out as JSON does, so that nothing is lost and nothing takes effect.
pub fn escaped(text: &str) -> String {
    let escape = |c| if steers_a_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.chars().map(escape).collect()
}
