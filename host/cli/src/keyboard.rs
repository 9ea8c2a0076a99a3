//! The terminal's input, other than the line editor.

use std::io::{IsTerminal, stderr, stdin};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};

pub fn is_a_terminal() -> bool {
    stdin().is_terminal()
}

/// Whether a person can both see a question and answer it.
pub fn has_a_person() -> bool {
    is_a_terminal() && stderr().is_terminal()
}

/// The terminal's settings, which come back when this is dropped.
pub struct TermiosGuard(Option<Termios>);

impl TermiosGuard {
    pub fn keep() -> Self {
        Self(tcgetattr(stdin()).ok())
    }

    /// Meanwhile the terminal echoes and gathers lines, or hands over each key unseen.
    pub fn by_line(by_line: bool) -> Self {
        Self::with(by_line, by_line)
    }

    /// Meanwhile it gathers lines, and does not echo them.
    pub fn unseen_lines() -> Self {
        Self::with(true, false)
    }

    fn with(by_line: bool, echoes: bool) -> Self {
        let kept = Self::keep();
        if let Some(mut changed) = kept.0.clone() {
            changed.local_modes.set(LocalModes::ICANON, by_line);
            changed.local_modes.set(LocalModes::ECHO, echoes);
            let _ = tcsetattr(stdin(), OptionalActions::Now, &changed);
        }
        kept
    }
}

impl Drop for TermiosGuard {
    fn drop(&mut self) {
        if let Some(settings) = &self.0 {
            let _ = tcsetattr(stdin(), OptionalActions::Now, settings);
        }
    }
}

pub fn discard_typed() {
    let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
}

/// What can be read now, which is empty at the end of the input.
pub fn typed() -> Option<Vec<u8>> {
    let input = stdin();
    let mut bytes = vec![0; 4096];
    // A signal such as Ctrl-C's makes this fail, and a read would then wait for a key.
    if !poll(
        &mut [PollFd::new(&input, PollFlags::IN)],
        Some(&Timespec::default()),
    )
    .is_ok_and(|ready| ready > 0)
    {
        return None;
    }
    let length = rustix::io::read(&input, &mut bytes).unwrap_or(0);
    bytes.truncate(length);
    Some(bytes)
}

/// A line from the terminal, or `None` at its end. Unlike the editor's read, this one can be given up.
pub async fn next_line() -> Option<String> {
    loop {
        match typed() {
            Some(line) => {
                return (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned());
            }
            None => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
        }
    }
}
