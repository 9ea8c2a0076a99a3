//! All printing. Text from models, neuros and files passes through here, and loses its escape sequences.
//!
//! Write errors are dropped: they mean that the reader, such as `head`, has had enough.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
pub use neo_protocol::text::escaped;
use neo_protocol::text::for_terminal;
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const BOLD: Style = Style::new().bold();

/// One line, in pieces that each have a style.
pub type Line = Vec<(Style, String)>;

pub fn words_of(line: &Line) -> String {
    line.iter().map(|(_, text)| text.as_str()).collect()
}

pub fn has_colours() -> bool {
    !is_dumb() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|kind| kind == "dumb")
}

/// Whether all output goes to a terminal that can be drawn on.
pub fn is_a_screen() -> bool {
    has_status_line() && io::stdout().is_terminal()
}

/// Columns and rows.
pub fn screen_size() -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

pub fn styled(line: &Line) -> String {
    let colours = has_colours();
    let piece = |(style, text): &(Style, String)| {
        let style = if colours { *style } else { PLAIN };
        format!("{style}{}{style:#}", for_terminal(text).replace('\n', " "))
    };
    line.iter().map(piece).collect()
}

/// Erases the last `stale` lines, and writes `lasting` ones. Then come `live` ones, which are cut to the
/// screen's width so that the next call knows how many there are.
pub fn redraw(stale: usize, lasting: &[Line], live: &[Line]) {
    let lines = |lines: &[Line]| {
        lines
            .iter()
            .map(|line| styled(line) + "\n")
            .collect::<String>()
    };
    let erase = if stale > 0 {
        format!("\r\x1b[{stale}A\x1b[J")
    } else {
        String::new()
    };
    let live = if live.is_empty() {
        String::new()
    } else {
        format!("\x1b[?7l{}\x1b[?7h", lines(live))
    };
    to_stdout(&(erase + &lines(lasting) + &live));
}

/// Has the terminal mark where a paste starts and ends.
pub fn mark_pastes(marks: bool) {
    to_stdout(if marks { "\x1b[?2004h" } else { "\x1b[?2004l" });
}

pub fn clear_screen() {
    if is_a_screen() {
        to_stdout("\x1b[H\x1b[2J");
    }
}

fn to_stdout(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush());
}

/// Results go to stdout.
pub fn text(text: &str) {
    to_stdout(&for_terminal(text));
}

/// A script's own output. A file or a pipe gets its very bytes, and a terminal only its text.
pub fn bytes(mut to: impl Write + IsTerminal, bytes: &[u8]) -> io::Result<()> {
    let text = to
        .is_terminal()
        .then(|| for_terminal(&String::from_utf8_lossy(bytes)));
    match to
        .write_all(text.as_ref().map_or(bytes, |text| text.as_bytes()))
        .and_then(|()| to.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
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
    let json = if indented {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    // JSON leaves some control characters as they are.
    line(
        &json
            .unwrap_or_default()
            .split('\n')
            .map(escaped)
            .collect::<Vec<_>>()
            .join("\n"),
    );
}

/// Everything else goes to stderr.
pub fn aside(style: Style, line: &str) {
    let mut stderr = io::stderr().lock();
    let style = if stderr.is_terminal() && has_colours() {
        style
    } else {
        PLAIN
    };
    let _ = stderr.write_all(format!("{style}{}{style:#}\n", for_terminal(line)).as_bytes());
}

pub fn has_status_line() -> bool {
    io::stderr().is_terminal() && !is_dumb()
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
    let fuel = match fuel {
        ..10_000 => fuel.to_string(),
        10_000..10_000_000 => format!("{}k", fuel / 1000),
        _ => format!("{}M", fuel / 1_000_000),
    };
    format!("{}, {fuel} fuel", time(milliseconds))
}

pub fn time(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1000.0),
    }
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
