//! Neo on a real pseudo-terminal, from util-linux's `script`, and the screen that a person would see.

use neo_protocol::text::shell_word;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::{World, program};

const ROWS: u16 = 30;

pub struct Terminal {
    process: Child,
    emulator: vt100::Parser,
    pub bytes: Vec<u8>,
}

impl World {
    pub fn terminal(&self, columns: u16, args: &[&str]) -> Terminal {
        let words: Vec<String> = [&*program()]
            .iter()
            .chain(args)
            .map(|word| shell_word(word))
            .collect();
        let line = format!("stty cols {columns} rows {ROWS}; exec {}", words.join(" "));
        let mut script = self.prepare("script");
        script
            .env_remove("NO_COLOR")
            .envs(self.env.clone())
            .env("TERM", "xterm")
            .env("SHELL", "/bin/sh");
        let process = script.args(["-qec", &line, "/dev/null"]).spawn().unwrap();
        Terminal {
            process,
            emulator: vt100::Parser::new(
                ROWS.try_into().unwrap(),
                columns.try_into().unwrap(),
                1_000,
            ),
            bytes: Vec::new(),
        }
    }
}

impl World {
    /// Runs `neo skill …` at a terminal, and says yes to its question. Returns what was shown before that.
    pub async fn agree_to(&self, args: &[&str]) -> String {
        let mut terminal = self.terminal(200, &[&["skill"], args].concat());
        let shown = terminal.shows("[y/N").await;
        terminal.press("y\r").await;
        assert_eq!(terminal.exit_code().await, 0, "{shown}");
        shown
    }
}

impl Terminal {
    pub async fn press(&mut self, keys: &str) {
        self.process
            .stdin
            .as_mut()
            .unwrap()
            .write_all(keys.as_bytes())
            .await
            .unwrap();
    }

    /// Enters a message at the prompt, and waits until it has been taken.
    pub async fn enter(&mut self, message: &str) {
        self.prompt().await;
        let before = self.bytes.len();
        self.press(&format!("{message}\r")).await;
        self.until(|terminal| {
            terminal.bytes[before..]
                .windows(8)
                .any(|bytes| bytes == b"\x1b[?2004l")
        })
        .await;
    }

    /// Waits until the line editor is reading, and returns all that has been shown.
    pub async fn prompt(&mut self) -> String {
        self.until(|terminal| {
            terminal.screen().bracketed_paste()
                && terminal.screen().contents().trim_end().ends_with('›')
        })
        .await;
        self.text()
    }

    pub async fn shows(&mut self, text: &str) -> String {
        self.until(|terminal| terminal.screen().contents().contains(text))
            .await;
        self.text()
    }

    pub async fn exit_code(mut self) -> i32 {
        super::patiently(
            self.process
                .stdout
                .take()
                .unwrap()
                .read_to_end(&mut Vec::new()),
        )
        .await
        .unwrap();
        self.process.wait().await.unwrap().code().unwrap()
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// With what has scrolled off the top.
    fn text(&mut self) -> String {
        let (screen, mut rows) = (self.emulator.screen_mut(), Vec::new());
        screen.set_scrollback(usize::MAX);
        for back in (0..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            rows.extend(
                screen
                    .rows(0, u16::MAX)
                    .take(if back == 0 { ROWS.into() } else { 1 }),
            );
        }
        rows.iter()
            .map(|row| row.trim_end())
            .collect::<Vec<_>>()
            .join("\n")
            .trim_end()
            .to_owned()
    }

    async fn until(&mut self, is_so: impl Fn(&Self) -> bool) {
        while !is_so(self) {
            let before = self.bytes.len();
            let reading = self
                .process
                .stdout
                .as_mut()
                .unwrap()
                .read_buf(&mut self.bytes);
            let read = tokio::time::timeout(super::PATIENCE, reading).await;
            assert!(
                matches!(read, Ok(Ok(1..))),
                "it ended or hung, showing:\n{}",
                self.text()
            );
            self.emulator.process(&self.bytes[before..]);
        }
    }
}
