//! Reads lines from the terminal or a pipe without blocking, so that a signal can still be heard.

use std::io::{IsTerminal, stdin};

use neo_protocol::Failure;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

pub struct Keyboard {
    /// `None` before the first line, and while one is being read.
    editor: Option<DefaultEditor>,
    /// The terminal as it was found, in case Neo is stopped in the middle of a line.
    settings: Option<Termios>,
}

pub enum Typed {
    Line(String),
    Interrupt,
    End,
}

impl Keyboard {
    pub fn new() -> Self {
        Self { editor: None, settings: tcgetattr(stdin()).ok() }
    }

    pub fn is_a_terminal() -> bool {
        stdin().is_terminal()
    }

    pub async fn read(&mut self, prompt: &'static str) -> Result<Typed, Failure> {
        let cannot_read =
            |error: &dyn std::fmt::Display| Failure::failed(format!("cannot read the input: {error}"));
        let mut editor =
            self.editor.take().map_or_else(DefaultEditor::new, Ok).map_err(|error| cannot_read(&error))?;
        let reading = tokio::task::spawn_blocking(move || {
            (editor.readline(if Self::is_a_terminal() { prompt } else { "" }), editor)
        });
        let (read, editor) = reading.await.map_err(|error| cannot_read(&error))?;
        self.editor = Some(editor);
        match read {
            Ok(line) => Ok(Typed::Line(line.trim_start_matches('\u{feff}').trim().to_owned())),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(cannot_read(&error)),
        }
    }

    /// Makes a line one that the up arrow brings back.
    pub fn remember(&mut self, line: &str) {
        let _ = self.editor.as_mut().map(|editor| editor.add_history_entry(line));
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some(settings) = &self.settings {
            let _ = tcsetattr(stdin(), OptionalActions::Now, settings);
        }
    }
}

pub fn discard_typed() {
    let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
}

/// A line from the terminal, or `None` at its end. Unlike the editor's read, this one can be given up.
pub async fn next_line() -> Option<String> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let input = stdin();
    while poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec::default()))
        .is_ok_and(|ready| ready == 0)
    {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let mut line = [0; 1024];
    let length = rustix::io::read(&input, &mut line).ok().filter(|length| *length > 0)?;
    Some(String::from_utf8_lossy(&line[..length]).into_owned())
}
