//! Splits a server-sent event stream into frames, wherever its chunks happen to end.

#[derive(Debug, PartialEq)]
pub enum Frame {
    Data(String),
    /// A field that old llama.cpp servers send, and that strict parsers drop.
    Error(String),
}

#[derive(Default)]
pub struct Frames {
    /// Bytes, since a chunk may end inside a character.
    line: Vec<u8>,
    data: String,
}

impl Frames {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                frames.extend(
                    self.read_line(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n'])),
                );
            }
        }
        frames
    }

    /// The frame that a stream ended in, if it lacked its blank line.
    pub fn finish(&mut self) -> Vec<Frame> {
        self.push(b"\n\n")
    }

    fn read_line(&mut self, line: &str) -> Option<Frame> {
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("data", data)) => {
                self.data += data;
                self.data.push('\n');
                None
            }
            Some(("error", error)) => Some(Frame::Error(error.trim().to_owned())),
            None if line.is_empty() => Some(std::mem::take(&mut self.data).trim().to_owned())
                .filter(|data| !data.is_empty())
                .map(Frame::Data),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_same_wherever_the_stream_is_split() {
        let stream = ": ping\r\n\r\ndata: ä\r\n\r\ndata:\n\nevent: x\ndata: [DONE]".as_bytes();
        for size in 1..stream.len() {
            let mut frames = Frames::default();
            let mut found: Vec<_> = stream
                .chunks(size)
                .flat_map(|chunk| frames.push(chunk))
                .collect();
            found.extend(frames.finish());
            assert_eq!(
                found,
                [Frame::Data("ä".into()), Frame::Data("[DONE]".into())]
            );
        }
    }
}
