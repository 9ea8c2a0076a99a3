//! The program's parent. It has no more rights than the program.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use rustix::fs::{Access, access};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Resource, Rlimit, WaitOptions, getpid, getrlimit, set_child_subreaper, setrlimit, wait,
};
use rustix::thread::{CapabilitiesSecureBits, CapabilitySet, CapabilitySets};

use super::{renames, seccomp, sys};
use crate::{Ending, Spec};

pub fn run(spec: &Spec, streams: [OwnedFd; 3], mut outcome: PipeWriter) -> ! {
    let [stdin, stdout, stderr] = streams.each_ref().map(AsFd::as_fd);
    let ending = sys::close_all_but(&[stdin, stdout, stderr, outcome.as_fd()])
        .and_then(|()| give_up_privileges(spec))
        .and_then(|()| run_the_program(spec, streams))
        .unwrap_or_else(|error| Ending::CannotRun(error.to_string()));
    let _ = serde_json::to_vec(&ending).map(|ending| outcome.write_all(&ending));
    sys::exit()
}

fn give_up_privileges(spec: &Spec) -> io::Result<()> {
    for (resource, most) in [(Resource::Nproc, spec.limits.threads), (Resource::Core, 0)] {
        let most = Some(getrlimit(resource).maximum.unwrap_or(u64::MAX).min(most));
        setrlimit(
            resource,
            Rlimit {
                current: most,
                maximum: most,
            },
        )?;
    }
    // Or else root would get every capability back with its next program.
    rustix::thread::set_capabilities_secure_bits(
        CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
    )?;
    let none = CapabilitySet::empty();
    let sets = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    rustix::thread::set_capabilities(None, sets)?;
    rustix::thread::set_no_new_privs(true)?;
    seccomp::deny_what_no_namespace_covers()
}

fn run_the_program(spec: &Spec, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Ending> {
    let Some((name, arguments)) = spec.argv.split_first() else {
        return Ok(Ending::Exited(0));
    };
    // Only an ancestor may read a process's memory, which serving its renames takes.
    set_child_subreaper(Some(getpid()))?;
    // The thread comes before the filter, so that its own renames are not reported.
    let (handing_over, listener) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || listener.recv().map(|listener| renames::serve(&listener)))?;
    handing_over
        .send(seccomp::report_renames_and_links()?)
        .map_err(io::Error::other)?;

    let program = Command::new(find(name, &spec.search_path)?)
        .arg0(name)
        .args(arguments)
        .env_clear()
        .envs(&spec.env)
        .current_dir(&spec.cwd)
        // So that a `kill 0` in a script spares this process.
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .map(|child| Pid::from_child(&child))?;
    loop {
        if let Some((ended, status)) = retry_on_intr(|| wait(WaitOptions::empty()))?
            && ended == program
        {
            return Ok(status
                .exit_status()
                .map_or(Ending::Signalled, Ending::Exited));
        }
    }
}

fn find(name: &str, folders: &[PathBuf]) -> io::Result<PathBuf> {
    if name.contains('/') {
        return Ok(name.into());
    }
    folders
        .iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it is not on the PATH"))
}
