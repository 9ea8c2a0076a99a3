//! A call while its guest runs: whose it is, what it may do, and what it has seen so far.

use std::sync::Arc;

use neo_policy::{FileRights, Grant};
use neo_protocol::Failure;
use neo_registry::Neuro;

use super::request::CallSite;
use crate::exec::context::RunContext;
use crate::flow::CallTaint;

pub(super) struct RunningCall<'a> {
    pub run: &'a Arc<RunContext>,
    pub neuro: &'a Arc<Neuro>,
    pub site: &'a CallSite,
    pub grant: &'a Arc<Grant>,
    pub taint: &'a CallTaint,
}

impl RunningCall<'_> {
    /// Gives it the labels of those files, or with `None` of all that it could have read.
    pub fn take_in_files(&self, read: Option<&[String]>) -> Result<(), Failure> {
        let files = self.run.host.file_labels();
        let labels = match read {
            Some(paths) => files.of(paths)?,
            None => {
                let rights = self.file_rights();
                files.of_all(|path| self.grant.runs_commands() || rights.shows(path, false))?
            }
        };
        self.taint.absorb(labels);
        Ok(())
    }

    pub fn file_rights(&self) -> FileRights {
        FileRights::new(self.grant.clone(), |path| {
            self.run.host.workspace.real_path(path)
        })
    }
}
