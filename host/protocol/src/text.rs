//! Text on its way in from files, and out to messages and terminals.

use std::borrow::Cow;
use std::io::{self, Read};

/// Reads UTF-8, or UTF-16 with a byte order mark, of at most `limit` bytes.
pub fn read(source: impl Read, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {}",
            crate::limits::size(limit)
        )));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text
            .split('\u{fffd}')
            .next()
            .unwrap_or_default()
            .split('\n')
            .count();
        return Err(io::Error::other(format!(
            "line {line} is not UTF-8; save the file as UTF-8"
        )));
    }
    Ok(text.into_owned())
}

/// `text` as the file that held `earlier` was saved: in its encoding, and with its line ends.
pub fn encode_like(earlier: &[u8], text: &str) -> Vec<u8> {
    let (old, encoding, _) = encoding_rs::UTF_8.decode(earlier);
    let mut text = text.replace("\r\n", "\n");
    if old.matches("\r\n").count() * 2 > old.matches('\n').count() {
        text = text.replace('\n', "\r\n");
    }
    if encoding_rs::Encoding::for_bom(earlier).is_some() {
        text.insert(0, '\u{feff}');
    }
    match encoding.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}

/// At most `chars` characters, and an ellipsis if there were more.
pub fn shorten(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// At most `bytes` of its start.
pub fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Like [`read`], for bytes that may have been cut anywhere.
pub fn read_loosely(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A stranger's text must not be able to pass for more lines of Neo's own.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A Markdown code block.
pub fn fenced(text: &str, language: &str) -> String {
    // Longer than any run of backticks inside, so that the text cannot close it.
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        text.trim_end_matches(['\r', '\n'])
    )
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 8;
    match items.split_at_checked(SHOWN) {
        Some((shown, more)) if !more.is_empty() => {
            format!("{} and {} more", shown.join(", "), more.len())
        }
        _ => items.join(", "),
    }
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 100).to_lowercase();
    let alike = known
        .into_iter()
        .filter(|known| strsim::jaro_winkler(&word, &known.to_lowercase()) > 0.75);
    // Among equals, a slip is less likely in the first letter, and a swap likelier than an added letter.
    alike.min_by_key(|known| {
        let known = known.to_lowercase();
        (
            strsim::damerau_levenshtein(&word, &known),
            known.get(..1) != word.get(..1),
            known.len().abs_diff(word.len()),
        )
    })
}

/// Whether the two differ only in case and separators, or by a letter, or by two in a long word.
pub fn is_a_slip(word: &str, known: &str) -> bool {
    let plain = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let most = if known.len() < 6 { 1 } else { 2 };
    word.len().abs_diff(known.len()) <= 4
        && strsim::damerau_levenshtein(&plain(word), &plain(known)) <= most
}

/// The end of a message about an unknown word: the nearest known one, or else what is known.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none".into(),
        None => {
            let listed: Vec<_> = known
                .iter()
                .take(LISTED)
                .map(|known| format!("`{known}`"))
                .collect();
            format!(
                "use one of {}{}",
                listed.join(", "),
                if known.len() > LISTED { ", …" } else { "" }
            )
        }
    }
}

/// Rewords serde's "unknown field `x`, expected one of `a`, `b`" to name the nearest key.
pub fn reword_serde(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => {
            format!("unknown key `{key}`; {}", suggest(key, quoted))
        }
        Some(key) if message.starts_with("missing field") => format!("`{key}` is missing"),
        _ => message.to_owned(),
    }
}

/// A word for a command that a person may paste into a shell, quoted if it needs to be.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "._-/:".contains(c));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Control characters, and those that reorder what follows so that a line reads as something else.
pub fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Removes what a model would read and a person would not see. One joiner or variation selector stays
/// after a character of a script that may need it, as in Persian or an emoji.
pub fn visible(text: &str) -> String {
    let is_a_joiner = |c| matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}');
    let is_invisible = |c: char| {
        steers_a_terminal(c) && !"\n\r\t".contains(c)
            || matches!(
                c,
                '\u{ad}'
                    | '\u{34f}'
                    | '\u{61c}'
                    | '\u{115f}'
                    | '\u{1160}'
                    | '\u{17b4}'
                    | '\u{17b5}'
                    | '\u{3164}'
                    | '\u{feff}'
                    | '\u{ffa0}'
            )
            || matches!(c, '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{fff0}'..='\u{fffb}')
            || matches!(c, '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
    };
    let mut last = ' ';
    let keeps = |c: &char| {
        let may_join =
            !last.is_ascii() && !is_a_joiner(last) || (last, *c) == ('\u{fe0f}', '\u{200d}');
        let is_kept = if is_a_joiner(*c) {
            may_join
        } else {
            !is_invisible(*c)
        };
        last = if is_kept { *c } else { ' ' };
        is_kept
    };
    text.chars().filter(keeps).collect()
}

/// Removes escape sequences and control characters, so that text cannot drive a terminal.
pub fn for_terminal(text: &str) -> String {
    // A line at a time, so that a sequence with no end cannot hide the lines after it.
    let stripped: Vec<String> = text
        .split('\n')
        .map(|line| anstream::adapter::strip_str(line).to_string())
        .collect();
    stripped
        .join("\n")
        .replace(|c| steers_a_terminal(c) && !matches!(c, '\n' | '\t'), "")
}

/// Control characters written out as JSON does, so that nothing is lost and nothing takes effect.
pub fn escaped(text: &str) -> String {
    let escape = |c| {
        if steers_a_terminal(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_the_same_with_any_byte_order_mark() {
        for bytes in [
            &b"\xC3\xA4"[..],
            b"\xEF\xBB\xBF\xC3\xA4",
            b"\xFF\xFE\xE4\0",
            b"\xFE\xFF\0\xE4",
        ] {
            assert_eq!(read(bytes, 10).unwrap(), "ä");
        }
        assert!(
            read(&b"ok\n\xE4"[..], 10)
                .unwrap_err()
                .to_string()
                .starts_with("line 2 is not UTF-8")
        );
        assert!(read(&b"12345"[..], 4).is_err());
    }

    #[test]
    fn new_text_takes_a_files_encoding_and_line_ends() {
        assert_eq!(encode_like(b"a\n", "b\r\n"), b"b\n");
        assert_eq!(
            encode_like(b"\xEF\xBB\xBFa\r\n", "b\n"),
            b"\xEF\xBB\xBFb\r\n"
        );
        assert_eq!(
            encode_like(b"\xFF\xFEa\0\r\0\n\0", "b\n"),
            b"\xFF\xFEb\0\r\0\n\0"
        );
    }

    #[test]
    fn a_terminal_gets_only_the_text() {
        let hostile =
            "a\x1b[2J\x1b[1;31mb\x1b]0;title\x07c\x1b]8;;http://x\x1b\\d\r\x08\u{9b}\u{202e}é\n";
        assert_eq!(for_terminal(hostile), "abcdé\n");
        assert_eq!(for_terminal("a\x1b]0;no end\n\tb"), "a\n\tb");
    }

    #[test]
    fn hidden_text_goes_and_ordinary_scripts_stay_whole() {
        assert_eq!(
            visible("a\u{200b}\u{e0041}\u{202e}\u{200d}\x1bb\u{e0100}é\u{200d}\u{200c}\u{200d}"),
            "abé\u{200d}"
        );
        for text in ["می\u{200c}روم", "👨\u{200d}🎨 ❤\u{fe0f}\u{200d}🔥\r\n\t"] {
            assert_eq!(visible(text), text);
        }
    }

    #[test]
    fn an_unknown_key_gets_its_nearest() {
        let serde = "unknown field `host`, expected one of `read`, `hosts`, `post`";
        assert_eq!(
            reword_serde(serde),
            "unknown key `host`; did you mean `hosts`?"
        );
    }
}
