use std::fs::File;
use std::io::{self, Read};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Encoding, Searcher, SearcherBuilder, Sink, SinkMatch};
use neo_sdk::{Error, Result, Value, json};
use skill_files::{Query, Walk, encoding_named};

const MAX_MATCHES: usize = 1_000;
/// A minified file is one long line.
const SHOWN_BYTES: usize = 500;
const LONGEST_LINE_BYTES: usize = 64 << 20;
/// Their text is compressed.
const DOCUMENTS: [&str; 7] = [".pdf", ".docx", ".xls", ".xlsx", ".xlsm", ".pptx", ".ods"];

#[derive(serde::Deserialize)]
struct Input {
    pattern: String,
    path: String,
    glob: String,
    ignore_case: bool,
    ignored: bool,
    encoding: Option<String>,
}

#[derive(serde::Serialize)]
struct Match {
    path: String,
    line: u64,
    text: String,
}

/// The matches in one file.
struct Found<'a> {
    pattern: &'a RegexMatcher,
    path: &'a str,
    matches: Vec<Match>,
    room: usize,
}

fn search(input: Input) -> Result<Value> {
    let pattern = RegexMatcherBuilder::new()
        .case_insensitive(input.ignore_case)
        .multi_line(true)
        .crlf(true)
        .build(&input.pattern)
        .map_err(|error| {
            Error::invalid_input(format!(
                "`pattern` must be a regular expression for one line: {error}"
            ))
        })?;
    let encoding = input
        .encoding
        .as_deref()
        .map(|label| Ok::<_, Error>(Encoding::new(encoding_named(Some(label))?.name())?));
    let mut searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .heap_limit(Some(LONGEST_LINE_BYTES))
        .encoding(encoding.transpose()?)
        .build();
    let glob = if input.glob.contains('/') || input.glob == "**" {
        input.glob
    } else {
        format!("**/{}", input.glob)
    };
    let mut walk = Walk::new(&Query {
        path: &input.path,
        glob: &glob,
        ignored: input.ignored,
    })?;

    let mut matches = Vec::new();
    while matches.len() <= MAX_MATCHES
        && let Some(path) = walk.next()
    {
        let lowered = path.to_ascii_lowercase();
        if DOCUMENTS.iter().any(|end| lowered.ends_with(end)) {
            walk.left_out.add(&path, "a document; use read_file");
            continue;
        }
        let mut found = Found {
            pattern: &pattern,
            path: &path,
            matches: Vec::new(),
            room: MAX_MATCHES + 1 - matches.len(),
        };
        // In a slice, lines are counted only up to a match.
        let searched = walk
            .workspace
            .read_if_small(&path)
            .and_then(|bytes| match bytes {
                Some(bytes) => searcher.search_slice(&pattern, &bytes, &mut found),
                None => searcher.search_reader(&pattern, File::open(&path)?, &mut found),
            });
        if let Err(error) = searched {
            walk.left_out.add(&path, error);
        }
        let (is_found, may_miss) = (!found.matches.is_empty(), !input.pattern.is_ascii());
        match (input.encoding.is_none() && (is_found || may_miss)).then(|| content_of(&path)) {
            Some(Content::Binary) if is_found => {
                walk.left_out.add(&path, "it matches, but is not text")
            }
            Some(Content::OtherEncoding) if !is_found => walk
                .left_out
                .add(&path, "it is not UTF-8; name its `encoding`"),
            _ => matches.extend(found.matches),
        }
    }
    let truncated = matches.len() > MAX_MATCHES;
    matches.truncate(MAX_MATCHES);
    matches.sort_by(|a, b| a.path.cmp(&b.path));
    let skipped = walk.left_out.failures();
    Ok(walk
        .left_out
        .beside(json!({ "matches": matches, "truncated": truncated, "skipped": skipped })))
}

neo_sdk::neuro!(search);

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let line = found.bytes().strip_suffix(b"\n").unwrap_or(found.bytes());
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let at = self
            .pattern
            .find(line)
            .ok()
            .flatten()
            .map_or(0, |place| place.start());
        self.matches.push(Match {
            path: self.path.into(),
            line: found.line_number().unwrap_or_default(),
            text: around(line, at),
        });
        Ok(self.matches.len() < self.room)
    }
}

enum Content {
    Text,
    OtherEncoding,
    Binary,
}

/// By its start alone, since a log that a crash left with zeros in it is still text.
fn content_of(path: &str) -> Content {
    let mut start = Vec::new();
    // The search has reported any error already.
    let _ = File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut start));
    match start[..] {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Content::Text,
        _ if start[..start.len().min(1_024)].contains(&0) => Content::Binary,
        _ if str::from_utf8(&start).is_err_and(|error| error.error_len().is_some()) => {
            Content::OtherEncoding
        }
        _ => Content::Text,
    }
}

/// Of a long line, the part with the match.
fn around(line: &[u8], at: usize) -> String {
    let start = at
        .saturating_sub(SHOWN_BYTES / 4)
        .min(line.len().saturating_sub(SHOWN_BYTES));
    let end = line.len().min(start + SHOWN_BYTES);
    let text = String::from_utf8_lossy(&line[start..end]);
    match (start, line.len() - end) {
        (0, 0) => text.into_owned(),
        (before, after) => {
            let gap = |bytes| {
                if bytes > 0 {
                    format!("[{bytes} bytes]")
                } else {
                    String::new()
                }
            };
            format!(
                "{}{}{}",
                gap(before),
                text.trim_matches('\u{fffd}'),
                gap(after)
            )
        }
    }
}
