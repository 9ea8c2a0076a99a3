//! How much memory Neo can have.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// The machine's, or less where a container or a service manager limits it.
pub fn total_memory() -> u64 {
    static TOTAL: LazyLock<u64> = LazyLock::new(|| {
        let machine = rustix::system::sysinfo();
        let installed = u64::from(machine.mem_unit).saturating_mul(machine.totalram as _);
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        installed.min(limit_of(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(u64::MAX))
    });
    *TOTAL
}

/// The lowest limit of its cgroup and those above it, in either version of cgroups.
fn limit_of(groups: &str, root: &Path) -> Option<u64> {
    let of_a_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (root.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let limit = |group: &Path| {
            let text = fs::read_to_string(mount.join(group).join(file)).ok()?;
            text.trim().parse::<u64>().ok()
        };
        let own = Path::new(group.trim_start_matches('/'));
        own.ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(of_a_line).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_to_the_root_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/memory.max", "500\n"),
            ("a/b/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        let limit = |groups| limit_of(groups, root.path());
        assert_eq!(limit("0::/a/b\n"), Some(500));
        // A container of version 1 has its own group at the root, under the host's name for it.
        assert_eq!(limit("5:cpu:/a\n4:memory:/docker/1f\n"), Some(700));
        assert_eq!(limit("0::/\n"), None);
    }
}
