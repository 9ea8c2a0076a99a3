//! This process's own standard streams, for a script.
//!
//! A call runs again if it meets another's locks. So its first output is held back, and its input is kept.

use std::io::{self, Read};

use async_trait::async_trait;
use bytes::Bytes;
use neo_policy::script::Stdio;
use neo_protocol::{Failure, limits};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::{keyboard, output};

const READ_BYTES: usize = 64 * limits::KIB;

#[derive(Default)]
pub struct OwnStreams {
    state: Mutex<State>,
    /// Stdin's pieces, from a thread that starts at the first read.
    piped: tokio::sync::Mutex<Option<mpsc::Receiver<io::Result<Bytes>>>>,
    /// The script has printed something that is being held.
    pub has_printed: Notify,
}

#[derive(Default)]
struct State {
    /// Once anything is shown, nothing is held or kept, and the call cannot run again.
    is_live: bool,
    /// Each piece, and whether it is for stderr.
    held: Vec<(bool, Vec<u8>)>,
    input: Vec<Bytes>,
    /// How much of `input` this attempt has read.
    pieces_read: usize,
    bytes: usize,
    /// For stdout and stderr, the start of a character whose end has not come.
    unfinished: [Vec<u8>; 2],
    /// The latest failure to read or write.
    error: Option<io::Error>,
}

impl OwnStreams {
    /// Shows what is held, and from then on all output at once.
    pub fn go_live(&self) {
        self.state.lock().go_live();
    }

    /// Also shows a last character that was left unfinished.
    pub fn finish(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        state.go_live();
        let [stdout, stderr] = std::mem::take(&mut state.unfinished);
        output::bytes(io::stdout(), &stdout)?;
        output::bytes(io::stderr(), &stderr)?;
        state.error.take().map_or(Ok(()), Err)
    }

    fn write(&self, is_stderr: bool, bytes: &[u8]) {
        let mut state = self.state.lock();
        if state.is_live {
            return state.show(is_stderr, bytes);
        }
        state.held.push((is_stderr, bytes.into()));
        state.count(bytes.len() + size_of::<(bool, Vec<u8>)>());
        self.has_printed.notify_one();
    }

    async fn next_piece(&self) -> Bytes {
        if keyboard::is_a_terminal() {
            // The person must see what they are answering. No thread reads ahead, as Neo may have a question too.
            self.go_live();
            return keyboard::next_line().await.unwrap_or_default().into();
        }
        let mut piped = self.piped.lock().await;
        let piece = piped
            .get_or_insert_with(read_stdin)
            .recv()
            .await
            .transpose();
        piece
            .map_err(|error| self.state.lock().error = Some(error))
            .ok()
            .flatten()
            .unwrap_or_default()
    }
}

fn read_stdin() -> mpsc::Receiver<io::Result<Bytes>> {
    let (sender, pieces) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let piece = io::stdin()
                .read(&mut buffer)
                .map(|length| Bytes::copy_from_slice(&buffer[..length]));
            let is_last = !piece.as_ref().is_ok_and(|piece| !piece.is_empty());
            if sender.blocking_send(piece).is_err() || is_last {
                break;
            }
        }
    });
    pieces
}

impl State {
    fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.bytes > limits::PIPE_BYTES {
            self.go_live();
        }
    }

    fn go_live(&mut self) {
        self.is_live = true;
        for (is_stderr, bytes) in std::mem::take(&mut self.held) {
            self.show(is_stderr, &bytes);
        }
    }

    fn show(&mut self, is_stderr: bool, bytes: &[u8]) {
        let pending = &mut self.unfinished[usize::from(is_stderr)];
        pending.extend_from_slice(bytes);
        let unfinished = pending
            .utf8_chunks()
            .last()
            .map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<u8> = pending.drain(..pending.len() - unfinished).collect();
        let written = if is_stderr {
            output::bytes(io::stderr(), &whole)
        } else {
            output::bytes(io::stdout(), &whole)
        };
        self.error = written.err().or(self.error.take());
    }
}

#[async_trait]
impl Stdio for OwnStreams {
    fn rewind(&self) -> Result<(), Failure> {
        let mut state = self.state.lock();
        if state.is_live {
            return Err(Failure::failed(
                "another call was using the same files, and its output was already shown",
            )
            .remedy("nothing was changed, so run it again"));
        }
        state.held.clear();
        state.pieces_read = 0;
        Ok(())
    }

    fn stdin_is_a_terminal(&self) -> bool {
        keyboard::is_a_terminal()
    }

    async fn read(&self) -> Bytes {
        let again = {
            let state = self.state.lock();
            state.input.get(state.pieces_read).cloned()
        };
        let is_new = again.is_none();
        let piece = match again {
            Some(piece) => piece,
            None => self.next_piece().await,
        };
        let mut state = self.state.lock();
        if is_new && !state.is_live {
            state.input.push(piece.clone());
            state.count(piece.len());
        }
        state.pieces_read += 1;
        piece
    }

    fn write_stdout(&self, bytes: &[u8]) {
        self.write(false, bytes);
    }

    fn write_stderr(&self, bytes: &[u8]) {
        self.write(true, bytes);
    }
}
