//! Has the kernel report the folders that change, which spares a `stat` of each one before every command.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use cap_std::fs::MetadataExt;
use neo_protocol::decode_name;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::local_disk::is_a_local_disk;
use crate::resolve::Root;

/// Fewer are checked in under a millisecond.
const FOLDERS_WORTH_WATCHING: usize = 500;
const CHANGES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub(super) struct FolderWatch {
    inotify: OwnedFd,
    /// The workspace's device and inode.
    identity: (u64, u64),
    most: usize,
    folders: HashMap<i32, String>,
    /// Those with no event since [`Self::vouches_for`] last refused them.
    quiet: HashSet<String>,
}

impl FolderWatch {
    pub fn start(root: &Root, folders: usize) -> Option<Self> {
        let file_system = rustix::fs::fstatfs(&**root.dir()).ok()?;
        if folders < FOLDERS_WORTH_WATCHING || !is_a_local_disk(&file_system) {
            return None;
        }
        let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            identity: identity(root)?,
            // The person's editor needs watches too.
            most: limit.trim().parse::<usize>().ok()? / 4,
            folders: HashMap::new(),
            quiet: HashSet::new(),
        })
    }

    /// Takes in what has happened. `None` if it can no longer tell which folder is which.
    pub fn catch_up(mut self, root: &Root) -> Option<Self> {
        let lost = ReadFlags::QUEUE_OVERFLOW | ReadFlags::MOVE_SELF | ReadFlags::UNMOUNT;
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match events.next() {
                Ok(event) if !event.events().intersects(lost) => event,
                Err(Errno::AGAIN) => break,
                _ => return None,
            };
            if let Some(folder) = self.folders.get(&event.wd()) {
                self.quiet.remove(folder);
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
        }
        (identity(root)? == self.identity).then_some(self)
    }

    /// Whether the folder is known to be unchanged. If not, the caller must check it, and it is watched from now on.
    pub fn vouches_for(&mut self, root: &Root, folder: &str) -> bool {
        if self.quiet.contains(folder) {
            return true;
        }
        if self.folders.len() < self.most
            && let Ok(id) =
                inotify::add_watch(&self.inotify, root.path().join(decode_name(folder)), CHANGES)
            // Two paths to one folder share a watch, which then serves only the first.
            && self.folders.entry(id).or_insert_with(|| folder.to_owned()) == folder
        {
            self.quiet.insert(folder.to_owned());
        }
        false
    }

    /// For a path that may lead to another folder than the one that was watched.
    pub fn forget(&mut self, folder: &str) {
        self.quiet.remove(folder);
    }
}

fn identity(root: &Root) -> Option<(u64, u64)> {
    let found = root.dir().dir_metadata().ok()?;
    Some((found.dev(), found.ino()))
}
