//! What is typed while a turn runs. Whole messages steer it, commands wait for its end, and the rest goes to the next prompt.

use std::collections::VecDeque;

use neo_protocol::{TurnId, limits};

use crate::keyboard::{self, TermiosGuard};
use crate::output::{self, DIM, Line};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Default)]
pub struct TypeAhead {
    /// Those that are sent, and that no turn has taken up yet.
    pub sent: VecDeque<(TurnId, String)>,
    pub messages: VecDeque<String>,
    /// Bytes, since a read may end inside a character.
    unfinished: Vec<u8>,
    /// The escape sequence that is being read.
    escape: Vec<u8>,
    in_a_paste: bool,
    /// While the keys come here.
    listening: Option<TermiosGuard>,
}

impl TypeAhead {
    pub fn listen(&mut self, listens: bool) {
        if listens != self.listening.is_some() && keyboard::is_a_terminal() && output::is_a_screen()
        {
            self.read();
            self.listening = listens.then(|| TermiosGuard::by_line(false));
            output::mark_pastes(listens);
        }
    }

    /// Takes in what has been typed. Returns whether that was Escape alone, with nothing more since the last call.
    pub fn read(&mut self) -> bool {
        let mut is_still = true;
        while let Some(bytes) = self
            .listening
            .as_ref()
            .and_then(|_| keyboard::typed())
            .filter(|bytes| !bytes.is_empty())
        {
            bytes.into_iter().for_each(|byte| self.take(byte));
            is_still = false;
        }
        is_still && self.escape == b"\x1b" && self.escape.pop().is_some()
    }

    fn take(&mut self, byte: u8) {
        if !self.escape.is_empty() || byte == 0x1b {
            return self.take_escaped(byte);
        }
        match byte {
            b'\r' | b'\n' if self.in_a_paste => self.unfinished.push(b'\n'),
            b'\r' | b'\n' => {
                let message = self.take_unfinished();
                self.messages
                    .extend(Some(message.trim().to_owned()).filter(|message| !message.is_empty()));
            }
            0x7f | 0x08 => {
                while self
                    .unfinished
                    .pop()
                    .is_some_and(|last| last & 0xc0 == 0x80)
                {}
            }
            // Ctrl-U.
            0x15 => self.unfinished.clear(),
            // Past the limit, the message will be refused.
            b'\t' | b' '.. if self.unfinished.len() <= limits::MESSAGE_BYTES => {
                self.unfinished.push(byte)
            }
            _ => {}
        }
    }

    /// Only a paste and Alt-Enter mean anything here. An arrow key, say, is dropped.
    fn take_escaped(&mut self, byte: u8) {
        self.escape.push(byte);
        match self.escape.as_slice() {
            [_] | [_, b'[' | b'O'] | [_, b'[', .., b' '..=b'?'] => return,
            [_, b'\r' | b'\n'] => self.unfinished.push(b'\n'),
            mark @ (PASTE_START | PASTE_END) => self.in_a_paste = mark == PASTE_START,
            _ => {}
        }
        self.escape.clear();
    }

    pub fn take_unfinished(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned()
    }

    /// After a cancel nothing should be sent unseen, so it all goes back to be edited.
    pub fn hold_back(&mut self) {
        let unfinished = self.take_unfinished();
        self.unfinished = self
            .sent
            .drain(..)
            .map(|(_, text)| text)
            .chain(self.messages.drain(..))
            .chain([unfinished])
            .collect::<Vec<_>>()
            .join("\n")
            .trim_end()
            .into();
    }

    pub fn edit_again(&mut self, message: String) {
        self.unfinished.splice(..0, message.into_bytes());
    }

    pub fn shown(&self) -> Vec<Line> {
        let unfinished = (!self.unfinished.is_empty())
            .then(|| String::from_utf8_lossy(&self.unfinished).into_owned());
        let line = |text: &String| {
            vec![(
                DIM,
                format!(
                    "› {}",
                    neo_protocol::text::shorten(text, 200).replace('\n', " ↵ ")
                ),
            )]
        };
        self.sent
            .iter()
            .map(|(_, text)| text)
            .chain(&self.messages)
            .chain(&unfinished)
            .map(line)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_are_queued_a_paste_is_one_and_the_rest_is_kept() {
        let mut typed = super::TypeAhead::default();
        "oné\x7fe\x1b[A\n\x1b[200~a\nb\x1b[201~\x1b\nc\nre"
            .bytes()
            .for_each(|byte| typed.take(byte));
        assert_eq!(typed.messages, ["one", "a\nb\nc"]);
        typed.hold_back();
        assert_eq!(typed.take_unfinished(), "one\na\nb\nc\nre");
    }
}
