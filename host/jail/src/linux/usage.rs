//! Measures the memory, disk and processes of all that runs in the jail. An ordinary user has no cgroup to do it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfs, fstatvfs, statvfs};

use crate::{JailLimits, Limit, Spec};

/// What any file counts for at least, so that empty ones cannot use up the inodes.
const FILE_BYTES: u64 = 4096;

pub struct UsageMonitor {
    limits: JailLimits,
    written: Vec<File>,
    free_at_first: Option<StatVfs>,
    shared_memory_at_first: u64,
}

impl UsageMonitor {
    /// Call it while the machine's own folders can still be reached.
    pub fn new(spec: &Spec) -> io::Result<Self> {
        let written: Vec<File> = spec
            .written
            .iter()
            .map(File::open)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            limits: spec.limits,
            free_at_first: written.first().map(fstatvfs).transpose()?,
            shared_memory_at_first: machines_shared_memory(),
            written,
        })
    }

    pub fn exceeded(&self) -> Option<Limit> {
        let processes = processes();
        if processes.len() as u64 > self.limits.processes {
            Some(Limit::Processes)
        } else if self.is_over_its_memory(&processes) {
            Some(Limit::Memory)
        } else {
            self.is_over_its_disk().then_some(Limit::Disk)
        }
    }

    /// The first figure is cheap and too high. Only past the limit is the exact one worked out.
    fn is_over_its_memory(&self, processes: &[PathBuf]) -> bool {
        let resident =
            |process: &PathBuf| bytes_in(&process.join("status"), &["RssAnon:", "VmSwap:"]);
        let at_most = processes.iter().filter_map(resident).sum::<u64>()
            + machines_shared_memory().saturating_sub(self.shared_memory_at_first);
        if at_most <= self.limits.memory {
            return false;
        }
        // A page that a fork left in two processes counts half for each.
        let own = |process: &PathBuf| {
            bytes_in(&process.join("smaps_rollup"), &["Pss_Anon:", "SwapPss:"])
                .or_else(|| resident(process))
        };
        let mapped = |process: &PathBuf| bytes_in(&process.join("smaps_rollup"), &["Pss_Shmem:"]);
        let in_dev_shm =
            statvfs("/dev/shm").map_or(0, |used| (used.f_blocks - used.f_bfree) * used.f_frsize);
        let in_files = in_dev_shm + system_v_memory() + nameless_files(processes, "/memfd:");
        let shared = in_files.max(processes.iter().filter_map(mapped).sum());
        processes.iter().filter_map(own).sum::<u64>() + shared > self.limits.memory
    }

    /// Its folders are walked only once the whole disk has lost more than the limit.
    pub fn is_over_its_disk(&self) -> bool {
        let now = self.written.first().and_then(|file| fstatvfs(file).ok());
        let (Some(first), Some(now)) = (&self.free_at_first, now) else {
            return false;
        };
        let at_most = first.f_bfree.saturating_sub(now.f_bfree) * now.f_frsize
            + first.f_ffree.saturating_sub(now.f_ffree) * FILE_BYTES;
        let size = |folder: &File| size_of(format!("/proc/self/fd/{}", folder.as_raw_fd()).into());
        let used =
            || self.written.iter().map(size).sum::<u64>() + nameless_files(&processes(), "/");
        at_most > self.limits.disk && used() > self.limits.disk
    }
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn processes() -> Vec<PathBuf> {
    entries("/proc")
        .filter(|entry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit())
        .map(|entry| entry.path())
        .collect()
}

/// The sum of some lines such as `Shmem:  12 kB`.
fn bytes_in(file: &Path, keys: &[&str]) -> Option<u64> {
    let kibibytes = |line: &str| {
        let rest = keys.iter().find_map(|key| line.strip_prefix(key))?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    // A process chooses its own name, which need not be text.
    let content = fs::read(file).ok()?;
    let lines = String::from_utf8_lossy(&content);
    Some(lines.lines().filter_map(kibibytes).sum::<u64>() << 10)
}

fn machines_shared_memory() -> u64 {
    bytes_in("/proc/meminfo".as_ref(), &["Shmem:"]).unwrap_or_default()
}

fn system_v_memory() -> u64 {
    const RESIDENT_COLUMN: usize = 14;
    let resident = |row: &str| {
        row.split_whitespace()
            .nth(RESIDENT_COLUMN)?
            .parse::<u64>()
            .ok()
    };
    let segments = fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default();
    segments.lines().filter_map(resident).sum()
}

/// The size of the open files that no folder holds, and whose former paths have this start.
fn nameless_files(processes: &[PathBuf], start: &str) -> u64 {
    let size = |descriptor: fs::DirEntry| {
        let path = descriptor.path().read_link().ok()?;
        let file = descriptor.path().metadata().ok()?;
        (file.nlink() == 0 && path.to_string_lossy().starts_with(start))
            .then(|| ((file.dev(), file.ino()), file.blocks() * 512))
    };
    let descriptors = processes
        .iter()
        .flat_map(|process| entries(process.join("fd")));
    let sizes: HashMap<_, _> = descriptors.filter_map(size).collect();
    sizes.into_values().sum()
}

fn size_of(folder: PathBuf) -> u64 {
    let mut bytes = 0;
    let mut ahead = vec![folder];
    while let Some(folder) = ahead.pop() {
        for entry in entries(folder) {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            bytes += FILE_BYTES.max(metadata.blocks() * 512);
            ahead.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
