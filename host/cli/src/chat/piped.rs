//! Messages that come through a pipe or from a file, each within the limit on a message.

use std::io::{self, BufRead, Read, stdin};
use std::time::Duration;

use neo_protocol::{Failure, limits, text};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::output;

/// How long input may take to start before the person is told that Neo waits for it.
const PATIENCE: Duration = Duration::from_secs(3);

/// `None` at the end of the input.
pub async fn line() -> Result<Option<String>, Failure> {
    let read = || {
        let mut line = Vec::new();
        stdin()
            .lock()
            .take(limits::MESSAGE_BYTES as u64 + 1)
            .read_until(b'\n', &mut line)?;
        (!line.is_empty())
            .then(|| text::read(line.as_slice(), limits::MESSAGE_BYTES))
            .transpose()
    };
    blocking(read).await
}

/// The message of `-p`, followed by all of the input.
pub async fn after(message: &str) -> Result<String, Failure> {
    let read = || {
        if !is_ready() {
            if is_left_open_by_a_parent() {
                output::note(
                    "No input came within 3 s, so none is sent. To wait for it, start Neo as `cat | neo …`.",
                );
                return Ok(String::new());
            }
            output::note("Waiting for the input that is piped in. To send none, add </dev/null.");
        }
        text::read(stdin(), limits::MESSAGE_BYTES)
    };
    let input = blocking(read).await?;
    Ok(if input.trim().is_empty() {
        message.to_owned()
    } else {
        format!("{message}\n\n{input}")
    })
}

async fn blocking<T: Send + 'static>(
    read: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let read = tokio::task::spawn_blocking(read)
        .await
        .map_err(Failure::bug)?;
    read.map_err(|error| {
        Failure::invalid_input(format!("cannot take the input as a message: {error}"))
    })
}

fn is_ready() -> bool {
    let patience = Timespec::try_from(PATIENCE).unwrap_or_default();
    poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&patience)) != Ok(0)
}

/// A program that starts Neo often gives it a pipe, and neither writes to that nor closes it. In a shell's
/// pipeline the writer is no ancestor, and is waited for however slow it is.
fn is_left_open_by_a_parent() -> bool {
    let Ok(input) = std::fs::read_link("/proc/self/fd/0") else {
        return false;
    };
    let parent_of = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix("PPid:")?.trim().to_owned()))
    };
    let writes_to_it = |descriptor: std::fs::DirEntry| {
        descriptor
            .path()
            .read_link()
            .is_ok_and(|open| open == input)
            && descriptor
                .metadata()
                .is_ok_and(|link| !link.permissions().readonly())
    };
    let ancestors = std::iter::successors(Some("self".to_owned()), parent_of).skip(1);
    let mut descriptors = ancestors
        .flat_map(|process| std::fs::read_dir(format!("/proc/{process}/fd")))
        .flatten()
        .flatten();
    // Node.js gives its children sockets in place of pipes.
    input.to_string_lossy().starts_with("socket:") || descriptors.any(writes_to_it)
}
