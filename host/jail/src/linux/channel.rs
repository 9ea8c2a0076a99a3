//! Messages between Neo and the jail's init, each with any descriptors that go with it.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Set for a process that is to become a jail.
pub const ENTRY_VARIABLE: &str = "NEO_JAIL";
const MOST_DESCRIPTORS: usize = 4;

/// Neo first sends the spec, with three streams and a pipe for the report, and then more paths to hide. The answer is
/// this, with the proxy's listener.
pub type SetUp = Result<(), String>;

#[derive(Serialize, Deserialize)]
pub enum ControlRequest {
    /// An unconnected TCP socket in the jail's network.
    Socket {
        is_ipv6: bool,
    },
    Opened,
}

pub fn send(
    socket: &UnixStream,
    message: &impl Serialize,
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let frame = [&(body.len() as u64).to_le_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    let mut rest = &frame[..];
    while !rest.is_empty() {
        let part = [IoSlice::new(rest)];
        let sent = retry_on_intr(|| sendmsg(socket, &part, &mut ancillary, SendFlags::NOSIGNAL))?;
        rest = &rest[sent..];
        ancillary.clear();
    }
    Ok(())
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let mut length = [0; 8];
    let received = retry_on_intr(|| {
        let part = &mut [IoSliceMut::new(&mut length)];
        recvmsg(socket, part, &mut ancillary, RecvFlags::CMSG_CLOEXEC)
    })?;
    let mut descriptors = Vec::new();
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    socket.read_exact(&mut length[received.bytes..])?;
    let mut body = Vec::new();
    socket
        .take(u64::from_le_bytes(length))
        .read_to_end(&mut body)?;
    Ok((serde_json::from_slice(&body)?, descriptors))
}
