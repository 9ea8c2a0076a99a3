//! Tells which of some files the program has used.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

pub struct Watch {
    inotify: Option<OwnedFd>,
    /// Two names of one file share a watch.
    waiting: HashMap<i32, Vec<usize>>,
    opened: BTreeSet<usize>,
}

impl Watch {
    /// A file that cannot be watched counts as opened.
    pub fn new(files: &[PathBuf]) -> Self {
        let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
        let mut watch = Self {
            inotify: files.first().and_then(|_| inotify::init(flags).ok()),
            waiting: HashMap::new(),
            opened: BTreeSet::new(),
        };
        let uses =
            WatchFlags::OPEN | WatchFlags::MOVE_SELF | WatchFlags::ATTRIB | WatchFlags::ONESHOT;
        for (position, file) in files.iter().enumerate() {
            let inotify = watch.inotify.as_ref().ok_or(Errno::MFILE);
            match inotify.and_then(|inotify| inotify::add_watch(inotify, file, uses)) {
                Ok(id) => watch.waiting.entry(id).or_default().push(position),
                Err(Errno::NOENT) => {}
                Err(_) => _ = watch.opened.insert(position),
            }
        }
        watch
    }

    pub fn opened(&mut self) -> Vec<usize> {
        if let Some(inotify) = &self.inotify {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = events.next() {
                if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.opened
                        .extend(self.waiting.drain().flat_map(|(_, files)| files));
                }
                self.opened
                    .extend(self.waiting.remove(&event.wd()).unwrap_or_default());
            }
        }
        self.opened.iter().copied().collect()
    }
}
