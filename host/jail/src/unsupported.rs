//! Other systems have no jail.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use crate::{JailReport, Spec};

pub enum Jail {}

pub enum Starting {}

impl Starting {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::other("it needs Linux"))
    }

    pub fn mount(&mut self, _: &Spec, _: [OwnedFd; 3]) {}

    pub fn run(self, _: &[PathBuf]) -> io::Result<(Jail, TcpListener)> {
        match self {}
    }
}

impl Jail {
    pub fn connect(&self, _: SocketAddr) -> io::Result<TcpStream> {
        match *self {}
    }

    pub fn opened(&self) -> io::Result<Vec<usize>> {
        match *self {}
    }

    pub fn kill(&self) {}

    pub fn wait(&self) -> io::Result<JailReport> {
        match *self {}
    }
}

/// A guess.
pub fn total_memory() -> u64 {
    8 << 30
}
