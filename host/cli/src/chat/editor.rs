//! Reads messages from the terminal or a pipe without blocking, so that a signal can still be heard.

use std::path::PathBuf;

use neo_protocol::Failure;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Cmd, CompletionType, Config, KeyCode, KeyEvent, Modifiers};

use super::completion::Completion;
use crate::keyboard::{self, TermiosGuard};
use crate::output::{self, Line};

const REMEMBERED: usize = 1_000;
/// A longer message is a paste, which would only make the file slow to load.
const REMEMBERED_BYTES: usize = 10_000;

type Lines = rustyline::Editor<Completion, FileHistory>;

pub struct Editor {
    /// `None` before the first message, and while one is being read.
    lines: Option<Lines>,
    history: PathBuf,
    /// In case Neo is stopped in the middle of a line.
    _settings: TermiosGuard,
}

pub enum Input {
    Message(String),
    Interrupt,
    End,
}

impl Editor {
    pub fn new(history: PathBuf) -> Self {
        Self {
            lines: None,
            history,
            _settings: TermiosGuard::keep(),
        }
    }

    pub async fn read(
        &mut self,
        prompt: &Line,
        start: String,
        completion: Completion,
    ) -> Result<Input, Failure> {
        if !keyboard::is_a_terminal() {
            return Ok(super::piped::line()
                .await?
                .map_or(Input::End, |line| Input::Message(line.trim().into())));
        }
        let cannot_read = |error: &dyn std::fmt::Display| {
            Failure::failed(format!("cannot read the input: {error}"))
        };
        let mut lines = self
            .lines
            .take()
            .map_or_else(|| self.open(), Ok)
            .map_err(|error| cannot_read(&error))?;
        lines.set_helper(Some(completion));
        let prompt = (output::words_of(prompt), output::styled(prompt));
        let reading = tokio::task::spawn_blocking(move || {
            (lines.readline_with_initial(&prompt, (&start, "")), lines)
        });
        let (read, lines) = reading.await.map_err(|error| cannot_read(&error))?;
        self.lines = Some(lines);
        match read {
            Ok(typed) => Ok(Input::Message(
                typed.trim_start_matches('\u{feff}').trim().to_owned(),
            )),
            Err(ReadlineError::Interrupted) => Ok(Input::Interrupt),
            Err(ReadlineError::Eof) => Ok(Input::End),
            Err(error) => Err(cannot_read(&error)),
        }
    }

    pub fn remember(&mut self, message: &str) {
        if let Some(lines) = self
            .lines
            .as_mut()
            .filter(|_| message.len() <= REMEMBERED_BYTES)
        {
            // A chat works without its history.
            let _ = lines
                .add_history_entry(message)
                .and_then(|_| lines.append_history(&self.history));
        }
    }

    fn open(&self) -> rustyline::Result<Lines> {
        let config = Config::builder()
            .max_history_size(REMEMBERED)?
            .completion_type(CompletionType::List);
        let mut lines = Lines::with_config(config.completion_show_all_if_ambiguous(true).build())?;
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let _ = lines.load_history(&self.history);
        Ok(lines)
    }
}
