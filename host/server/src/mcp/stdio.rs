//! Standard input and output. Tokio's own hand each read and write to another thread, which takes
//! longer than a call, so pipes and sockets are polled directly.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) fn open() -> (Input, Output) {
    let input = std::io::stdin();
    let output = std::io::stdout();
    let as_pipe = copy(&input).and_then(|fd| pipe::Receiver::from_owned_fd(fd).ok());
    let input: Input = match (as_pipe, socket(&input)) {
        (Some(pipe), _) => Box::new(pipe),
        (_, Some(socket)) => Box::new(socket),
        _ => Box::new(tokio::io::stdin()),
    };
    let as_pipe = copy(&output).and_then(|fd| pipe::Sender::from_owned_fd(fd).ok());
    let output: Output = match (as_pipe, socket(&output)) {
        (Some(pipe), _) => Box::new(pipe),
        (_, Some(socket)) => Box::new(socket),
        _ => Box::new(tokio::io::stdout()),
    };
    (input, output)
}

fn copy(stream: &impl AsFd) -> Option<OwnedFd> {
    stream.as_fd().try_clone_to_owned().ok()
}

/// Node.js gives its children sockets.
fn socket(stream: &impl AsFd) -> Option<UnixStream> {
    let file = File::from(copy(stream)?);
    file.metadata()
        .ok()
        .filter(|metadata| metadata.file_type().is_socket())?;
    let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
    socket
        .set_nonblocking(true)
        .and_then(|()| UnixStream::from_std(socket))
        .ok()
}
