//! All that one call got from outside, so that it can be run again with none of that there.

use std::collections::{BTreeMap, VecDeque};

use neo_protocol::{StoredFailure, limits};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a clock's reading takes, as it is written down.
pub const READING_BYTES: usize = 20;

pub struct IoRecorder {
    is_playing: bool,
    /// With the bytes that it holds.
    recorded: Mutex<(RecordedIo, usize)>,
}

/// It is a stored format: add only optional keys.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedIo {
    /// In hex. All of its random bytes come from this.
    pub seed: String,
    /// Each reading, in nanoseconds.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub wall_clock: VecDeque<u64>,
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub monotonic_clock: VecDeque<u64>,
    /// Each path in the workspace, as the call first found it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Found>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http: Vec<RecordedHttp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<RecordedCommand>,
    /// What it asked of Neo, such as `store.get KEY`, and each answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<(String, Value)>,
    /// Why the rest is missing, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Found {
    Absent,
    Folder,
    /// With where it leads, from the workspace.
    Link(String),
    /// A file that was only listed has no size, and one that was not opened no content.
    File {
        size: Option<u64>,
        modified: Option<u64>,
        content: Option<Bytes>,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RecordedHttp {
    pub method: String,
    /// With placeholders, and not the secrets that went in their place.
    pub url: String,
    /// The SHA-256 of the request's body.
    pub sent: String,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub failure: Option<StoredFailure>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedCommand {
    pub argv: Vec<String>,
    /// Its exit code, stdout, stderr, and whether they were cut.
    pub result: Result<(Option<i32>, Bytes, Bytes, bool), StoredFailure>,
}

/// Stored as text where it is text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredBytes", into = "StoredBytes")]
pub struct Bytes(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredBytes {
    Text(String),
    Binary { hex: String },
}

impl From<Bytes> for StoredBytes {
    fn from(Bytes(bytes): Bytes) -> Self {
        String::from_utf8(bytes).map_or_else(
            |binary| Self::Binary {
                hex: hex::encode(binary.as_bytes()),
            },
            Self::Text,
        )
    }
}

impl From<StoredBytes> for Bytes {
    fn from(written: StoredBytes) -> Self {
        Self(match written {
            StoredBytes::Text(text) => text.into(),
            StoredBytes::Binary { hex } => hex::decode(hex).unwrap_or_default(),
        })
    }
}

impl IoRecorder {
    pub fn recording(seed: String) -> Self {
        Self {
            is_playing: false,
            recorded: Mutex::new((
                RecordedIo {
                    seed,
                    ..RecordedIo::default()
                },
                0,
            )),
        }
    }

    pub fn playing(recorded: RecordedIo) -> Self {
        Self {
            is_playing: true,
            recorded: Mutex::new((recorded, 0)),
        }
    }

    pub fn is_playing(&self) -> bool {
        self.is_playing
    }

    /// If not, there is no point in gathering anything for it.
    pub fn is_recording(&self) -> bool {
        !self.is_playing && self.recorded.lock().0.gap.is_none()
    }

    /// Adds about so many bytes to it, unless it is playing or full.
    pub fn record<T>(&self, bytes: usize, add: impl FnOnce(&mut RecordedIo) -> T) -> Option<T> {
        let (recorded, held) = &mut *self.recorded.lock();
        *held = held.saturating_add(bytes);
        if self.is_playing || recorded.gap.is_some() {
            return None;
        } else if *held > limits::RECORDING_BYTES {
            recorded.give_up(format!(
                "it got more than {} from outside",
                limits::size(limits::RECORDING_BYTES)
            ));
            return None;
        }
        Some(add(recorded))
    }

    /// Forgets what was recorded, for a call that runs again from its start.
    pub fn rewind(&self) {
        if !self.is_playing {
            let (recorded, held) = &mut *self.recorded.lock();
            *recorded = RecordedIo {
                seed: std::mem::take(&mut recorded.seed),
                ..RecordedIo::default()
            };
            *held = 0;
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut RecordedIo) -> T) -> T {
        work(&mut self.recorded.lock().0)
    }
}

impl RecordedIo {
    /// Drops all but the seed, which the call still needs.
    pub fn give_up(&mut self, why: String) {
        *self = Self {
            seed: std::mem::take(&mut self.seed),
            gap: Some(why),
            ..Self::default()
        };
    }

    /// What came from files, hosts and commands.
    pub fn contents(&self) -> impl Iterator<Item = &[u8]> {
        let files = self.files.values().filter_map(|found| {
            if let Found::File { content, .. } = found {
                content.as_ref()
            } else {
                None
            }
        });
        let commands = self
            .commands
            .iter()
            .flat_map(|command| &command.result)
            .flat_map(|(_, stdout, stderr, _)| [stdout, stderr]);
        files
            .chain(self.http.iter().map(|http| &http.body))
            .chain(commands)
            .map(|bytes| bytes.0.as_slice())
    }
}
