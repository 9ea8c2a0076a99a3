//! What one call may add to the disk and hold open.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use neo_policy::AccessLog;
use neo_protocol::{Failure, limits};

use crate::error::{Error, Result};

pub(crate) struct Quota {
    bytes: AtomicU64,
    files: AtomicU64,
    open: AtomicU64,
    access_log: Arc<AccessLog>,
}

/// One of the call's open files, until it is dropped.
pub(crate) struct OpenPermit(pub Arc<Quota>);

impl Quota {
    pub fn new(access_log: Arc<AccessLog>) -> Self {
        Self {
            bytes: 0.into(),
            files: 0.into(),
            open: 0.into(),
            access_log,
        }
    }

    pub fn write(&self, bytes: u64) -> Result<()> {
        self.take(&self.bytes, bytes, limits::DISK_BYTES, || {
            format!("write {}", limits::size(limits::DISK_BYTES))
        })
    }

    pub fn create(&self) -> Result<()> {
        self.take(&self.files, 1, limits::NEW_FILES, || {
            format!("create {} files", limits::NEW_FILES)
        })
    }

    pub fn open(self: &Arc<Self>) -> Result<OpenPermit> {
        self.take(&self.open, 1, limits::OPEN_FILES, || {
            format!("hold {} files open", limits::OPEN_FILES)
        })?;
        Ok(OpenPermit(self.clone()))
    }

    fn take(
        &self,
        used: &AtomicU64,
        amount: u64,
        limit: u64,
        call_usage: impl FnOnce() -> String,
    ) -> Result<()> {
        let within = |used: u64| used.checked_add(amount).filter(|total| *total <= limit);
        let taken = used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within);
        taken.map(drop).map_err(|_| {
            self.refuse(Failure::quota(format!(
                "one call may {} at most",
                call_usage()
            )))
        })
    }

    pub fn refuse(&self, refusal: Failure) -> Error {
        Error::Refused(self.access_log.refuse(refusal).kind)
    }
}

impl Drop for OpenPermit {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::Relaxed);
    }
}
