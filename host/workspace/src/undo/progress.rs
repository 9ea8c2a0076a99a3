//! How a call last left each path, so that a rollback can tell its work from someone else's.
//!
//! It is on disk because the call may be killed. Each path has one slot, which is overwritten, so a
//! million small writes do not grow it.

use std::time::{Duration, SystemTime};

use cap_std::fs::Metadata;

use super::state::Fingerprint;
use crate::times::changed_at;

/// An operation that was begun, and not seen to end, made any change up to this long afterwards.
pub(super) const SLACK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct PathProgress {
    pub left_as: Fingerprint,
    /// When an operation began that has not ended, or 0.
    pub busy_since: u64,
    /// The smallest and largest size that this operation can leave.
    pub sizes: (u64, u64),
    /// Someone else changed it between two of the call's operations.
    pub contested: bool,
    /// It changed while a command ran, and nothing shows whether the command changed it.
    pub is_unattributed: bool,
}

pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(1, |since| since.as_nanos() as u64)
}

impl PathProgress {
    pub const BYTES: usize = 64;

    pub fn to_bytes(self) -> Vec<u8> {
        let Fingerprint {
            inode,
            mode,
            size,
            modified,
        } = self.left_as;
        let flags = u64::from(self.contested) | u64::from(self.is_unattributed) << 1;
        let words = [
            inode,
            mode,
            size,
            modified,
            self.busy_since,
            self.sizes.0,
            self.sizes.1,
            flags,
        ];
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let words = bytes.as_chunks().0;
        let [inode, mode, size, modified, busy_since, least, most, flags] =
            std::array::from_fn(|at| u64::from_le_bytes(words[at]));
        Self {
            left_as: Fingerprint {
                inode,
                mode,
                size,
                modified,
            },
            busy_since,
            sizes: (least, most),
            contested: flags & 1 != 0,
            is_unattributed: flags & 2 != 0,
        }
    }

    /// Whether what is there now is the call's own doing.
    pub fn explains(&self, now: Option<&Metadata>) -> bool {
        let is_the_last_operation = |metadata: &Metadata| {
            (self.sizes.0..=self.sizes.1).contains(&metadata.len())
                && changed_at(metadata) <= self.busy_since + SLACK.as_nanos() as u64
        };
        !self.contested
            && (Fingerprint::of(now) == self.left_as
                || self.busy_since != 0 && now.is_none_or(is_the_last_operation))
    }
}
