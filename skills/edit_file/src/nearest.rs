//! Finds what an edit that missed may have meant.

const COMPARED_LINES: usize = 20_000;
const COMPARED_BYTES: usize = 200;
const SHOWN_BYTES: usize = 1_200;

/// The lines of `text` that are most like `old`, and the number of the first.
pub fn nearest(text: &str, old: &str) -> Option<(usize, String)> {
    let start = |line: &str| {
        line[..line.floor_char_boundary(COMPARED_BYTES)]
            .trim()
            .to_owned()
    };
    let (above, longest) = old
        .lines()
        .map(start)
        .enumerate()
        .max_by_key(|(_, line)| line.len())?;
    let alike = || {
        let likeness = |line| strsim::sorensen_dice(&start(line), &longest);
        let lines = text.lines().take(COMPARED_LINES).map(likeness).enumerate();
        lines
            .filter(|(_, likeness)| *likeness > 0.4)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(index, _)| index)
    };
    let first = text
        .lines()
        .position(|line| line.contains(&longest))
        .or_else(alike)?
        .saturating_sub(above);
    let lines = text
        .lines()
        .skip(first)
        .take(old.lines().count())
        .collect::<Vec<_>>()
        .join("\n");
    Some((
        first + 1,
        lines[..lines.floor_char_boundary(SHOWN_BYTES)].to_owned(),
    ))
}
