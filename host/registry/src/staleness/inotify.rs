//! Has the kernel report each name that comes or goes in a folder, and each mount.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use neo_workspace::is_a_local_disk;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

const NAMES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ATTRIB);
/// For each folder on the way. A link is refused, since it could be pointed elsewhere with none of these events.
const PLACE: WatchFlags = WatchFlags::MOVE_SELF
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW)
    .union(WatchFlags::MASK_ADD);

/// The kernel queues an event before the change's own system call returns, so no finished change is missed.
pub(super) struct NameWatch {
    events: OwnedFd,
    /// A mount over a folder changes its names with no inotify event.
    mounts: File,
}

impl NameWatch {
    pub fn start() -> Option<Self> {
        let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
        Some(Self {
            events: inotify::init(flags).ok()?,
            mounts: File::open("/proc/self/mounts").ok()?,
        })
    }

    /// Returns whether the folder's changes will be reported from now on.
    pub fn add(&self, folder: &Path) -> bool {
        let watch = |path: &Path, flags| inotify::add_watch(&self.events, path, flags).is_ok();
        // With a slash at its end, a link would be followed.
        let folder: PathBuf = folder.components().collect();
        // Above a relative path is an empty one, which cannot be watched.
        rustix::fs::statfs(&folder).is_ok_and(|found| is_a_local_disk(&found))
            && watch(&folder, NAMES | PLACE)
            && folder.ancestors().skip(1).all(|above| watch(above, PLACE))
    }

    /// A mount is reported only once.
    pub fn is_quiet(&self) -> bool {
        let mut sources = [
            PollFd::new(&self.events, PollFlags::IN),
            PollFd::new(&self.mounts, PollFlags::PRI),
        ];
        poll(&mut sources, Some(&Timespec::default())) == Ok(0)
    }

    pub fn clear(&self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        while events.next().is_ok() {}
    }
}
