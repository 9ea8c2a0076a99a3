//! Fits styled text to a number of columns.

use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::output::{DIM, Line};

pub fn width_of(text: &str) -> usize {
    text.width()
}

pub fn line_width(line: &Line) -> usize {
    line.iter().map(|(_, text)| text.width()).sum()
}

/// The longest start of `text` that fits, and the rest.
fn split(text: &str, mut room: usize) -> (&str, &str) {
    let overflows = |(_, c): &(usize, char)| {
        room.checked_sub(c.width().unwrap_or(0))
            .map(|left| room = left)
            .is_none()
    };
    text.split_at(
        text.char_indices()
            .find(overflows)
            .map_or(text.len(), |(at, _)| at),
    )
}

/// With an ellipsis, if it is too long.
pub fn cut(mut line: Line, width: usize) -> Line {
    if line_width(&line) <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    for (_, text) in &mut line {
        let (kept, rest) = split(text, room);
        room = if rest.is_empty() {
            room.saturating_sub(kept.width())
        } else {
            0
        };
        text.truncate(kept.len());
    }
    line.push((DIM, "…".into()));
    line
}

/// Breaks at spaces, and inside a word only if it is longer than a line.
pub fn wrap(line: &Line, width: usize) -> Vec<Line> {
    let plain: String = line.iter().map(|(_, text)| text.as_str()).collect();
    let options =
        textwrap::Options::new(width.max(2)).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut end = 0;
    let mut lines = Vec::new();
    for text in textwrap::wrap(&plain, options) {
        // Only the spaces at a break lie between one line and the next.
        let start = end + plain[end..].find(&*text).unwrap_or(0);
        end = start + text.len();
        lines.push(slice(line, start..end));
    }
    lines
}

/// The styled pieces that lie in a range of the line's bytes.
fn slice(line: &Line, range: Range<usize>) -> Line {
    let mut pieces = Line::new();
    let mut offset = 0;
    for (style, text) in line {
        let within = |position: usize| position.saturating_sub(offset).min(text.len());
        let piece = &text[within(range.start)..within(range.end)];
        if !piece.is_empty() {
            pieces.push((*style, piece.to_owned()));
        }
        offset += text.len();
    }
    pieces
}
