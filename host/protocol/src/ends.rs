//! The start and the end of a long output. A program says how it went at the end.

use std::collections::VecDeque;

/// For the line that says how much was cut.
const NOTICE_BYTES: usize = 64;

pub struct Ends {
    limit: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    total: usize,
}

impl Ends {
    /// What it gives is never longer than `limit`, unless that is too short for the notice.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            start: Vec::new(),
            end: VecDeque::new(),
            total: 0,
        }
    }

    pub fn of_text(text: &str, limit: usize) -> String {
        let mut ends = Self::new(limit);
        ends.push(text.as_bytes());
        String::from_utf8_lossy(&ends.into_bytes()).into_owned()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total = self.total.saturating_add(bytes.len());
        let (first, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.start.len()));
        self.start.extend(first);
        let room = self.limit - self.limit / 2;
        self.end.extend(&rest[rest.len().saturating_sub(room)..]);
        self.end.drain(..self.end.len().saturating_sub(room));
    }

    pub fn is_cut(&self) -> bool {
        self.total > self.limit
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if self.is_cut() {
            // Neither part breaks off in the middle of a character.
            let is_a_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
            let unfinished = self
                .start
                .utf8_chunks()
                .last()
                .map_or(0, |chunk| chunk.invalid().len());
            self.start.truncate(self.start.len() - unfinished);
            let partial = self
                .end
                .iter()
                .skip(NOTICE_BYTES)
                .take(3)
                .take_while(is_a_continuation)
                .count();
            self.end.drain(..self.end.len().min(NOTICE_BYTES + partial));
            let cut = self.total - self.start.len() - self.end.len();
            self.start
                .extend(format!("\n[{cut} bytes were cut here]\n").bytes());
        }
        self.start.extend(self.end);
        self.start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_kept_whole_however_the_output_is_split() {
        let text = format!("first{}last", "é€".repeat(400));
        assert_eq!(Ends::of_text(&text, text.len()), text);
        for limit in 200..210 {
            let mut ends = Ends::new(limit);
            text.as_bytes()
                .chunks(limit % 7 + 1)
                .for_each(|chunk| ends.push(chunk));
            let kept = String::from_utf8(ends.into_bytes()).unwrap();
            assert!(kept.starts_with("firsté") && kept.ends_with("€last") && kept.len() <= limit);
            assert_eq!(kept, Ends::of_text(&text, limit));
        }
    }
}
