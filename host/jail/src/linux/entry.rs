//! The jail's first process, which makes the namespaces.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::{fs, io};

use rustix::process::{WaitOptions, getegid, geteuid, waitpid};

use super::channel::{self, ENTRY_VARIABLE, SetUp};
use super::{init, sys};
use crate::Spec;

#[expect(
    unsafe_code,
    reason = "this runs before `main`, so that any program that embeds Neo can be its own jail"
)]
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = become_a_jail_if_asked;

extern "C" fn become_a_jail_if_asked() {
    if std::env::var_os(ENTRY_VARIABLE).is_none() {
        return;
    }
    if let Ok(control) = io::stdin().as_fd().try_clone_to_owned() {
        let control = UnixStream::from(control);
        if let Err(error) = run(&control) {
            let _ = channel::send(&control, &SetUp::Err(error.to_string()), &[]);
        }
    }
    sys::exit();
}

fn run(control: &UnixStream) -> io::Result<()> {
    enter_namespaces().map_err(sys::during("making a user namespace"))?;
    let (spec, descriptors): (Spec, _) = channel::receive(control)?;
    let [stdin, stdout, stderr, report]: [OwnedFd; 4] = descriptors
        .try_into()
        .map_err(|_| io::ErrorKind::InvalidData)?;
    match sys::fork()? {
        None => init::run(&spec, control, [stdin, stdout, stderr], report.into()),
        Some(init) => {
            drop((stdin, stdout, stderr, report));
            waitpid(Some(init), WaitOptions::empty())?;
            Ok(())
        }
    }
}

/// The user stays who they are.
fn enter_namespaces() -> io::Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    sys::unshare_everything()?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}
