//! Some lines of a stream of any length.

use std::io::{BufRead, BufReader, Read};

use neo_sdk::{Error, Result, Value, json};

/// Half of Neo's limit on an output, which leaves room for JSON's escapes.
const MAX_BYTES: u64 = 4 << 20;

pub struct Range {
    /// From 1.
    pub first: u64,
    pub count: Option<u64>,
}

pub struct Lines {
    bytes: Vec<u8>,
    /// How many there are, if the range starts past the end.
    total: Option<u64>,
}

impl Range {
    pub fn of(&self, stream: impl Read) -> Result<Lines> {
        let mut stream = BufReader::with_capacity(64 << 10, stream);
        let skipped = skip(&mut stream, self.first.saturating_sub(1))?;
        let (mut stream, mut bytes) = (stream.take(MAX_BYTES + 1), Vec::new());
        match self.count {
            None => _ = stream.read_to_end(&mut bytes)?,
            Some(mut left) => {
                while left > 0 && stream.read_until(b'\n', &mut bytes)? > 0 {
                    left -= 1;
                }
            }
        }
        if bytes.len() as u64 > MAX_BYTES {
            let advice = match memchr::memchr_iter(b'\n', &bytes[..MAX_BYTES as usize]).count() {
                0 => format!(
                    "line {} alone is longer, so search it with grep",
                    self.first
                ),
                fit => format!(
                    "set `line` and `lines`: {fit} lines fit from line {}",
                    self.first
                ),
            };
            return Err(Error::invalid_input(format!(
                "the limit is 4 MiB at a time; {advice}"
            )));
        }
        let total = (bytes.is_empty() && self.first > 1).then_some(skipped);
        Ok(Lines { bytes, total })
    }
}

/// Returns how many there were to skip.
fn skip(stream: &mut impl BufRead, lines: u64) -> Result<u64> {
    let (mut skipped, mut is_inside_a_line) = (0, false);
    while skipped < lines {
        let chunk = stream.fill_buf()?;
        let Some(last) = chunk.last() else {
            return Ok(skipped + u64::from(is_inside_a_line));
        };
        is_inside_a_line = *last != b'\n';
        let ends = (memchr::memchr_iter(b'\n', chunk).count() as u64).min(lines - skipped);
        skipped += ends;
        let end =
            (skipped == lines).then(|| memchr::memchr_iter(b'\n', chunk).nth(ends as usize - 1));
        let used = end.flatten().map_or(chunk.len(), |end| end + 1);
        stream.consume(used);
    }
    Ok(skipped)
}

impl Lines {
    /// `None` if they are not UTF-8.
    pub fn output(self) -> Option<Value> {
        let mut output = json!({ "content": String::from_utf8(self.bytes).ok()? });
        if let Some(total) = self.total {
            output["total_lines"] = total.into();
        }
        Some(output)
    }
}
