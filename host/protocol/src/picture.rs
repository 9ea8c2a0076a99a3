//! A picture on its way to a model. Prompts are text, so a picture is mentioned in one by name, and joined to the
//! request as that leaves.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Failure, limits, text};

const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MENTION: &str = "[picture ";
const NAME_BYTES: usize = 12;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub media_type: String,
    /// In base64.
    pub data: String,
}

impl Picture {
    pub fn new(media_type: &str, data: &str) -> Result<Self, Failure> {
        if !MEDIA_TYPES.contains(&media_type) {
            return Err(Failure::invalid_input(format!(
                "a picture must be one of {}, and not `{}`",
                MEDIA_TYPES.join(", "),
                text::shorten(media_type, 50)
            )));
        }
        match BASE64_STANDARD.decode(data).map(|bytes| bytes.len()) {
            Ok(1..=limits::PICTURE_BYTES) => Ok(Self {
                media_type: media_type.into(),
                data: data.into(),
            }),
            Ok(0) | Err(_) => Err(Failure::invalid_input("a picture's data must be base64")),
            Ok(_) => Err(Failure::invalid_input(format!(
                "a picture is {} at most; send a smaller copy",
                limits::size(limits::PICTURE_BYTES)
            ))),
        }
    }

    pub fn from_data_url(url: &str) -> Result<Self, Failure> {
        let parts = url
            .strip_prefix("data:")
            .and_then(|rest| rest.split_once(";base64,"));
        let (media_type, data) = parts.ok_or_else(|| {
            Failure::invalid_input(
                "give a picture as a URL that starts like data:image/png;base64,",
            )
        })?;
        Self::new(media_type, data)
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }

    /// From its content, so only one who was shown the picture can name it.
    pub fn name(&self) -> String {
        hex::encode(&Sha256::digest(&self.data)[..NAME_BYTES])
    }

    pub fn mention(&self) -> String {
        format!("{MENTION}{}]", self.name())
    }

    pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
        let names = text
            .split(MENTION)
            .skip(1)
            .filter_map(|rest| rest.get(..=NAME_BYTES * 2)?.strip_suffix(']'));
        names.filter(|name| name.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }
}
