//! Markdown as lines for a terminal. Unlike in HTML, each line end in a paragraph is kept.

use anstyle::Style;
use neo_protocol::text::for_terminal;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::layout::{line_width, width_of, wrap};
use crate::output::{self, BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED};

/// Deeper lists and quotes are not indented further.
const DEEPEST: usize = 8;

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(
        text,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
}

/// How much of a text that is still being written can no longer change how it looks.
pub fn finished_length(text: &str) -> usize {
    let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
    let (mut depth, mut last_block) = (0, 0);
    for (event, place) in parser(whole_lines).into_offset_iter() {
        if depth == 0 {
            last_block = place.start;
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    whole_lines[..last_block]
        .rfind('\n')
        .map_or(0, |end| end + 1)
}

pub fn render(text: &str, width: usize) -> Vec<Line> {
    let mut page = Renderer {
        width,
        ..Renderer::default()
    };
    for (event, place) in parser(text).into_offset_iter() {
        let marks = match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => &text[place.start..][..1],
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => &text[place.start..][..2],
            _ => "",
        };
        // Here `__init__.py` and `2*3*4` are far more common than such emphasis.
        let is_within_a_word =
            text[..place.start].ends_with(|c: char| c.is_ascii_alphanumeric() || "/.".contains(c));
        let is_literal = marks.starts_with('_') || !marks.is_empty() && is_within_a_word;
        page.take(if is_literal {
            Event::Text(marks.into())
        } else {
            event
        });
    }
    page.end_text();
    page.lines
}

#[derive(Default)]
struct Renderer {
    width: usize,
    lines: Vec<Line>,
    /// What has not been broken into lines yet.
    text: Line,
    styles: Vec<Style>,
    /// For each open item and quote, what starts its next line, and those after that.
    margins: Vec<(String, String)>,
    /// Each open list's next number.
    lists: Vec<Option<u64>>,
    /// Each open link's address, and where its text starts.
    links: Vec<(String, usize)>,
    /// The open block's language and text.
    code: Option<(String, String)>,
    table: Option<(Vec<Alignment>, Vec<Vec<Line>>)>,
    wants_a_gap: bool,
}

impl Renderer {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some((_, code)) => *code += &text,
                None => self.push(self.style(), &text),
            },
            Event::Code(code) if output::has_colours() => {
                self.push(self.style().fg_color(CYAN.get_fg_color()), &code)
            }
            Event::Code(code) => self.push(PLAIN, &format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak => self.end_text(),
            Event::TaskListMarker(done) => self.push(PLAIN, if done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.end_text();
                self.emit(vec![(DIM, "─".repeat(self.room()))]);
                self.wants_a_gap = true;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        let style = self.style();
        match tag {
            Tag::Emphasis => return self.styles.push(style.italic()),
            Tag::Strong => return self.styles.push(style.bold()),
            Tag::Strikethrough => return self.styles.push(style.strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                return self.links.push((dest_url.into_string(), self.text.len()));
            }
            _ => self.end_text(),
        }
        match tag {
            Tag::Heading { level, .. } => {
                self.styles.push(BOLD);
                if !output::has_colours() {
                    self.push(PLAIN, &format!("{} ", "#".repeat(level as usize)));
                }
            }
            Tag::BlockQuote(_) => self.indent("│ ".into(), "│ ".into()),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(|next| next.as_mut().map(|next| std::mem::replace(next, *next + 1)));
                let mark = number.map_or("• ".into(), |number| format!("{number}. "));
                self.indent(mark.clone(), " ".repeat(width_of(&mark)));
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) => {
                self.code = Some((language.into_string(), String::new()))
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.code = Some(Default::default()),
            Tag::Table(alignments) => self.table = Some((alignments, Vec::new())),
            Tag::TableHead | Tag::TableRow => {
                self.styles
                    .push(if tag == Tag::TableHead { BOLD } else { PLAIN });
                if let Some((_, rows)) = &mut self.table {
                    rows.push(Vec::new());
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis
            | TagEnd::Strong
            | TagEnd::Strikethrough
            | TagEnd::TableHead
            | TagEnd::TableRow => {
                self.styles.pop();
                return;
            }
            TagEnd::Link | TagEnd::Image => return self.close_link(),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.text);
                return self
                    .table
                    .as_mut()
                    .and_then(|(_, rows)| rows.last_mut())
                    .map_or((), |row| row.push(cell));
            }
            _ => self.end_text(),
        }
        match tag {
            TagEnd::Heading(_) => _ = self.styles.pop(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                if self
                    .margins
                    .last()
                    .is_some_and(|(next, later)| next != later)
                {
                    self.emit(Line::new());
                }
                self.margins.pop();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::CodeBlock | TagEnd::HtmlBlock => self.close_code(),
            TagEnd::Table => self.close_table(),
            _ => {}
        }
        let is_within_a_list =
            tag == TagEnd::Item || matches!(tag, TagEnd::List(_)) && !self.lists.is_empty();
        self.wants_a_gap |= !is_within_a_list;
    }

    /// The address always shows, so that a link cannot pass for another.
    fn close_link(&mut self) {
        let Some((address, start)) = self.links.pop() else {
            return;
        };
        if output::words_of(&self.text.get(start..).unwrap_or_default().to_vec()) != address {
            self.push(DIM, &format!(" ({address})"));
        }
    }

    /// Long lines are left for the terminal to fold, so that they are copied whole.
    fn close_code(&mut self) {
        let (language, code) = self.code.take().unwrap_or_default();
        for line in code.lines() {
            let style = match line.as_bytes() {
                _ if !matches!(language.as_str(), "diff" | "patch") => PLAIN,
                _ if ["--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null"]
                    .iter()
                    .any(|start| line.starts_with(start)) =>
                {
                    BOLD
                }
                [b'+', ..] => GREEN,
                [b'-', ..] => RED,
                [b'@', ..] => CYAN,
                _ => PLAIN,
            };
            self.emit(vec![(PLAIN, "  ".into()), (style, line.into())]);
        }
    }

    fn close_table(&mut self) {
        const GUTTER: usize = 2;
        let (alignments, rows) = self.table.take().unwrap_or_default();
        let natural = |column: usize| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(line_width)
                .max()
                .unwrap_or(0)
        };
        let natural: Vec<usize> = (0..alignments.len()).map(natural).collect();
        // The widest columns give way first.
        let fits = |most: &usize| {
            natural
                .iter()
                .map(|width| *width.min(most) + GUTTER)
                .sum::<usize>()
                <= self.room() + GUTTER
        };
        let most = (2..=self.room()).rev().find(fits).unwrap_or(2);
        let widths: Vec<usize> = natural.iter().map(|width| most.min(*width)).collect();
        for (number, row) in rows.iter().enumerate() {
            let cells: Vec<Vec<Line>> = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| wrap(cell, *width))
                .collect();
            for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut line = Line::new();
                let mut owed = 0;
                for ((cell, width), alignment) in cells.iter().zip(&widths).zip(&alignments) {
                    let text = cell.get(depth).cloned().unwrap_or_default();
                    let spare = width.saturating_sub(line_width(&text));
                    let before = match alignment {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        _ => 0,
                    };
                    line.push((PLAIN, " ".repeat(owed + before)));
                    line.extend(text);
                    owed = spare - before + GUTTER;
                }
                self.emit(line);
            }
            if number == 0 {
                let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
                self.emit(vec![(DIM, rules.join(&" ".repeat(GUTTER)))]);
            }
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    fn push(&mut self, style: Style, text: &str) {
        self.text
            .push((style, for_terminal(text).replace(['\t', '\n'], " ")));
    }

    fn indent(&mut self, first: String, later: String) {
        self.leave_the_gap();
        self.margins.push((first, later));
    }

    fn room(&self) -> usize {
        let margin: usize = self
            .margins
            .iter()
            .take(DEEPEST)
            .map(|(_, later)| width_of(later))
            .sum();
        self.width.saturating_sub(margin).max(10)
    }

    fn end_text(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.is_empty() {
            wrap(&text, self.room())
                .into_iter()
                .for_each(|line| self.emit(line));
        }
    }

    fn leave_the_gap(&mut self) {
        if std::mem::take(&mut self.wants_a_gap) {
            let margin: String = self
                .margins
                .iter()
                .take(DEEPEST)
                .map(|(_, later)| later.as_str())
                .collect();
            self.lines.push(vec![(DIM, margin.trim_end().into())]);
        }
    }

    fn emit(&mut self, line: Line) {
        self.leave_the_gap();
        let margins = self.margins.iter_mut().take(DEEPEST);
        let margin: String = margins
            .map(|(next, later)| std::mem::replace(next, later.clone()))
            .collect();
        self.lines.push(
            (!margin.is_empty())
                .then_some((DIM, margin))
                .into_iter()
                .chain(line)
                .collect(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, width: usize) -> String {
        render(text, width)
            .iter()
            .map(|line| output::words_of(line).trim_end().to_owned() + "\n")
            .collect()
    }

    #[test]
    fn blocks_keep_their_shape_at_a_narrow_width() {
        let text = "One **two**, three four\nfive\n\n1. first item wraps here\n   - inner\n2. [a](http://b)\n\n> said <T>\n\n```\nlet  x\n```";
        let expected = "One two, three\nfour\nfive\n\n1. first item\n   wraps here\n   • inner\n2. a (http://b)\n\n│ said <T>\n\n  let  x\n";
        assert_eq!(shown(text, 16), expected);
        assert_eq!(shown("a/__b__.py 2*3*4 *c*", 80), "a/__b__.py 2*3*4 c\n");
        assert_eq!(
            shown("日本語のテキストです", 11),
            "日本語のテ\nキストです\n"
        );
        assert_eq!(
            shown("a|b\n-|-:\none two three|1", 10),
            "a        b\n───────  ─\none two  1\nthree\n"
        );
    }

    #[test]
    fn a_diff_is_coloured_and_an_entity_cannot_steer_the_terminal() {
        let styles: Vec<Style> = render("```diff\n--- a/x\n@@ -1 +1 @@\n-a\n+b\n```", 80)
            .iter()
            .map(|line| line[1].0)
            .collect();
        assert_eq!(styles, [BOLD, CYAN, RED, GREEN]);
        assert!(!shown("&#27;[2J &#x9b;", 80).contains(['\x1b', '\u{9b}']));
    }

    #[test]
    fn only_blocks_before_the_last_whole_one_are_finished() {
        assert_eq!(finished_length("a\n\nb\n"), 3);
        for text in ["a\n\nb", "- a\n\n- b\n", "```\na\n\nb\n", "a\n#"] {
            assert_eq!(finished_length(text), 0, "{text}");
        }
    }
}
