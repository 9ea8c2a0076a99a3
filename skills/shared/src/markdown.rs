//! Files and changes, as a reply shows them.

use similar::TextDiff;

/// `None` for a file that does not exist. Empty if nothing changes.
pub fn diff(name: &str, old: Option<&str>, new: Option<&str>) -> String {
    let label = |side: &str, text: Option<&str>| {
        text.map_or("/dev/null".into(), |_| format!("{side}/{name}"))
    };
    let [old_text, new_text] =
        [old, new].map(|text| text.unwrap_or_default().replace("\r\n", "\n"));
    TextDiff::from_lines(&old_text, &new_text)
        .unified_diff()
        .header(&label("a", old), &label("b", new))
        .to_string()
}

pub fn fenced(text: &str, language: &str) -> String {
    // The text cannot close a fence that is longer than any in it.
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        text.trim_end_matches(['\r', '\n'])
    )
}

pub fn file(name: &str, text: &str) -> String {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let language = if extension.chars().all(char::is_alphanumeric) {
        extension
    } else {
        ""
    };
    format!("`{name}`\n{}", fenced(text, language))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
