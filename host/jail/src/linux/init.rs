//! The jail's process 1. Whenever it ends, the kernel ends all the others.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{DumpableBehavior, WaitOptions, set_dumpable_behavior, setsid, wait};

use super::channel::{self, ControlRequest, SetUp};
use super::sys::{self, during};
use super::usage::UsageMonitor;
use super::watch::Watch;
use super::{mounts, runner};
use crate::{Ending, JailReport, PROXY_PORT, Spec};

const MEASURE_EVERY: Duration = Duration::from_millis(50);

pub fn run(
    spec: &Spec,
    control: &UnixStream,
    streams: [OwnedFd; 3],
    mut report: File,
) -> io::Result<()> {
    // So that it has no terminal to type into.
    setsid()?;
    let monitor = UsageMonitor::new(spec)?;
    mounts::enter(spec, || Ok(channel::receive(control)?.0))?;
    sys::bring_loopback_up().map_err(during("starting the jail's loopback"))?;
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))?;
    let mut watch = Watch::new(&spec.watched);
    // The program runs as the same user, and could otherwise take this process's descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    let (outcome, telling) = io::pipe()?;
    if sys::fork()?.is_none() {
        runner::run(spec, streams, telling);
    }
    drop((streams, telling));
    channel::send(control, &SetUp::Ok(()), &[proxy.as_fd()])?;
    drop(proxy);

    let ending = supervise(control, outcome, &monitor, &mut watch).unwrap_or(Ending::Signalled);
    sys::kill_all_others();
    while retry_on_intr(|| wait(WaitOptions::empty())).is_ok() {}
    let exceeded = monitor.is_over_its_disk().then_some(crate::Limit::Disk);
    let last = JailReport {
        ending: exceeded.map_or(ending, Ending::Exceeded),
        opened: watch.opened(),
    };
    report.write_all(&serde_json::to_vec(&last)?)
}

/// An error means that Neo has hung up, or that the program's parent was killed.
fn supervise(
    control: &UnixStream,
    mut outcome: PipeReader,
    monitor: &UsageMonitor,
    watch: &mut Watch,
) -> io::Result<Ending> {
    let timeout = Timespec::try_from(MEASURE_EVERY).map_err(io::Error::other)?;
    let mut next_measure = Instant::now() + MEASURE_EVERY;
    loop {
        let mut sources = [
            PollFd::new(control, PollFlags::IN),
            PollFd::new(&outcome, PollFlags::IN),
        ];
        retry_on_intr(|| poll(&mut sources, Some(&timeout)))?;
        let [is_asked, has_ended] = sources.map(|source| !source.revents().is_empty());
        if has_ended {
            let mut ending = Vec::new();
            outcome.read_to_end(&mut ending)?;
            return Ok(serde_json::from_slice(&ending)?);
        }
        if is_asked {
            answer(control, watch)?;
        }
        let started = Instant::now();
        if started >= next_measure {
            if let Some(limit) = monitor.exceeded() {
                return Ok(Ending::Exceeded(limit));
            }
            // A slow measurement is made less often.
            next_measure = started + MEASURE_EVERY.max(started.elapsed() * 4);
        }
    }
}

fn answer(control: &UnixStream, watch: &mut Watch) -> io::Result<()> {
    match channel::receive(control)?.0 {
        ControlRequest::Opened => channel::send(control, &watch.opened(), &[]),
        ControlRequest::Socket { is_ipv6 } => {
            let family = if is_ipv6 {
                AddressFamily::INET6
            } else {
                AddressFamily::INET
            };
            let socket = rustix::net::socket(family, SocketType::STREAM, None);
            let descriptors: Vec<_> = socket.iter().map(AsFd::as_fd).collect();
            channel::send(control, &(), &descriptors)
        }
    }
}
