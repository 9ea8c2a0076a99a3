//! What the form of the person's message shows: the files that it names, and whether it only asks.

const QUOTES: [(char, char); 4] = [('"', '"'), ('`', '`'), ('“', '”'), ('\'', '\'')];
/// A question that starts so is a request.
const POLITE_STARTS: [&str; 5] = ["can you", "could you", "would you", "will you", "please"];

/// A message with one of these, and with no word of change, wants an answer as a question does.
const WORDS_OF_LOOKING: &str =
    "tell show know read list find look search summarise summarize explain describe count";
const WORDS_OF_CHANGE: &str = "write save store create make put add append insert change edit replace set update fix \
    correct mend delete remove drop erase rid move rename copy sort translate convert into to";

pub struct Message<'a> {
    pub text: &'a str,
    /// A message that names no file may mean those of the one before.
    before: &'a str,
}

impl<'a> Message<'a> {
    pub fn new(text: &'a str, before: &'a str) -> Self {
        Self { text, before }
    }

    pub fn only_asks(&self) -> bool {
        let lowered = self.text.trim().to_lowercase();
        let has_any = |list: &str| list.split_whitespace().any(|word| self.has_word(word));
        let is_polite = POLITE_STARTS.iter().any(|start| lowered.contains(start));
        lowered.ends_with(['?', '？']) && !is_polite
            || has_any(WORDS_OF_LOOKING) && !has_any(WORDS_OF_CHANGE)
    }

    pub fn quotes(&self) -> Vec<&'a str> {
        quotes(self.text)
    }

    /// What looks like a file's path, whether or not there is one.
    pub fn paths(&self) -> Vec<&'a str> {
        let own = paths(self.text);
        if own.is_empty() {
            paths(self.before)
        } else {
            own
        }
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

    /// Whether it names a file that is not there, and differs from this one only in case or in its ending.
    pub fn nearly_names(&self, file: &str, all: &[String]) -> bool {
        let is_near = |path: &&str| {
            stem(path).eq_ignore_ascii_case(stem(file)) && !all.iter().any(|other| other == path)
        };
        self.paths().iter().any(is_near)
    }

    /// Without such a word, a quoted text may be one to add.
    pub fn asks_to_replace(&self) -> bool {
        ["replace", "overwrite", "instead"]
            .iter()
            .any(|word| self.has_word(word))
    }

    /// Without such a word, a key stays and its value changes.
    pub fn asks_to_rename(&self) -> bool {
        ["rename", "replace", "instead", "key", "word", "spelling"]
            .iter()
            .any(|word| self.has_word(word))
            || self.quotes().len() > 1
    }

    pub fn asks_to_add(&self) -> bool {
        ["add", "append", "insert", "put", "end", "bottom"]
            .iter()
            .any(|word| self.has_word(word))
    }

    pub fn asks_to_remove(&self) -> bool {
        ["remove", "delete", "drop", "erase", "out"]
            .iter()
            .any(|word| self.has_word(word))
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

fn quotes(text: &str) -> Vec<&str> {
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
    fn a_polite_request_is_no_question() {
        assert!(Message::new("Who wrote a.md?", "").only_asks());
        assert!(!Message::new("Could you remove a.md?", "").only_asks());
        assert!(Message::new("Please explain a.md.", "").only_asks());
        assert!(!Message::new("Find the typo in a.md and fix it.", "").only_asks());
    }
}
