//! The lines under a node in the trace: its changes to files, and the end of its command's output.

use neo_events::NodeDone;
use neo_protocol::text;

use crate::output::{self, BOLD, DIM, GREEN, Line, RED};

const OUTPUT_LINES: usize = 6;

pub fn diff(unified: &str) -> Vec<Line> {
    let lines: Vec<&str> = unified.lines().collect();
    let is_a_header = |at: usize| matches!(lines[at..], [old, new, hunk, ..] if old.starts_with("--- ") && new.starts_with("+++ ") && hunk.starts_with("@@"));
    let shown = |(at, line): (usize, &&str)| {
        let (style, line) = match line.bytes().next() {
            _ if is_a_header(at) => {
                let name = lines[at + 1]
                    .strip_prefix("+++ b/")
                    .or(line.strip_prefix("--- a/"));
                (BOLD, name.unwrap_or(line))
            }
            _ if at > 0 && is_a_header(at - 1) => return None,
            Some(b'+') => (GREEN, *line),
            Some(b'-') => (RED, *line),
            Some(b'\\') => return None,
            _ => (DIM, *line),
        };
        Some(vec![(style, format!("    {}", plain(line)))])
    };
    lines.iter().enumerate().filter_map(shown).collect()
}

pub fn output_end(printed: &str) -> Vec<Line> {
    // A progress bar writes its line again and again.
    let lines = printed
        .lines()
        .filter_map(|line| line.rsplit('\r').find(|part| !part.trim().is_empty()));
    let width = output::screen_size().0.saturating_sub(8).max(20);
    let mut last: Vec<Line> = lines
        .rev()
        .take(OUTPUT_LINES)
        .map(|line| vec![(DIM, format!("  │ {}", text::shorten(&plain(line), width)))])
        .collect();
    last.reverse();
    last
}

/// How its command ended, or the first of its items' commands, if that was badly.
pub fn bad_exit(done: &NodeDone) -> Option<String> {
    let mut outputs = done.out["items"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&done.out]);
    outputs.find_map(|out| match out.get("exit_code")? {
        serde_json::Value::Null => Some("ended by a signal".into()),
        code => code
            .as_i64()
            .filter(|code| *code != 0)
            .map(|code| format!("exit {code}")),
    })
}

fn plain(line: &str) -> String {
    text::for_terminal(&line.trim_end().replace('\t', "    "))
}
