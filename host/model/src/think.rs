//! Parts reasoning that comes in `<think>` tags from the text after it.

use neo_protocol::model::Piece;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default, PartialEq)]
enum ThinkPosition {
    /// Only a tag that leads counts, so that an answer can speak of one.
    #[default]
    Start,
    Inside,
    JustAfter,
    Text,
}

#[derive(Default)]
pub(crate) struct ThinkSplitter {
    place: ThinkPosition,
    /// What may be the start of a tag.
    held: String,
    starts_inside: bool,
}

impl ThinkSplitter {
    pub fn new(starts_inside: bool) -> Self {
        Self {
            starts_inside,
            ..Self::default()
        }
    }

    /// The server parts them itself.
    pub fn came_apart(&mut self) {
        self.starts_inside = false;
    }

    pub fn push(&mut self, text: &str, pieces: &mut Vec<Piece>) {
        self.held += text;
        while !self.held.is_empty() {
            let start = self.held.trim_start();
            match self.place {
                ThinkPosition::Start if start.starts_with(OPEN) => {
                    (self.held, self.place) = (start[OPEN.len()..].into(), ThinkPosition::Inside)
                }
                ThinkPosition::Start if OPEN.starts_with(start) => return,
                ThinkPosition::Start => {
                    self.place = if self.starts_inside {
                        ThinkPosition::Inside
                    } else {
                        ThinkPosition::Text
                    }
                }
                ThinkPosition::Inside => {
                    let closed = self.held.find(CLOSE);
                    let partial = || {
                        self.held
                            .rfind('<')
                            .filter(|at| CLOSE.starts_with(&self.held[*at..]))
                    };
                    let end = closed.or_else(partial).unwrap_or(self.held.len());
                    let thought: String = self.held.drain(..end).collect();
                    pieces.extend((!thought.is_empty()).then_some(Piece::Reasoning(thought)));
                    if closed.is_none() {
                        return;
                    }
                    (self.held, self.place) =
                        (self.held[CLOSE.len()..].into(), ThinkPosition::JustAfter);
                }
                ThinkPosition::JustAfter if start.is_empty() => self.held.clear(),
                ThinkPosition::JustAfter => {
                    (self.held, self.place) = (start.into(), ThinkPosition::Text)
                }
                ThinkPosition::Text => pieces.push(Piece::Text(std::mem::take(&mut self.held))),
            }
        }
    }

    pub fn finish(&mut self) -> Option<Piece> {
        let held = Some(std::mem::take(&mut self.held)).filter(|held| !held.trim().is_empty());
        held.map(if self.place == ThinkPosition::Inside {
            Piece::Reasoning
        } else {
            Piece::Text
        })
    }
}

/// The text after a closing tag that has a line to itself and that nothing opened.
pub(crate) fn after_a_lone_close(text: &str) -> Option<&str> {
    let (before, after) = text.split_once(&format!("\n{CLOSE}"))?;
    let is_alone = !before.contains(OPEN)
        && !before.contains("```")
        && (after.is_empty() || after.starts_with(['\r', '\n']));
    is_alone.then(|| after.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_the_same_wherever_the_text_is_split() {
        for (starts_inside, whole, expected) in [
            (false, "\n<think>a < é</think>\n\nYes", ("a < é", "Yes")),
            (
                false,
                "Use <think> tags</think>",
                ("", "Use <think> tags</think>"),
            ),
            (false, "<thin", ("", "<thin")),
            (false, "<think>cut </thi", ("cut </thi", "")),
            (true, "hm</think>Yes", ("hm", "Yes")),
            (true, "<think>hm</think>Yes", ("hm", "Yes")),
        ] {
            let chars: Vec<char> = whole.chars().collect();
            for size in 1..=chars.len() {
                let mut think = ThinkSplitter::new(starts_inside);
                let mut pieces = Vec::new();
                chars
                    .chunks(size)
                    .for_each(|chunk| think.push(&String::from_iter(chunk), &mut pieces));
                let mut reasoning = String::new();
                let mut text = String::new();
                for piece in pieces.into_iter().chain(think.finish()) {
                    match piece {
                        Piece::Reasoning(more) => reasoning += &more,
                        Piece::Text(more) => text += &more,
                        _ => unreachable!(),
                    }
                }
                assert_eq!(
                    (reasoning.as_str(), text.as_str()),
                    expected,
                    "{whole:?} by {size}"
                );
            }
        }
    }
}
