//! Fits styled text to a number of columns.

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
    let overflows =
        |(_, c): &(usize, char)| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_none();
    text.split_at(text.char_indices().find(overflows).map_or(text.len(), |(at, _)| at))
}

/// With an ellipsis, if it is too long.
pub fn cut(mut line: Line, width: usize) -> Line {
    if line_width(&line) <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    for (_, text) in &mut line {
        let (kept, rest) = split(text, room);
        room = if rest.is_empty() { room.saturating_sub(kept.width()) } else { 0 };
        text.truncate(kept.len());
    }
    line.push((DIM, "…".into()));
    line
}

/// Breaks at spaces, and inside a word only if it is longer than a line.
pub fn wrap(line: &Line, width: usize) -> Vec<Line> {
    let width = width.max(2);
    // A word can change style in the middle, as before a comma.
    let mut words: Vec<Line> = vec![Line::new()];
    for (style, piece) in
        line.iter().flat_map(|(style, text)| text.split_inclusive(' ').map(move |piece| (*style, piece)))
    {
        words.last_mut().into_iter().for_each(|word| word.push((style, piece.to_owned())));
        words.extend(piece.ends_with(' ').then(Line::new));
    }
    let (mut lines, mut current, mut used) = (Vec::new(), Line::new(), 0);
    for word in words.iter().filter(|word| !word.is_empty()) {
        let needed = line_width(word) - usize::from(word.last().is_some_and(|(_, text)| text.ends_with(' ')));
        if used + needed > width && needed <= width && used > 0 {
            lines.push(std::mem::take(&mut current));
            used = 0;
        }
        for (style, text) in word {
            let mut rest = text.as_str();
            loop {
                let (fits, more) = split(rest, width.saturating_sub(used));
                used += fits.width();
                match current.last_mut() {
                    Some((last, text)) if last == style => *text += fits,
                    _ => current.push((*style, fits.to_owned())),
                }
                if more.trim_end().is_empty() {
                    used += more.len();
                    break;
                }
                lines.push(std::mem::take(&mut current));
                (rest, used) = (more, 0);
            }
        }
    }
    lines.push(current);
    lines
        .iter_mut()
        .filter_map(|line| line.last_mut())
        .for_each(|(_, text)| text.truncate(text.trim_end().len()));
    lines
}
