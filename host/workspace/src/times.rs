//! A file's times, in nanoseconds.

use cap_std::fs::{Metadata, MetadataExt};

pub(crate) fn modified_at(metadata: &Metadata) -> u64 {
    nanoseconds(metadata.mtime(), metadata.mtime_nsec())
}

/// When its inode last changed, which no program can set back.
pub(crate) fn changed_at(metadata: &Metadata) -> u64 {
    nanoseconds(metadata.ctime(), metadata.ctime_nsec())
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> u64 {
    seconds
        .wrapping_mul(1_000_000_000)
        .wrapping_add(nanoseconds) as u64
}
