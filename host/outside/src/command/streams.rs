//! Carries a command's input and output.

use async_trait::async_trait;
use bytes::Bytes;
use neo_policy::sandbox::CommandOutput;
use neo_policy::script::Stdio;
use neo_protocol::{Ends, Failure, limits};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const LATEST_BYTES: usize = 4 * limits::KIB;

/// Streams that are held in memory.
pub struct Captured {
    stdin: Mutex<Bytes>,
    printed: Mutex<[Ends; 2]>,
    /// The end of both outputs, since it was last taken.
    latest: Mutex<Vec<u8>>,
}

impl Captured {
    pub fn new(stdin: Bytes) -> Self {
        Self {
            stdin: stdin.into(),
            printed: nothing_printed().into(),
            latest: Mutex::default(),
        }
    }

    pub fn take_latest(&self) -> Vec<u8> {
        std::mem::take(&mut self.latest.lock())
    }

    fn print(&self, stream: usize, bytes: &[u8]) {
        self.printed.lock()[stream].push(bytes);
        let mut latest = self.latest.lock();
        latest.extend(bytes);
        let excess = latest.len().saturating_sub(LATEST_BYTES);
        latest.drain(..excess);
    }

    pub fn take(&self, exit_code: Option<i32>) -> CommandOutput {
        let [stdout, stderr] = std::mem::replace(&mut *self.printed.lock(), nothing_printed());
        CommandOutput {
            exit_code,
            truncated: stdout.is_cut() || stderr.is_cut(),
            stdout: stdout.into_bytes(),
            stderr: stderr.into_bytes(),
        }
    }
}

fn nothing_printed() -> [Ends; 2] {
    [(), ()].map(|()| Ends::new(limits::COMMAND_OUTPUT_BYTES))
}

#[async_trait]
impl Stdio for Captured {
    fn rewind(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn stdin_is_a_terminal(&self) -> bool {
        false
    }

    async fn read(&self) -> Bytes {
        std::mem::take(&mut self.stdin.lock())
    }

    fn write_stdout(&self, bytes: &[u8]) {
        self.print(0, bytes);
    }

    fn write_stderr(&self, bytes: &[u8]) {
        self.print(1, bytes);
    }
}

/// Ends once both outputs are closed.
pub(super) async fn carry(
    stdio: &dyn Stdio,
    mut stdin: impl AsyncWrite + Unpin,
    stdout: impl AsyncRead + Unpin,
    stderr: impl AsyncRead + Unpin,
) {
    let feeding = async {
        // Nothing tells when a program wants a line, and Neo may need the keyboard for a question.
        while !stdio.stdin_is_a_terminal() {
            let piece = stdio.read().await;
            if piece.is_empty() || stdin.write_all(&piece).await.is_err() {
                break;
            }
        }
        drop(stdin);
        std::future::pending().await
    };
    let reading = futures::future::join(
        drain(stdout, |bytes| stdio.write_stdout(bytes)),
        drain(stderr, |bytes| stdio.write_stderr(bytes)),
    );
    tokio::select! {
        _ = reading => {}
        () = feeding => {}
    }
}

async fn drain(mut pipe: impl AsyncRead + Unpin, write: impl Fn(&[u8])) {
    let mut chunk = vec![0; 64 * limits::KIB];
    while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
        write(&chunk[..read]);
    }
}
