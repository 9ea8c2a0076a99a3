//! Builds the jail's file system, and moves into it.

use std::ffi::CString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{
    FileType, Mode, OFlags, ResolveFlags, fstat, mkdirat, openat, openat2, symlinkat,
};
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind_recursive, mount_change,
    unmount,
};
use rustix::process::{chdir, fchdir, pivot_root};

use super::sys::{self, during};
use crate::{JailMount, Spec};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// Root may write here with no capability, and that would change the whole machine.
const MACHINE_SETTINGS: [&str; 8] = [
    "sys",
    "sysrq-trigger",
    "irq",
    "bus",
    "fs",
    "acpi",
    "scsi",
    "driver",
];
const MACHINE_SECRETS: [&str; 4] = ["keys", "kcore", "kmsg", "timer_list"];
/// Before this, `pid_max` was the whole machine's.
const OWN_PID_MAX_SINCE: [u32; 2] = [6, 14];
const SAFE: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// `last` waits for more paths to hide.
pub fn enter(spec: &Spec, last: impl FnOnce() -> io::Result<Vec<PathBuf>>) -> io::Result<()> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    let root = mount_change("/", private)
        .map_err(io::Error::from)
        .and_then(|()| NewRoot::new(&spec.staging))
        .map_err(during("mounting in a user namespace"))?;
    root.add_devices(spec).map_err(during("mounting /dev"))?;
    root.add_proc(spec).map_err(during("mounting /proc"))?;
    let mut mounts: Vec<&JailMount> = spec.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.target().components().count());
    for mount in mounts {
        let what = format!("mounting {}", mount.target().display());
        root.add(mount).map_err(during(&what))?;
    }
    for path in last()? {
        let what = format!("hiding {}", path.display());
        root.hide(&path).map_err(during(&what))?;
    }
    sys::make_read_only(&root.root, false)?;
    fchdir(&root.root)?;
    // The old root ends up on top of the new one, and is taken off.
    pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    Ok(chdir("/")?)
}

struct NewRoot {
    root: OwnedFd,
    empty_layer: PathBuf,
    unreadable_folder: PathBuf,
    unreadable_file: PathBuf,
}

impl NewRoot {
    fn new(staging: &Path) -> io::Result<Self> {
        let [root, empty_layer, unreadable_folder, unreadable_file] =
            ["root", "empty", "folder", "file"].map(|name| staging.join(name));
        mount("tmpfs", staging, "tmpfs", SAFE, None)?;
        fs::create_dir(&empty_layer)?;
        rustix::fs::mkdir(&unreadable_folder, Mode::empty())?;
        rustix::fs::open(&unreadable_file, OFlags::CREATE, Mode::empty())?;
        fs::create_dir(&root)?;
        mount("tmpfs", &root, "tmpfs", SAFE, c"mode=755")?;
        Ok(Self {
            root: open(&root)?,
            empty_layer,
            unreadable_folder,
            unreadable_file,
        })
    }

    fn add(&self, wanted: &JailMount) -> io::Result<()> {
        match wanted {
            JailMount::ReadOnly { source, target } => {
                let layers = [source.clone(), self.empty_layer.clone()];
                // No Unix socket can be reached through an overlay. A folder with other mounts in it cannot have one.
                if source.is_dir() && self.overlay(&layers, None, target).is_ok() {
                    return Ok(());
                }
                self.bind_read_only(source, target)
            }
            JailMount::Writable { source, target } => self.bind(source, target),
            JailMount::Overlay {
                lower,
                upper,
                work,
                target,
            } => self.overlay(lower, Some([upper, work]), target),
            JailMount::Hidden { target } => self.hide(target),
            JailMount::Link { to, target } => self.link(to, target),
        }
    }

    fn add_devices(&self, spec: &Spec) -> io::Result<()> {
        for device in DEVICES.map(|name| Path::new("/dev").join(name)) {
            if device.exists() {
                // Read-only, or root could change their modes. They can still be written.
                self.bind_read_only(&device, &device)?;
            }
        }
        for (link, to) in DEVICE_LINKS {
            self.link(to.as_ref(), link.as_ref())?;
        }
        let terminals = "newinstance,ptmxmode=0666,mode=620";
        self.mount_new("devpts", "/dev/pts".as_ref(), MountFlags::NOSUID, terminals)?;
        let size = format!("size={}", spec.limits.memory.saturating_mul(2));
        self.mount_new("tmpfs", "/dev/shm".as_ref(), SAFE, &size)
    }

    fn add_proc(&self, spec: &Spec) -> io::Result<()> {
        let proc = Path::new("/proc");
        self.mount_new("proc", proc, SAFE | MountFlags::NOEXEC, "")?;
        // When the machine runs out of memory, the kernel is to choose the jail first.
        fs::write("/proc/self/oom_score_adj", "1000")?;
        let set = |name: &str, value: u64| {
            let file = self.find(&proc.join("sys").join(name))?;
            fs::write(path_of(&file), value.to_string())
        };
        // A namespace of its own would give the program capabilities again.
        set("user/max_user_namespaces", 0)?;
        // The limit on a user's processes does not hold for root.
        if sys::kernel_version() >= OWN_PID_MAX_SINCE {
            set("kernel/pid_max", spec.limits.threads)?;
        }
        for path in MACHINE_SETTINGS.map(|name| proc.join(name)) {
            if let Ok(own) = self.find(&path) {
                self.bind_read_only(&path_of(&own), &path)?;
            }
        }
        MACHINE_SECRETS
            .iter()
            .try_for_each(|name| self.hide(&proc.join(name)))
    }

    /// Layers are named by descriptor, since a path could hold the `,` and `:` that part the options.
    fn overlay(
        &self,
        lower: &[PathBuf],
        writable: Option<[&PathBuf; 2]>,
        target: &Path,
    ) -> io::Result<()> {
        let mut held = Vec::new();
        let mut name = |folder: &PathBuf| {
            let folder = open(folder)?;
            let name = path_of(&folder).display().to_string();
            held.push(folder);
            Ok::<_, io::Error>(name)
        };
        let lower: Vec<String> = lower.iter().map(&mut name).collect::<Result<_, _>>()?;
        let mut options = format!("userxattr,lowerdir={}", lower.join(":"));
        if let Some([upper, work]) = writable {
            // Without `volatile`, unmounting would sync the whole disk.
            options += &format!(
                ",upperdir={},workdir={},volatile",
                name(upper)?,
                name(work)?
            );
        }
        self.mount_new("overlay", target, SAFE, &options)
    }

    fn mount_new(
        &self,
        kind: &str,
        target: &Path,
        flags: MountFlags,
        options: &str,
    ) -> io::Result<()> {
        let target = self.make(target, true)?;
        let options = CString::new(options)?;
        Ok(mount(
            kind,
            path_of(&target),
            kind,
            flags,
            options.as_c_str(),
        )?)
    }

    fn bind(&self, source: &Path, target: &Path) -> io::Result<()> {
        let target = self.make(target, source.is_dir())?;
        Ok(mount_bind_recursive(source, path_of(&target))?)
    }

    fn bind_read_only(&self, source: &Path, target: &Path) -> io::Result<()> {
        self.bind(source, target)?;
        sys::make_read_only(&self.find(target)?, true)
    }

    fn hide(&self, target: &Path) -> io::Result<()> {
        match self.find(target) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => Ok(()),
            found => match FileType::from_raw_mode(fstat(found?)?.st_mode) {
                FileType::Directory => self.bind_read_only(&self.unreadable_folder, target),
                _ => self.bind_read_only(&self.unreadable_file, target),
            },
        }
    }

    fn link(&self, to: &Path, target: &Path) -> io::Result<()> {
        let (folder, name) = self.make_room(target)?;
        Ok(symlinkat(to, folder, name)?)
    }

    /// An earlier command may have left links in a cache, and those must not lead out of the new root.
    fn find(&self, path: &Path) -> Result<OwnedFd, Errno> {
        let inside = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        loop {
            // It gives up whenever something is renamed or mounted anywhere, while it follows a `..`.
            match openat2(
                &self.root,
                path,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
                inside,
            ) {
                Err(Errno::AGAIN) => {}
                found => return found,
            }
        }
    }

    fn make(&self, path: &Path, is_folder: bool) -> io::Result<OwnedFd> {
        match self.find(path) {
            Err(Errno::NOENT) => {}
            found => return Ok(found?),
        }
        let (folder, name) = self.make_room(path)?;
        let made = if is_folder {
            mkdirat(folder, name, Mode::from(0o755))
        } else {
            openat(
                folder,
                name,
                OFlags::CREATE | OFlags::EXCL,
                Mode::from(0o644),
            )
            .map(drop)
        };
        match made {
            // Another jail may share the folder.
            Ok(()) | Err(Errno::EXIST) => Ok(self.find(path)?),
            Err(error) => Err(error.into()),
        }
    }

    fn make_room<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a std::ffi::OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.make(folder, true)?, name))
    }
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

fn path_of(descriptor: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}
