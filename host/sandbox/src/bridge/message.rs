//! The bridge's messages. They are shaped as HTTP's are, which is what the Python interpreter was built to send.
//!
//! A number is four bytes, lowest first. A field is its length, then its bytes. Headers are their count, then a
//! field for each name and each value.

use bytes::{Buf, BufMut, Bytes};
use neo_protocol::Failure;

/// The fields `method` and `url`, headers, and the field `body`.
#[derive(Debug, PartialEq)]
pub struct BridgeRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

/// The number `status`, headers, and the field `body`.
pub(super) struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// Each takes more memory than the eight bytes that name it.
const MOST_HEADERS: u32 = 1_000;

impl BridgeRequest {
    pub fn parse(mut bytes: Bytes) -> Option<Self> {
        fn field(bytes: &mut Bytes) -> Option<Bytes> {
            let length = bytes.try_get_u32_le().ok()? as usize;
            (length <= bytes.len()).then(|| bytes.split_to(length))
        }
        fn text(bytes: &mut Bytes) -> Option<String> {
            String::from_utf8(field(bytes)?.into()).ok()
        }
        let method = text(&mut bytes)?;
        let url = text(&mut bytes)?;
        let count = bytes
            .try_get_u32_le()
            .ok()
            .filter(|count| *count <= MOST_HEADERS)?;
        let headers = (0..count)
            .map(|_| Some((text(&mut bytes)?, text(&mut bytes)?)))
            .collect::<Option<_>>()?;
        let body = field(&mut bytes)?;
        bytes.is_empty().then_some(Self {
            method,
            url,
            headers,
            body,
        })
    }

    /// A request to Neo itself has its arguments as headers.
    pub fn argument(&self, name: &str) -> Result<&str, Failure> {
        let found = self.headers.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str()).ok_or_else(|| {
            Failure::invalid_input(format!("{} needs the header `{name}`", self.url))
        })
    }

    pub fn parsed<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T, Failure> {
        serde_json::from_str(self.argument(name)?)
            .map_err(|error| Failure::invalid_input(format!("its `{name}` is not valid: {error}")))
    }

    pub fn text(&self) -> Result<String, Failure> {
        String::from_utf8(self.body.to_vec())
            .map_err(|_| Failure::invalid_input("its body is not UTF-8"))
    }
}

impl Response {
    pub fn of(body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn json(value: &impl serde::Serialize) -> Self {
        Self::of(serde_json::json!(value).to_string())
    }

    /// With nothing, its status is 404.
    pub fn of_any(body: Option<impl Into<Vec<u8>>>) -> Self {
        body.map_or(
            Self {
                status: 404,
                ..Self::of("")
            },
            Self::of,
        )
    }

    /// A process's result. Its body is stdout, and then stderr.
    pub fn of_a_process(
        exit_code: Option<i32>,
        stdout: Vec<u8>,
        stderr: &[u8],
        truncated: bool,
    ) -> Self {
        let headers = [
            ("exit-code", serde_json::json!(exit_code).to_string()),
            ("stdout-bytes", stdout.len().to_string()),
            ("truncated", truncated.to_string()),
        ];
        let mut response = Self::of(stdout);
        response.body.extend(stderr);
        response.headers = headers.map(|(name, value)| (name.to_owned(), value)).into();
        response
    }

    pub fn encode(&self) -> Vec<u8> {
        fn field(bytes: &mut Vec<u8>, content: &[u8]) {
            bytes.put_u32_le(content.len() as u32);
            bytes.extend_from_slice(content);
        }
        let mut bytes = Vec::new();
        bytes.put_u32_le(self.status.into());
        bytes.put_u32_le(self.headers.len() as u32);
        for (name, value) in &self.headers {
            field(&mut bytes, name.as_bytes());
            field(&mut bytes, value.as_bytes());
        }
        field(&mut bytes, &self.body);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_request_is_read() {
        let whole = b"\x03\0\0\0GET\x01\0\0\0u\x01\0\0\0\x01\0\0\0a\x01\0\0\0b\x02\0\0\0\xff\0";
        let request = BridgeRequest::parse(whole[..].into()).unwrap();
        assert_eq!(
            (request.argument("a").unwrap(), &request.body[..]),
            ("b", &b"\xff\0"[..])
        );
        for length in 0..whole.len() {
            assert_eq!(BridgeRequest::parse(whole[..length].into()), None);
            let mut damaged = whole.to_vec();
            damaged[length] ^= 0x80;
            assert_ne!(
                BridgeRequest::parse(damaged.into()).as_ref(),
                Some(&request)
            );
        }
    }
}
