//! Tells on each call whether a neuro may have been added since the last scan.
//!
//! That takes a `stat` of each folder in which one could appear, and a cloned collection of skills has hundreds.
//! So a busy process watches the folders that it can, and checks only the rest.

#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod inotify;

use std::sync::Arc;

use parking_lot::Mutex;

use self::inotify::NameWatch;
use crate::stamp::FolderStamp;

/// Watching a folder costs as much as several checks of it, and makes the process slower to exit.
const CHECKS_BEFORE_WATCHING: u32 = 32;

#[derive(Default)]
pub(crate) struct StalenessCheck(Mutex<Watched>);

#[derive(Default)]
struct Watched {
    stamps: Arc<[FolderStamp]>,
    checks: u32,
    watch: Option<NameWatch>,
    /// Those that the watch does not cover. `None` unless all the others were unchanged after it was last cleared.
    unwatched: Option<Vec<FolderStamp>>,
}

impl StalenessCheck {
    pub fn has_changed(&self, stamps: &Arc<[FolderStamp]>) -> bool {
        // No call waits for another's check.
        match self.0.try_lock() {
            Some(mut watched) => watched.has_changed(stamps),
            None => any_has_changed(stamps),
        }
    }
}

impl Watched {
    fn has_changed(&mut self, stamps: &Arc<[FolderStamp]>) -> bool {
        if !Arc::ptr_eq(&self.stamps, stamps) {
            self.stamps = stamps.clone();
            self.checks = 0;
        } else if let (Some(watch), Some(unwatched)) = (&self.watch, &self.unwatched)
            && watch.is_quiet()
        {
            return any_has_changed(unwatched);
        }
        self.checks = (self.checks + 1) % CHECKS_BEFORE_WATCHING;
        // The watch comes first, so that no change falls between it and the check.
        let unwatched = (self.checks == 0).then(|| self.watch_all()).flatten();
        let has_changed = any_has_changed(stamps);
        self.unwatched = unwatched.filter(|_| !has_changed);
        has_changed
    }

    /// Returns those that cannot be watched.
    fn watch_all(&mut self) -> Option<Vec<FolderStamp>> {
        self.watch = self.watch.take().or_else(NameWatch::start);
        let watch = self.watch.as_ref()?;
        watch.clear();
        let unwatched = self.stamps.iter().filter(|stamp| !watch.add(&stamp.path));
        Some(unwatched.cloned().collect())
    }
}

fn any_has_changed(stamps: &[FolderStamp]) -> bool {
    stamps.iter().any(FolderStamp::has_changed)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    use super::*;

    /// Whether two threads each see a change at once, in a process that has been checking `folder` for a while.
    fn is_seen(folder: &str, change: fn(&Path)) -> bool {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path();
        for made in ["a/skills/group", "b/skills"] {
            fs::create_dir_all(top.join(made)).unwrap();
        }
        symlink("a", top.join("link")).unwrap();
        let stamps: Arc<[_]> = [FolderStamp::of(&top.join(folder))].into();
        let check = StalenessCheck::default();
        for _ in 0..CHECKS_BEFORE_WATCHING * 2 {
            assert!(!check.has_changed(&stamps));
        }
        change(top);
        let answers = || {
            let answers = (0..CHECKS_BEFORE_WATCHING * 3).map(|_| check.has_changed(&stamps));
            answers.collect::<Vec<_>>()
        };
        let all = std::thread::scope(|scope| {
            let other = scope.spawn(answers);
            [answers(), other.join().unwrap()].concat()
        });
        assert!(all.iter().all(|answer| *answer == all[0]), "{all:?}");
        all[0]
    }

    #[test]
    fn a_new_name_is_seen_at_once_however_the_folder_is_reached() {
        let add = |top: &Path| fs::create_dir(top.join("a/skills/new")).unwrap();
        assert!(is_seen("a/skills", add));
        assert!(is_seen("link/skills", add));
        assert!(is_seen("b/../a/skills", add));
        assert!(is_seen("a/skills/new", add));
        assert!(!is_seen("b/skills", add));
    }

    #[test]
    fn a_path_that_now_leads_elsewhere_is_seen_at_once() {
        assert!(is_seen("a/skills", |top| {
            fs::rename(top.join("a"), top.join("old")).unwrap();
            fs::rename(top.join("b"), top.join("a")).unwrap();
        }));
        for linked in ["link/skills", "link", "link/", "link/."] {
            assert!(is_seen(linked, |top| {
                symlink("b", top.join("next")).unwrap();
                fs::rename(top.join("next"), top.join("link")).unwrap();
            }));
        }
        assert!(is_seen("b/skills", |top| {
            fs::remove_dir(top.join("b/skills")).unwrap();
        }));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_busy_process_checks_only_the_folders_that_it_cannot_watch() {
        // This one is a tmpfs even in a container, whose own files are on an overlay.
        let temporary = tempfile::tempdir_in("/dev/shm").unwrap();
        let top = temporary.path().canonicalize().unwrap();
        let missing = top.join("missing");
        let stamps: Arc<[_]> = [FolderStamp::of(&top), FolderStamp::of(&missing)].into();
        let check = StalenessCheck::default();
        for _ in 0..CHECKS_BEFORE_WATCHING {
            assert!(!check.has_changed(&stamps));
        }
        let unwatched = check.0.lock().unwatched.clone().unwrap();
        let paths: Vec<_> = unwatched.iter().map(|stamp| &stamp.path).collect();
        assert_eq!(paths, [&missing]);
    }
}
