//! Between Neo's file types and WASI's.

use std::time::{Duration, SystemTime};

use neo_policy::host_api::{FileError, FileKind, Stat, Times};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Datetime, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};

pub(super) fn error_code(error: FileError) -> ErrorCode {
    match error {
        FileError::Access => ErrorCode::Access,
        FileError::Quota => ErrorCode::Quota,
        FileError::NotPermitted => ErrorCode::NotPermitted,
        FileError::NotFound => ErrorCode::NoEntry,
        FileError::Exists => ErrorCode::Exist,
        FileError::IsFolder => ErrorCode::IsDirectory,
        FileError::NotFolder => ErrorCode::NotDirectory,
        FileError::NotEmpty => ErrorCode::NotEmpty,
        FileError::Loop => ErrorCode::Loop,
        FileError::NameTooLong => ErrorCode::NameTooLong,
        FileError::Invalid => ErrorCode::Invalid,
        FileError::BadHandle => ErrorCode::BadDescriptor,
        FileError::NoSpace => ErrorCode::InsufficientSpace,
        FileError::ReadOnly => ErrorCode::ReadOnly,
        FileError::CrossDevice => ErrorCode::CrossDevice,
        FileError::Busy => ErrorCode::Busy,
        FileError::TooLarge => ErrorCode::FileTooLarge,
        FileError::TooManyLinks => ErrorCode::TooManyLinks,
        FileError::Unsupported => ErrorCode::Unsupported,
        FileError::NotUnicode => ErrorCode::IllegalByteSequence,
        FileError::Io => ErrorCode::Io,
    }
}

pub(super) fn kind(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::Folder => DescriptorType::Directory,
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Link => DescriptorType::SymbolicLink,
        FileKind::Other => DescriptorType::Unknown,
    }
}

pub(super) fn stat(stat: Stat) -> DescriptorStat {
    let at = |(seconds, nanoseconds): (i64, i64)| {
        Some(Datetime {
            seconds: seconds.try_into().ok()?,
            nanoseconds: nanoseconds.try_into().ok()?,
        })
    };
    DescriptorStat {
        type_: kind(stat.kind),
        link_count: stat.links,
        size: stat.size,
        data_access_timestamp: at(stat.accessed),
        data_modification_timestamp: at(stat.modified),
        status_change_timestamp: at(stat.changed),
    }
}

/// Guests use this as an inode number.
pub(super) fn identity(stat: Stat) -> MetadataHashValue {
    MetadataHashValue {
        lower: stat.identity,
        upper: 0,
    }
}

pub(super) fn times(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<Times> {
    Ok(Times {
        accessed: time(accessed)?,
        modified: time(modified)?,
    })
}

fn time(wanted: NewTimestamp) -> FsResult<Option<SystemTime>> {
    match wanted {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(Datetime {
            seconds,
            nanoseconds,
        }) => {
            let since =
                Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanoseconds.into()));
            Ok(Some(
                since
                    .and_then(|since| SystemTime::UNIX_EPOCH.checked_add(since))
                    .ok_or(ErrorCode::Overflow)?,
            ))
        }
    }
}
