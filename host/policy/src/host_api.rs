//! A call's ways to files and to the web, as plain data, so that the guest may be on another machine.
//! Every rule is applied on the host's side.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use neo_protocol::Failure;
use serde::{Deserialize, Serialize};

use crate::AccessLog;

pub type Body = BoxStream<'static, Result<Bytes, Failure>>;

#[async_trait]
pub trait HttpHost: Send + Sync {
    /// Sends one request. A redirect goes back to the guest, whose next request is checked anew.
    async fn send(
        self: Arc<Self>,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Failure>;
}

/// Its calls block, so use it from a thread that may.
pub trait FileHost: Send + Sync {
    fn apply(&self, operation: FileOp) -> Result<FileAnswer, FileError>;
    fn close(&self, open: OpenId);
}

/// Replaces this machine's own file and HTTP access. A worker's requests lead back to the Neo that sent the call.
#[derive(Clone)]
pub struct Relay {
    pub files: Arc<dyn FileHost>,
    pub web: Arc<dyn HttpHost>,
    /// Where their refusals are noted.
    pub access_log: Arc<AccessLog>,
    pub log: LogTap,
}

/// Gets a log as it is written.
pub type LogTap = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// An open file, or a folder that is being listed.
pub type OpenId = u64;

/// A path as a guest gives it: relative to a folder that it has open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GuestPath {
    /// That folder's real path in the workspace. One that starts with `/` is outside it, as the guest names it.
    pub base: Arc<str>,
    pub path: String,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct OpenOptions {
    pub write: bool,
    pub create: bool,
    /// With `create`, the file must not exist.
    pub exclusive: bool,
    pub truncate: bool,
    pub folder: bool,
    pub follow: bool,
}

/// `None` leaves one as it is.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Times {
    pub accessed: Option<SystemTime>,
    pub modified: Option<SystemTime>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FileOp {
    At(GuestPath, PathOp),
    On(OpenId, OpenOp),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum PathOp {
    Open(OpenOptions),
    Stat { follow: bool },
    ReadLink,
    List,
    SyncFolder,
    CreateFolder,
    RemoveFolder,
    RemoveFile,
    RenameTo(GuestPath),
    HardLinkAs(GuestPath),
    SymlinkTo(String),
    SetTimes { times: Times, follow: bool },
    Permissions,
    SetPermissions(u32),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum OpenOp {
    Stat,
    Read {
        offset: u64,
        length: usize,
    },
    /// With no offset, at the end.
    Write {
        offset: Option<u64>,
        bytes: Bytes,
    },
    SetSize(u64),
    SetTimes(Times),
    Sync,
    NextEntries,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FileAnswer {
    Done,
    /// Only its real path, which is walked and judged again at each use.
    Folder(Arc<str>),
    Opened {
        id: OpenId,
        is_writable: bool,
        /// A small file as it is now, which saves a guest on another machine from asking.
        #[serde(default)]
        whole: Option<Box<(Stat, Bytes)>>,
    },
    Stat(Stat),
    Target(String),
    /// There are none at the end of a file, and likewise no entries at the end of a folder.
    Bytes(Bytes),
    Entries(Vec<(String, FileKind)>),
    Permissions(u32),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum FileKind {
    Folder,
    File,
    Link,
    Other,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stat {
    pub kind: FileKind,
    pub links: u64,
    pub size: u64,
    /// Seconds and nanoseconds since 1970.
    pub accessed: (i64, i64),
    pub modified: (i64, i64),
    pub changed: (i64, i64),
    /// The same for two names of one file.
    pub identity: u64,
}

/// By name, since systems number their errors differently. The reason for a refusal is in the call's access log.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum FileError {
    Access,
    Quota,
    NotPermitted,
    NotFound,
    Exists,
    IsFolder,
    NotFolder,
    NotEmpty,
    Loop,
    NameTooLong,
    Invalid,
    BadHandle,
    NoSpace,
    ReadOnly,
    CrossDevice,
    Busy,
    TooLarge,
    TooManyLinks,
    Unsupported,
    NotUnicode,
    Io,
}
