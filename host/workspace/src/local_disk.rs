//! Tells where inotify reports every change. On a shared file system, it misses those of other machines.

use rustix::fs::StatFs;

/// Ext4, XFS, Btrfs, tmpfs, F2FS and ZFS.
const LOCAL_FILE_SYSTEMS: [u32; 6] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0x0102_1994,
    0xF2F5_2010,
    0x2FC1_2FC1,
];

pub fn is_a_local_disk(file_system: &StatFs) -> bool {
    LOCAL_FILE_SYSTEMS.contains(&(file_system.f_type as u32))
}
