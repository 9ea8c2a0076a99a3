//! Between the workspace's types and WASI's.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use neo_protocol::FailureKind;
use neo_workspace::{Error, FileType, Metadata, MetadataExt};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Datetime, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};

pub(super) fn error_code(error: Error) -> ErrorCode {
    match error {
        Error::Refused(FailureKind::Quota) => ErrorCode::Quota,
        Error::Refused(FailureKind::Denied) => ErrorCode::Access,
        Error::Refused(_) => ErrorCode::Io,
        Error::Io(error) => error.into(),
    }
}

pub(super) trait OrWasi<T> {
    fn or_wasi(self) -> FsResult<T>;
}

impl<T> OrWasi<T> for Result<T, Error> {
    fn or_wasi(self) -> FsResult<T> {
        self.map_err(|error| error_code(error).into())
    }
}

pub(super) fn kind(kind: FileType) -> DescriptorType {
    match kind {
        _ if kind.is_dir() => DescriptorType::Directory,
        _ if kind.is_file() => DescriptorType::RegularFile,
        _ if kind.is_symlink() => DescriptorType::SymbolicLink,
        _ => DescriptorType::Unknown,
    }
}

pub(super) fn stat(metadata: &Metadata) -> DescriptorStat {
    let at = |seconds: i64, nanoseconds: i64| {
        Some(Datetime { seconds: seconds.try_into().ok()?, nanoseconds: nanoseconds.try_into().ok()? })
    };
    DescriptorStat {
        type_: kind(metadata.file_type()),
        link_count: metadata.nlink(),
        size: metadata.len(),
        data_access_timestamp: at(metadata.atime(), metadata.atime_nsec()),
        data_modification_timestamp: at(metadata.mtime(), metadata.mtime_nsec()),
        status_change_timestamp: at(metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// Guests use this as an inode number.
pub(super) fn identity(metadata: &Metadata) -> MetadataHashValue {
    let mut hasher = DefaultHasher::new();
    (metadata.dev(), metadata.ino()).hash(&mut hasher);
    MetadataHashValue { lower: hasher.finish(), upper: 0 }
}

pub(super) fn time(wanted: NewTimestamp) -> FsResult<Option<SystemTime>> {
    match wanted {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => {
            let since = Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanoseconds.into()));
            Ok(Some(
                since
                    .and_then(|since| SystemTime::UNIX_EPOCH.checked_add(since))
                    .ok_or(ErrorCode::Overflow)?,
            ))
        }
    }
}
