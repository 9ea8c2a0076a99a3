//! Headed lists, in which a neuro's rights and fields are shown.

use neo_policy::Denial;
use neo_protocol::text;

pub fn section(heading: &str, lines: Vec<String>) -> Option<String> {
    let indented =
        |text: String, line: &String| format!("{text}\n  {}", one_line(line, usize::MAX));
    (!lines.is_empty()).then(|| lines.iter().fold(format!("{heading}:"), indented))
}

pub fn denied(denials: &[Denial]) -> Option<String> {
    section(
        "You deny it",
        denials.iter().cloned().map(String::from).collect(),
    )
}

pub fn one_line(words: &str, longest: usize) -> String {
    text::shorten(&text::one_line(&text::visible(words)), longest).into_owned()
}
