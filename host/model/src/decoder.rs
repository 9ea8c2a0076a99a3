//! Reads an answer's body, wherever its chunks happen to end.

use neo_outside::sse::{Frame, Frames};
use neo_protocol::model::Piece;
use neo_protocol::{limits, text};
use serde_json::Value;

use crate::api::Api;
use crate::error::AttemptError;
use crate::provider_error::ProviderError;
use crate::response_builder::ResponseBuilder;
use crate::wire;

pub(crate) struct Decoder {
    pub builder: ResponseBuilder,
    api: Api,
    framing: Framing,
    bytes: usize,
}

enum Framing {
    /// Servers ignore `stream`, and name the wrong content type, so the body's first character decides.
    Unknown,
    Events(Frames),
    Lines(Vec<u8>),
    Document(Vec<u8>),
}

/// The pieces of a body that is at hand, in the format that `api` names in `config.toml`. `None` if it is no answer.
pub fn decode<'a>(api: &str, chunks: impl IntoIterator<Item = &'a [u8]>) -> Option<Vec<Piece>> {
    let mut decoder = Decoder::new(api.to_owned().try_into().ok()?, false);
    let mut pieces = Vec::new();
    let mut chunks = chunks.into_iter();
    while !decoder.push(chunks.next(), "").ok()? {
        pieces.extend(decoder.builder.take().ok()?);
    }
    pieces.extend(decoder.builder.finish(api, &Default::default()).ok()?);
    Some(pieces)
}

impl Decoder {
    pub fn new(api: Api, starts_thinking: bool) -> Self {
        let framing = match api {
            Api::Ollama => Framing::Lines(Vec::new()),
            _ => Framing::Unknown,
        };
        Self {
            builder: ResponseBuilder::new(starts_thinking),
            api,
            framing,
            bytes: 0,
        }
    }

    /// Returns whether the answer has ended. `None` is the end of the body, and `setting` what names the server.
    pub fn push(&mut self, chunk: Option<&[u8]>, setting: &str) -> Result<bool, AttemptError> {
        self.bytes += chunk.map_or(0, <[u8]>::len);
        if self.bytes > limits::MODEL_STREAM_BYTES {
            return Err(AttemptError::Fatal(format!(
                "sent more than {}",
                limits::size(limits::MODEL_STREAM_BYTES)
            )));
        }
        let mut ended = false;
        for frame in self.framing.frames(chunk) {
            let data = match frame {
                Frame::Error(error) => return Err(ProviderError::inside_an_answer(&error).into()),
                Frame::Data(data) => data,
            };
            ended = match serde_json::from_str::<Value>(&data) {
                Ok(frame)
                    if !frame["error"].is_null()
                        || !frame[0]["error"].is_null()
                        || frame["type"] == "error" =>
                {
                    return Err(ProviderError::inside_an_answer(&data).into());
                }
                Ok(frame) => wire::read_frame(self.api, &frame, &mut self.builder)?,
                Err(_) if data == "[DONE]" => {
                    self.builder.ends_without_a_reason();
                    true
                }
                // It was cut in the middle of a frame.
                Err(_) if chunk.is_none() && self.builder.began => true,
                Err(_) => {
                    let start = text::shorten(&data, 80);
                    return Err(AttemptError::Fatal(format!(
                        "sent something that is not JSON ({start:?}); check {setting}"
                    )));
                }
            };
            if ended {
                break;
            }
        }
        ended |= chunk.is_none();
        if ended && !self.builder.began {
            return Err(AttemptError::Fatal(format!(
                "sent no chat completion; check {setting}, and that the model's context is large enough"
            )));
        }
        Ok(ended)
    }
}

impl Framing {
    /// `None` is the end of the body.
    fn frames(&mut self, chunk: Option<&[u8]>) -> Vec<Frame> {
        let data = |bytes: &[u8]| {
            Some(String::from_utf8_lossy(bytes).trim().to_owned())
                .filter(|text| !text.is_empty())
                .map(Frame::Data)
        };
        if let (Self::Unknown, Some(chunk)) = (&self, chunk) {
            match chunk.trim_ascii_start().first() {
                Some(b'{' | b'[') => *self = Self::Document(Vec::new()),
                Some(_) => *self = Self::Events(Frames::default()),
                None => {}
            }
        }
        match (self, chunk) {
            (Self::Unknown, _) => Vec::new(),
            (Self::Events(frames), Some(chunk)) => frames.push(chunk),
            (Self::Events(frames), None) => frames.finish(),
            (Self::Lines(held) | Self::Document(held), None) => Vec::from_iter(data(held)),
            (Self::Document(held), Some(chunk)) => {
                held.extend_from_slice(chunk);
                Vec::new()
            }
            (Self::Lines(held), Some(chunk)) => {
                let whole = chunk
                    .iter()
                    .rposition(|byte| *byte == b'\n')
                    .map_or(0, |end| held.len() + end + 1);
                held.extend_from_slice(chunk);
                held.drain(..whole)
                    .as_slice()
                    .split(|byte| *byte == b'\n')
                    .filter_map(data)
                    .collect()
            }
        }
    }
}
