//! The jail's filters of system calls.

use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;

use libc::{c_long, seccomp_data, sock_filter};

use super::sys;

/// As `linux/audit.h` numbers them.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else {
    None
};
/// The calls of x86's other 64-bit convention start here.
const X32_CALLS: u32 = 0x4000_0000;
/// The keyring holds the person's credentials, and io_uring makes calls that no filter sees.
const DENIED: [c_long; 7] = [
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
];
/// A network namespace does not confine every other family. A vsock, for one, reaches a virtual machine's host.
const SOCKET_FAMILIES: [i32; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];

/// Each call that renames, and whether its first argument is a folder's descriptor.
pub const RENAMES: &[(c_long, bool)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, false),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, true),
    (libc::SYS_renameat2, true),
];

/// Likewise each that makes a hard link.
pub const LINKS: &[(c_long, bool)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, false),
    (libc::SYS_linkat, true),
];

pub fn deny_what_no_namespace_covers() -> io::Result<()> {
    let architecture = ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?;
    let fail = |errno: i32| answer(libc::SECCOMP_RET_ERRNO | errno as u32);
    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        skip_if(libc::BPF_JEQ, architecture),
        fail(libc::ENOSYS),
        load(offset_of!(seccomp_data, nr)),
        skip_unless(libc::BPF_JGE, X32_CALLS),
        fail(libc::ENOSYS),
    ];
    for call in DENIED {
        filter.extend([skip_unless(libc::BPF_JEQ, call as u32), fail(libc::ENOSYS)]);
    }
    let allow = answer(libc::SECCOMP_RET_ALLOW);
    filter.extend([
        skip_if(libc::BPF_JEQ, libc::SYS_socket as u32),
        allow,
        load(offset_of!(seccomp_data, args)),
    ]);
    for family in SOCKET_FAMILIES {
        filter.extend([skip_unless(libc::BPF_JEQ, family as u32), allow]);
    }
    filter.push(fail(libc::EAFNOSUPPORT));
    sys::install_filter(&filter)
}

/// From now on each rename and link by this thread, or by what it starts, waits for an answer on the listener.
pub fn report_renames_and_links() -> io::Result<OwnedFd> {
    let mut filter = vec![load(offset_of!(seccomp_data, nr))];
    for (call, _) in RENAMES.iter().chain(LINKS) {
        filter.extend([
            skip_unless(libc::BPF_JEQ, *call as u32),
            answer(libc::SECCOMP_RET_USER_NOTIF),
        ]);
    }
    filter.push(answer(libc::SECCOMP_RET_ALLOW));
    sys::install_filter_with_listener(&filter)
}

fn load(offset: usize) -> sock_filter {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

fn answer(action: u32) -> sock_filter {
    instruction(libc::BPF_RET | libc::BPF_K, action)
}

fn skip_if(comparison: u32, value: u32) -> sock_filter {
    sock_filter {
        jt: 1,
        ..instruction(libc::BPF_JMP | comparison | libc::BPF_K, value)
    }
}

fn skip_unless(comparison: u32, value: u32) -> sock_filter {
    sock_filter {
        jf: 1,
        ..instruction(libc::BPF_JMP | comparison | libc::BPF_K, value)
    }
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}
