//! What the form of the person's message shows: the files that it names, its quotations and its words.

use std::cell::OnceCell;

const QUOTES: [(char, char); 4] = [('"', '"'), ('`', '`'), ('“', '”'), ('\'', '\'')];
/// To the end of its clause, what follows one of these is no request: "don't delete it", "tell me who wrote it".
const NO_REQUEST: &str = "not don't don’t never without who what which when where why how whether";
pub const CLAUSE_ENDS: [char; 6] = [',', ';', '.', ':', '?', '!'];
/// A question with one of these is a request.
const POLITE_FORMS: [&str; 4] = ["can you", "could you", "would you", "will you"];
const NEW_CLAUSE: &str = "and but then just";

pub struct Message<'a> {
    pub text: &'a str,
    /// A message that names no file may mean those of the one before.
    pub before: &'a str,
    requested_words: OnceCell<Vec<String>>,
}

impl<'a> Message<'a> {
    pub fn new(text: &'a str, before: &'a str) -> Self {
        Self {
            text,
            before,
            requested_words: OnceCell::new(),
        }
    }

    /// Its sentences that are no questions, each as its pieces between spaces.
    pub fn requests(&self) -> impl Iterator<Item = Vec<&'a str>> {
        sentences(self.text)
            .into_iter()
            .filter(|sentence| !is_a_question(sentence))
    }

    pub fn ends_with_a_question(&self) -> bool {
        let sentences = sentences(self.text);
        sentences.last().is_some_and(|last| is_a_question(last))
            && !sentences.iter().any(|sentence| is_polite(sentence))
    }

    /// Whether it uses one of these words in a request. Quotations and paths do not count.
    pub fn says_any(&self, list: &str) -> bool {
        let requested = self.requested_words.get_or_init(|| self.find_requested());
        requested.iter().any(|word| is_among(word, list))
    }

    fn find_requested(&self) -> Vec<String> {
        let unquoted = self
            .quotes()
            .iter()
            .fold(self.text.to_owned(), |text, quote| without(&text, quote));
        let (mut is_a_request, mut requested) = (true, Vec::new());
        for piece in Message::new(&unquoted, "").requests().flatten() {
            let word = word_of(piece);
            is_a_request =
                is_among(&word, NEW_CLAUSE) || is_a_request && !is_among(&word, NO_REQUEST);
            if is_a_request {
                requested.push(word);
            }
            is_a_request |= piece.ends_with(CLAUSE_ENDS);
        }
        requested
    }

    /// What stands between its spaces. A quotation is one piece.
    pub fn pieces(&self) -> Vec<&'a str> {
        let offset = |quote: &str| quote.as_ptr().addr() - self.text.as_ptr().addr();
        let quoted: Vec<_> = (self.quotes().into_iter())
            .map(|quote| offset(quote)..offset(quote) + quote.len())
            .collect();
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (at, space) in self.text.match_indices(char::is_whitespace) {
            if !quoted.iter().any(|quote| quote.contains(&at)) {
                pieces.push(&self.text[start..at]);
                start = at + space.len();
            }
        }
        pieces.push(&self.text[start..]);
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }

    /// Whether one of these words comes just before the path.
    pub fn has_before(&self, list: &str, path: &str) -> bool {
        let mut pairs = tokens(self.text).zip(tokens(self.text).skip(1));
        pairs.any(|(word, next)| next == path && is_among(&word.to_lowercase(), list))
    }

    pub fn has_own_paths(&self) -> bool {
        !paths(self.text).is_empty()
    }

    pub fn quotes(&self) -> Vec<&'a str> {
        quotes(self.text)
    }

    /// What looks like a file's path, whether or not there is one.
    pub fn paths(&self) -> Vec<&'a str> {
        paths(if self.has_own_paths() {
            self.text
        } else {
            self.before
        })
    }

    /// By its path, or by its name if no file has that as its path.
    pub fn names(&self, file: &str, all: &[String]) -> bool {
        let name = file.rsplit('/').next().unwrap_or(file);
        let means_it =
            |path: &str| path == file || path == name && !all.iter().any(|other| other == path);
        self.paths()
            .into_iter()
            .chain(tokens(self.text))
            .any(means_it)
    }

    pub fn gives_the_ending_of(&self, file: &str) -> bool {
        self.endings().any(|ending| file.ends_with(ending))
    }

    /// Whether it names a file that is not there, and differs from this one only in case or in its ending.
    pub fn nearly_names(&self, file: &str, all: &[String]) -> bool {
        let is_near = |path: &&str| {
            stem(path).eq_ignore_ascii_case(stem(file)) && !all.iter().any(|other| other == path)
        };
        self.paths().iter().any(is_near)
    }

    /// Without such a word, a key stays and its value changes.
    pub fn asks_to_rename(&self) -> bool {
        self.says_any("rename replace instead key word spelling") || self.quotes().len() > 1
    }

    pub fn names_a_folder_of(&self, file: &str) -> bool {
        let is_above = |token: &str| {
            let inside = file.strip_prefix(token.trim_end_matches('/'));
            inside.is_some_and(|rest| rest.starts_with('/'))
        };
        tokens(self.text).any(is_above)
    }

    /// The endings that it gives by themselves, as in `.log` or `*.log`.
    pub fn endings(&self) -> impl Iterator<Item = &'a str> {
        tokens(self.text)
            .map(|token| token.trim_start_matches('*'))
            .filter(|token| token.len() > 1 && token.starts_with('.') && !token.contains('/'))
    }

    pub fn has_word(&self, word: &str) -> bool {
        words(self.text).any(|own| own == word)
    }
}

fn sentences(text: &str) -> Vec<Vec<&str>> {
    let pieces: Vec<&str> = text.split_whitespace().collect();
    let sentences = pieces.split_inclusive(|piece| piece.ends_with(['.', '!', '?', '？']));
    sentences.map(<[_]>::to_vec).collect()
}

fn is_a_question(sentence: &[&str]) -> bool {
    sentence
        .last()
        .is_some_and(|last| last.ends_with(['?', '？']))
        && !is_polite(sentence)
}

fn is_polite(sentence: &[&str]) -> bool {
    let lowered = sentence.join(" ").to_lowercase();
    lowered.starts_with("please") || POLITE_FORMS.iter().any(|form| lowered.contains(form))
}

/// A piece between spaces, in lower case and without the punctuation around it.
pub fn word_of(piece: &str) -> String {
    tokens(piece).next().unwrap_or_default().to_lowercase()
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|own| own == word)
}

/// The marks stay, and so does the same text outside them.
fn without(text: &str, quote: &str) -> String {
    QUOTES.iter().fold(text.into(), |text, (open, close)| {
        text.replace(&format!("{open}{quote}{close}"), &format!("{open}{close}"))
    })
}

/// In lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// What stands between spaces, without the punctuation around it.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .map(|token| token.trim_start_matches(|c| "\"'`“([{¿¡@".contains(c)))
        .map(|token| token.trim_end_matches(|c| "\"'`”)]}.,;:!?".contains(c)))
        .filter(|token| !token.is_empty())
}

pub fn quotes(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = text;
    while let Some((at, open)) = rest
        .char_indices()
        .find(|(_, c)| QUOTES.iter().any(|(open, _)| open == c))
    {
        let is_an_apostrophe = rest[..at].ends_with(char::is_alphanumeric);
        rest = &rest[at + open.len_utf8()..];
        let close = QUOTES
            .iter()
            .find(|(own, _)| *own == open)
            .map_or(open, |(_, close)| *close);
        if let Some((inside, after)) = rest.split_once(close).filter(|_| !is_an_apostrophe) {
            found.extend(Some(inside).filter(|inside| !inside.is_empty()));
            rest = after;
        }
    }
    found
}

fn paths(text: &str) -> Vec<&str> {
    let is_a_path = |text: &&str| {
        let (start, ending) = text.rsplit_once('.').unwrap_or_default();
        start.ends_with(char::is_alphanumeric)
            && ending.starts_with(|c: char| c.is_ascii_alphabetic())
            && ending.chars().all(|c| c.is_ascii_alphanumeric())
            && !text.starts_with(['/', '~'])
            && !text.contains(['*', ':', '@', '=', '\n'])
    };
    let mut found: Vec<&str> = quotes(text).into_iter().filter(is_a_path).collect();
    for token in tokens(text).filter(is_a_path) {
        if !found
            .iter()
            .any(|known| *known == token || known.contains(' ') && known.ends_with(token))
        {
            found.push(token);
        }
    }
    found
        .iter()
        .map(|path| path.trim_start_matches("./"))
        .collect()
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_versions_addresses_and_endings() {
        let text = "Don't put 2.0.1 from (a.md), https://x.org and *.log in \"old maps/b c.txt\" or ./d/e.rs.";
        let message = Message::new(text, "");
        assert_eq!(message.paths(), ["old maps/b c.txt", "a.md", "d/e.rs"]);
        assert_eq!(message.endings().collect::<Vec<_>>(), [".log"]);
        assert_eq!(Message::new("And again", "Open a.md").paths(), ["a.md"]);
    }

    #[test]
    fn a_word_that_is_quoted_negated_or_asked_about_is_no_request() {
        for (text, is_asked) in [
            ("Find the typo in a.md and fix it.", true),
            ("Don't delete it, just fix it", true),
            ("Do not move or fix a.md", false),
            ("Tell me who will fix it", false),
            ("Add \"fix the tap\" to fix.md", false),
        ] {
            assert_eq!(Message::new(text, "").says_any("fix"), is_asked, "{text}");
        }
    }
}
