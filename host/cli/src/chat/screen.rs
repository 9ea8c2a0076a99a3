//! Where a turn is shown. In a pipe, replies go to stdout as they are, and the rest to stderr. On a
//! terminal they are rendered, above a few live lines that are drawn again and again.

use super::markdown;
use crate::output::{self, Line, PLAIN};

#[derive(Clone, Copy, PartialEq)]
enum LastOutput {
    Nothing,
    Reply,
    Aside,
}

pub struct Screen {
    pub is_drawn: bool,
    /// The end of the reply, which may still change how it looks.
    unfinished: String,
    /// Its lines that had to be left as they were, since they scrolled off the screen.
    scrolled: usize,
    /// Lines that are final, and not written yet.
    lasting: Vec<Line>,
    live: Vec<Line>,
    last: LastOutput,
}

impl Screen {
    pub fn new(is_drawn: bool) -> Self {
        Self {
            is_drawn,
            unfinished: String::new(),
            scrolled: 0,
            lasting: Vec::new(),
            live: Vec::new(),
            last: LastOutput::Nothing,
        }
    }

    /// More of the reply.
    pub fn stream(&mut self, text: &str) {
        if self.is_drawn {
            self.unfinished += text;
        } else if !text.is_empty() {
            output::text(text);
            self.unfinished = text.to_owned();
        }
    }

    pub fn end_reply(&mut self) {
        if self.is_drawn {
            self.write_finished(self.unfinished.len());
        } else if !self.unfinished.is_empty()
            && !std::mem::take(&mut self.unfinished).ends_with('\n')
        {
            output::text("\n");
        }
    }

    pub fn aside(&mut self, line: Line) {
        if !self.is_drawn {
            return output::aside(
                line.first().map_or(PLAIN, |(style, _)| *style),
                &output::words_of(&line),
            );
        }
        self.lasting
            .extend((self.last == LastOutput::Reply).then(Line::new));
        self.lasting.push(line);
        self.last = LastOutput::Aside;
    }

    /// Shows all so far, with `status` under it until the next call.
    pub fn draw(&mut self, mut status: Vec<Line>) {
        if !self.is_drawn {
            return;
        }
        self.write_finished(markdown::finished_length(&self.unfinished));
        let room = output::screen_size().1.saturating_sub(2);
        status.truncate(room / 2);
        let mut live = self.unwritten(&self.unfinished);
        let overflow = (live.len() + status.len()).saturating_sub(room);
        self.lasting.extend(live.drain(..overflow));
        self.scrolled += overflow;
        live.extend(status);
        if live != self.live || !self.lasting.is_empty() {
            output::redraw(self.live.len(), &std::mem::take(&mut self.lasting), &live);
            self.live = live;
        }
    }

    /// Leaves the cursor under all that was shown, for a prompt.
    pub fn flush(&mut self) {
        self.end_reply();
        if std::mem::replace(&mut self.last, LastOutput::Nothing) != LastOutput::Nothing {
            self.lasting.push(Line::new());
        }
        self.draw(Vec::new());
    }

    fn write_finished(&mut self, length: usize) {
        if length == 0 {
            return;
        }
        let text: String = self.unfinished.drain(..length).collect();
        let lines = self.unwritten(&text);
        if !lines.is_empty() || self.scrolled > 0 {
            self.last = LastOutput::Reply;
        }
        self.lasting.extend(lines);
        self.scrolled = 0;
    }

    fn unwritten(&self, text: &str) -> Vec<Line> {
        let lines = markdown::render(text, output::screen_size().0);
        let gap = (self.last != LastOutput::Nothing && !lines.is_empty()).then(Line::new);
        gap.into_iter().chain(lines).skip(self.scrolled).collect()
    }
}
