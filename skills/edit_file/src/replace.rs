//! One edit. People and models write `\n`, so a line end matches one of either kind.

use crate::nearest::nearest;

#[derive(serde::Deserialize)]
pub struct Edit {
    pub old: String,
    pub new: String,
    #[serde(default)]
    pub all: bool,
}

pub struct Made {
    pub text: String,
    pub line: usize,
    pub count: usize,
}

#[derive(Debug)]
pub enum Miss {
    Empty,
    /// With the text that is most like it, and that text's line.
    Absent(Option<(usize, String)>),
    /// The lines of the first and the last match.
    Repeated(usize, usize),
}

impl Edit {
    pub fn apply(&self, text: &str, usual_end: &str, all: bool) -> Result<Made, Miss> {
        if self.old.is_empty() {
            return Err(Miss::Empty);
        }
        let changes_line_ends =
            self.old != self.new && self.old.replace('\r', "") == self.new.replace('\r', "");
        let plain = |text: &str| {
            if changes_line_ends {
                text.to_owned()
            } else {
                text.replace("\r\n", "\n")
            }
        };
        let (searched, old) = (plain(text), plain(&self.old));
        let line_of = |at: usize| searched[..at].matches('\n').count() + 1;
        // From both ends, so that two matches which overlap are still two.
        let (Some(first), Some(last)) = (searched.find(&old), searched.rfind(&old)) else {
            return Err(Miss::Absent(nearest(&searched, &old)));
        };
        if first != last && !(all || self.all) {
            return Err(Miss::Repeated(line_of(first), line_of(last)));
        }

        // Where in `searched` each `\r` was taken out.
        let taken: Vec<usize> = text
            .match_indices("\r\n")
            .filter(|_| !changes_line_ends)
            .enumerate()
            .map(|(before, (at, _))| at - before)
            .collect();
        let in_text = |at: usize| at + taken.partition_point(|taken| *taken < at);
        let (mut made, mut copied, mut count) = (String::new(), 0, 0);
        for (at, _) in searched.match_indices(&old) {
            let start = in_text(at);
            made += &text[copied..start];
            made += &match self.new.contains('\n') && !self.new.contains('\r') && !changes_line_ends
            {
                true => self
                    .new
                    .replace('\n', next_line_end(&text[start..]).unwrap_or(usual_end)),
                false => self.new.clone(),
            };
            (copied, count) = (in_text(at + old.len()), count + 1);
        }
        Ok(Made {
            text: made + &text[copied..],
            line: line_of(first),
            count,
        })
    }
}

fn next_line_end(text: &str) -> Option<&'static str> {
    Some(if text[..text.find('\n')?].ends_with('\r') {
        "\r\n"
    } else {
        "\n"
    })
}

impl Miss {
    pub fn in_words(&self, path: &str) -> String {
        match self {
            Self::Empty => "`old` is empty; give the text to replace, or use write_file".into(),
            Self::Absent(None) => format!(
                "`old` is not in `{path}`; read the file, and copy the text exactly, spaces included"
            ),
            Self::Absent(Some((line, text))) => format!(
                "`old` is not in `{path}`; copy the text exactly, spaces included. The nearest is at line {line}:\n{text}"
            ),
            Self::Repeated(first, last) => format!(
                "`old` is in `{path}` more than once, from line {first} to line {last}; add the text around it, or set `all`"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Edit;

    #[test]
    fn line_ends_match_either_kind_and_stay_as_they_are_nearby() {
        for (text, old, new, made) in [
            ("1\na\r\nb\r\n", "a\nb", "c\nd", "1\nc\r\nd\r\n"),
            ("1\r\na\nb\r\nc\r\n", "a\nb\nc", "x", "1\r\nx\r\n"),
            ("a\r\nb\r\n", "\nb\n", "\n", "a\r\n"),
            ("é\r\né", "é", "x\ny", "x\r\ny\r\nx\ny"),
            ("a\r\nb\r\n", "\r\n", "\n", "a\nb\n"),
        ] {
            let edit = Edit {
                old: old.into(),
                new: new.into(),
                all: true,
            };
            assert_eq!(edit.apply(text, "\n", false).unwrap().text, made);
        }
    }
}
