//! A change to one path in a workspace. Stored as JSON, so these are part of the database's format.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum FileState {
    Absent,
    File {
        hash: String,
        size: u64,
        mode: u32,
        #[serde(flatten)]
        attributes: Attributes,
    },
    Folder {
        mode: u32,
        #[serde(flatten)]
        attributes: Attributes,
    },
    Link {
        target: String,
    },
    /// A pipe, a socket, a device, or a file that Neo may not read.
    Other,
}

#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attributes {
    /// Extended attributes, access control lists among them. Values are in base64.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub xattrs: BTreeMap<String, String>,
    /// Its user and group, unless they are Neo's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<(u32, u32)>,
}

/// The owner is left out, since only some users may restore it.
impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        self.xattrs == other.xattrs
    }
}

/// A name as text. Each byte that is not UTF-8 becomes a NUL, which no name can hold, and two hex digits.
pub fn encode_name(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_bytes().utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
    }
    text
}

pub fn decode_name(text: &str) -> OsString {
    let mut parts = text.split('\0');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    OsString::from_vec(bytes)
}

/// An encoded name or path as a person is shown it, such as `caf\xe9.txt`.
pub fn display_name(text: &str) -> String {
    text.replace('\0', "\\x")
}

impl FileState {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Of its content.
    pub fn size(&self) -> u64 {
        if let Self::File { size, .. } = self {
            *size
        } else {
            0
        }
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    /// See [`encode_name`].
    pub path: String,
    pub before: FileState,
    pub after: FileState,
    /// Someone else's work is mixed into it, so undoing it takes force.
    pub contested: bool,
}

impl FileChange {
    pub fn reversed(self) -> Self {
        Self {
            before: self.after,
            after: self.before,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_being_text() {
        for bytes in [
            &b"plain"[..],
            b"caf\xe9.txt",
            b"\xff\xfe00",
            b"\\xe9",
            "é\u{fffd}".as_bytes(),
        ] {
            let name = OsStr::from_bytes(bytes);
            assert_eq!(decode_name(&encode_name(name)), name);
        }
    }

    #[test]
    fn a_state_with_no_attributes_is_stored_as_it_always_was() {
        let stored = r#"{"kind":"file","hash":"h","size":1,"mode":420}"#;
        let state: FileState = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&state).unwrap(), stored);
    }
}
