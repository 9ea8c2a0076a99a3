//! Finds out whether this machine can jail a command, by trying.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use neo_jail::{Ending, JailMount, Spec, Starting};
use neo_policy::CommandSettings;
use rustix::process::{getegid, geteuid};

use super::folders::RunFolder;
use super::jailed::limits_for;

/// The error says why not.
pub fn probe(state: &Path, workspace: &Path) -> Result<(), String> {
    if belongs_to_others(workspace) {
        return Err(
            "the workspace belongs to another user or group, whose files an overlay cannot change"
                .into(),
        );
    }
    let run = RunFolder::new(state).map_err(|failure| failure.message)?;
    // Commands are refused where the workspace holds Neo's home, but that is not the kernel's doing.
    let lower = if state.starts_with(workspace) {
        run.make("lower")
    } else {
        Ok(workspace.into())
    };
    let trying = || {
        let overlay = JailMount::Overlay {
            lower: vec![lower?],
            upper: run.make("upper")?,
            work: run.make("work")?,
            target: "/workspace".into(),
        };
        let spec = Spec {
            staging: run.make("root")?,
            mounts: vec![overlay],
            limits: limits_for(&CommandSettings::default(), run.path()),
            ..Spec::default()
        };
        // Without these, the overlay mounts, and then cannot replace a folder.
        set_an_attribute(run.path())?;
        let null = || File::open("/dev/null").map(Into::into);
        let mut jail = Starting::new()?;
        jail.mount(&spec, [null()?, null()?, null()?]);
        jail.run(&[])?.0.wait()
    };
    match trying().map_err(|error| error.to_string())?.ending {
        Ending::CannotRun(why) => Err(format!("giving up its privileges failed: {why}")),
        _ => Ok(()),
    }
}

/// A user namespace has only the person's own user and first group.
fn belongs_to_others(workspace: &Path) -> bool {
    const PASSES_ON_ITS_GROUP: u32 = 0o2000;
    const ANYONE_MAY_WRITE: u32 = 0o002;
    workspace.metadata().is_ok_and(|folder| {
        folder.uid() != geteuid().as_raw() && folder.mode() & ANYONE_MAY_WRITE == 0
            || folder.gid() != getegid().as_raw() && folder.mode() & PASSES_ON_ITS_GROUP != 0
    })
}

fn set_an_attribute(folder: &Path) -> io::Result<()> {
    rustix::fs::setxattr(folder, "user.neo", b"", rustix::fs::XattrFlags::empty()).map_err(
        |error| {
            io::Error::other(format!(
                "setting an extended attribute in Neo's home failed: {error}"
            ))
        },
    )
}
