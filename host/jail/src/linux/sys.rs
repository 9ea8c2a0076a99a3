//! The system calls that have no safe wrapper.
#![expect(unsafe_code, reason = "each is one call, with its own reason")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{c_long, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

/// Says what was being done when an error came.
pub fn during(what: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{what} failed: {error}"))
}

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

pub fn kernel_version() -> [u32; 2] {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit());
    [(); 2].map(|()| {
        numbers
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or(0)
    })
}

pub fn unshare_everything() -> io::Result<()> {
    let all = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS
        | UnshareFlags::NEWCGROUP;
    // SAFETY: only unsharing the table of descriptors is unsafe, and that is not among these.
    Ok(unsafe { rustix::thread::unshare_unsafe(all) }?)
}

/// Gives `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the jail's processes fork before `main` and before any thread, so no lock is held.
    checked(unsafe { libc::fork() }).map(|child| Pid::from_raw(child as i32))
}

pub fn exit() -> ! {
    // SAFETY: it has no preconditions. Unlike `exit`, it runs no destructor of a program that never began.
    unsafe { libc::_exit(0) }
}

/// Only for a namespace's process 1, where it reaches nothing outside.
pub fn kill_all_others() {
    if rustix::process::getpid().is_init() {
        // SAFETY: it touches no memory.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

/// For a child that never returns to the code that owns the others. Its stdout and stderr stay, and stdin becomes one of them.
pub fn close_all_but(kept: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut kept: Vec<u32> = kept.iter().map(|kept| kept.as_raw_fd() as u32).collect();
    kept.sort_unstable();
    let mut first = 3;
    for end in kept.into_iter().chain([u32::MAX]) {
        if first < end {
            // SAFETY: nothing in this process uses or drops those descriptors again.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, 0) })?;
        }
        first = end.saturating_add(1);
    }
    // SAFETY: both are open, and nothing owns either.
    checked(unsafe { libc::dup2(1, 0) }).map(drop)
}

pub fn make_read_only(mount: &OwnedFd, with_all_below: bool) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH
        | if with_all_below {
            libc::AT_RECURSIVE
        } else {
            0
        };
    let mount = mount.as_raw_fd();
    let size = size_of_val(&attributes);
    // SAFETY: the path is an empty string, and the attributes have the size that is given.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size,
        )
    };
    checked(result).map(drop)
}

pub fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_flags: libc::IFF_UP as _,
        },
    };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    // SAFETY: this call reads one `ifreq`.
    checked(unsafe {
        libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &raw const request,
        )
    })
    .map(drop)
}

pub fn install_filter(filter: &[sock_filter]) -> io::Result<()> {
    seccomp(filter, 0).map(drop)
}

pub fn install_filter_with_listener(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let listens = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // A signal should not interrupt a rename, but only Linux 5.19 can see to that.
    let listener = seccomp(
        filter,
        listens | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
    )
    .or_else(|_| seccomp(filter, listens))?;
    // SAFETY: with that flag, the result is a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

fn seccomp(filter: &[sock_filter], flags: libc::c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    // SAFETY: the kernel only reads the program, and copies it before it returns.
    checked(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        )
    })
}

pub fn next_call(listener: &OwnedFd) -> io::Result<seccomp_notif> {
    // SAFETY: it holds only integers, and the kernel wants it zeroed.
    let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this call writes one `seccomp_notif`.
    checked(unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &raw mut call,
        )
    })?;
    Ok(call)
}

/// With an `error` the call fails, and is not made.
pub fn resume_call(listener: &OwnedFd, id: u64, error: Option<i32>) -> io::Result<()> {
    let answer = seccomp_notif_resp {
        id,
        val: 0,
        error: -error.unwrap_or(0),
        flags: error.map_or(libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, |_| 0),
    };
    // SAFETY: this call reads one `seccomp_notif_resp`.
    checked(unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SEND,
            &raw const answer,
        )
    })
    .map(drop)
}
