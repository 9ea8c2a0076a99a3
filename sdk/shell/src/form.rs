//! The body that `curl --form` sends, as RFC 7578 defines it.

use std::hash::{BuildHasher, RandomState};
use std::io;

pub struct Form {
    boundary: String,
}

impl Default for Form {
    /// Its boundary is random, so that no file can be made to hold it.
    fn default() -> Self {
        Self {
            boundary: format!(
                "------------------------{:016x}",
                RandomState::new().hash_one(())
            ),
        }
    }
}

impl Form {
    pub fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    /// A field is `NAME=TEXT`, `NAME=@FILE` or `NAME=<FILE`, and then any of `;type=` and `;filename=`.
    pub fn body(
        &self,
        fields: &[String],
        read: impl Fn(&str) -> io::Result<Vec<u8>>,
    ) -> io::Result<Vec<u8>> {
        let quoted = |text: &str| {
            text.replace('"', "%22")
                .replace('\r', "%0D")
                .replace('\n', "%0A")
        };
        let mut body = Vec::new();
        for field in fields {
            let (name, rest) = field
                .split_once('=')
                .ok_or_else(|| io::Error::other("a form's field is NAME=VALUE"))?;
            let end = [";type=", ";filename="]
                .iter()
                .filter_map(|option| rest.find(option))
                .min();
            let (value, options) = rest.split_at(end.unwrap_or(rest.len()));
            let option = |start| {
                options
                    .split(';')
                    .find_map(|option| option.strip_prefix(start))
            };
            let upload = value.strip_prefix('@');

            let mut head = format!(
                "--{}\r\nContent-Disposition: form-data; name=\"{}\"",
                self.boundary,
                quoted(name)
            );
            if let Some(file) =
                option("filename=").or(upload.and_then(|path| path.rsplit('/').next()))
            {
                head += &format!("; filename=\"{}\"", quoted(file));
            }
            if let Some(kind) = option("type=").or(upload.and(Some("application/octet-stream"))) {
                head += &format!("\r\nContent-Type: {}", quoted(kind));
            }
            let content = value
                .strip_prefix(['@', '<'])
                .map_or_else(|| Ok(value.into()), &read)?;
            body.extend([head.as_bytes(), b"\r\n\r\n", &content, b"\r\n"].concat());
        }
        body.extend(format!("--{}--\r\n", self.boundary).bytes());
        Ok(body)
    }
}
