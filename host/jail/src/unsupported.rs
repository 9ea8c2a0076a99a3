//! Other systems have no jail.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;

use crate::{Report, Spec};

pub enum Jail {}

impl Jail {
    pub fn start(_: &Spec, _: [OwnedFd; 3]) -> io::Result<(Self, TcpListener)> {
        Err(io::Error::other("it needs Linux"))
    }

    pub fn connect(&self, _: SocketAddr) -> io::Result<TcpStream> {
        match *self {}
    }

    pub fn opened(&self) -> io::Result<Vec<usize>> {
        match *self {}
    }

    pub fn kill(&self) {}

    pub fn wait(&self) -> io::Result<Report> {
        match *self {}
    }
}

pub fn total_memory() -> u64 {
    u64::MAX
}
