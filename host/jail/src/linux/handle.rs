//! Neo's side of a jail. Every method blocks.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::channel::{self, ControlRequest, ENTRY_VARIABLE, SetUp};
use crate::{JailReport, Spec};

/// Dropping it ends every process in it, and waits for that.
pub struct Jail {
    control: UnixStream,
    /// Held from a request to its answer.
    turn: Mutex<()>,
    report: PipeReader,
}

/// A jail that is being set up. No step but the last waits for it, so the caller can prepare the next meanwhile.
pub struct Starting {
    /// Dropped first, since the jail waits for this to close.
    reporting: Option<PipeWriter>,
    jail: Jail,
}

impl Starting {
    /// Has it make its namespaces.
    pub fn new() -> io::Result<Self> {
        let (control, theirs) = UnixStream::pair()?;
        let (report, reporting) = io::pipe()?;
        // A new image of this program, so that the jail holds none of Neo's memory.
        let mut first = Command::new("/proc/self/exe")
            .arg0("neo-jail")
            .env_clear()
            .env(ENTRY_VARIABLE, "1")
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        // It ends only once the kernel has taken the namespaces apart, which nobody need wait for.
        std::thread::Builder::new().spawn(move || first.wait())?;
        Ok(Self {
            reporting: Some(reporting),
            jail: Jail {
                control,
                turn: Mutex::default(),
                report,
            },
        })
    }

    /// Has it make its mounts.
    pub fn mount(&mut self, spec: &Spec, streams: [OwnedFd; 3]) {
        let reporting = self.reporting.take();
        let mut descriptors: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
        descriptors.extend(reporting.as_ref().map(AsFd::as_fd));
        // If it has given up, its answer says why.
        let _ = channel::send(&self.jail.control, spec, &descriptors);
    }

    /// Returns once the program is starting, with these paths hidden too. The listener takes its connections to
    /// [`crate::PROXY_PORT`].
    pub fn run(self, hidden: &[PathBuf]) -> io::Result<(Jail, TcpListener)> {
        let control = &self.jail.control;
        let _ = channel::send(control, &hidden, &[]);
        let (set_up, mut descriptors): (SetUp, _) = channel::receive(control)?;
        set_up.map_err(io::Error::other)?;
        let listener = descriptors.pop().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((self.jail, listener.into()))
    }
}

impl Jail {
    /// Connects to an address on the jail's own loopback.
    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let is_ipv6 = address.is_ipv6();
        let ((), mut descriptors) = self.ask(&ControlRequest::Socket { is_ipv6 })?;
        let socket = descriptors.pop().ok_or(io::ErrorKind::Unsupported)?;
        rustix::net::connect(&socket, &address)?;
        Ok(socket.into())
    }

    /// [`JailReport::opened`], so far.
    pub fn opened(&self) -> io::Result<Vec<usize>> {
        Ok(self.ask(&ControlRequest::Opened)?.0)
    }

    pub fn kill(&self) {
        // It fails only if the jail has ended already.
        let _ = self.control.shutdown(Shutdown::Both);
    }

    pub fn wait(&self) -> io::Result<JailReport> {
        let mut report = Vec::new();
        (&self.report).read_to_end(&mut report)?;
        serde_json::from_slice(&report).map_err(|_| io::Error::other("the jail was killed"))
    }

    fn ask<T: DeserializeOwned>(&self, request: &ControlRequest) -> io::Result<(T, Vec<OwnedFd>)> {
        let _turn = self.turn.lock();
        channel::send(&self.control, request, &[])?;
        channel::receive(&self.control)
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.kill();
        let _ = self.wait();
    }
}
