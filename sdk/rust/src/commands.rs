//! Programs on the host, in a jail. Needs a matching prefix under `commands`.

use std::time::Duration;

use crate::Result;
use crate::bindings::neo::skill::commands;
pub use crate::bindings::neo::skill::commands::Output;
use crate::error::host;

#[derive(Debug, Clone)]
pub struct Command {
    argv: Vec<String>,
    stdin: Vec<u8>,
    timeout: Option<Duration>,
}

impl Command {
    /// The program and its arguments. No shell reads them.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            stdin: Vec::new(),
            timeout: None,
        }
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = input.into();
        self
    }

    /// Without one, it has the rest of the call's time.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Waits for it to end. An exit code other than 0 is not an error.
    pub fn run(&self) -> Result<Output> {
        let timeout_ms = self
            .timeout
            .map(|timeout| timeout.as_millis().try_into().unwrap_or(u32::MAX));
        host(|| commands::run(&self.argv, &self.stdin, timeout_ms))
    }
}
