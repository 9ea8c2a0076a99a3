//! A page's words, with its headings, lists, links and code marked as in Markdown.

use html5gum::{DefaultEmitter, Token, Tokenizer};
use url::Url;

const LEFT_OUT: [&str; 10] = [
    "script", "style", "noscript", "template", "svg", "iframe", "nav", "footer", "select", "object",
];
const PARAGRAPHS: [&str; 12] = [
    "p",
    "title",
    "section",
    "article",
    "main",
    "header",
    "blockquote",
    "table",
    "ul",
    "ol",
    "figure",
    "hr",
];
const LINES: [&str; 5] = ["div", "br", "tr", "dt", "dd"];

#[derive(Default)]
struct Page {
    text: String,
    /// The element that is being left out, and how many of that name are open.
    skipped: Option<(String, usize)>,
    /// Where the open link's words start, and its address.
    link: Option<(usize, Url)>,
    is_code: bool,
}

pub fn text(html: &str, base: &Url) -> String {
    let (mut page, mut emitter) = (Page::default(), DefaultEmitter::default());
    emitter.naively_switch_states(true);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match token {
            Token::StartTag(tag) => {
                let href = tag
                    .attributes
                    .get(&b"href"[..])
                    .and_then(|href| base.join(&text(href)).ok());
                page.open(
                    text(&tag.name),
                    href.filter(|url| url.scheme().starts_with("http")),
                    tag.self_closing,
                );
            }
            Token::EndTag(tag) => page.close(&text(&tag.name)),
            Token::String(words) if page.skipped.is_none() => page.say(&text(&words)),
            _ => {}
        }
    }
    page.text.trim().to_owned()
}

fn heading(name: &str) -> Option<usize> {
    name.strip_prefix('h')?
        .parse()
        .ok()
        .filter(|level| (1..=6).contains(level))
}

impl Page {
    fn open(&mut self, name: String, href: Option<Url>, closes_itself: bool) {
        if let Some((skipped, open)) = &mut self.skipped {
            *open += usize::from(*skipped == name && !closes_itself);
            return;
        }
        self.part(&name);
        match (name.as_str(), heading(&name)) {
            (_, Some(level)) => self.text += &format!("{} ", "#".repeat(level)),
            ("li", _) => self.text += "- ",
            ("td" | "th", _) => self.text += "| ",
            ("a", _) => self.link = href.map(|url| (self.text.len(), url)),
            ("pre", _) => {
                (self.text, self.is_code) = (std::mem::take(&mut self.text) + "```\n", true)
            }
            _ if LEFT_OUT.contains(&name.as_str()) && !closes_itself => {
                self.skipped = Some((name, 1))
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        if let Some((skipped, open)) = self.skipped.take() {
            let open = open - usize::from(skipped == name);
            self.skipped = (open > 0).then_some((skipped, open));
            return;
        }
        if let Some((start, url)) = self.link.take_if(|_| name == "a") {
            let words = self.text.split_off(self.text.floor_char_boundary(start));
            let link = format!(
                "[{}]({url})",
                words.split_whitespace().collect::<Vec<_>>().join(" ")
            );
            self.text += if words.trim().is_empty() {
                &words
            } else {
                &link
            };
        } else if name == "pre" && std::mem::take(&mut self.is_code) {
            self.end_lines(1);
            self.text += "```";
        } else if matches!(name, "td" | "th") {
            self.say(" ");
        }
        self.part(name);
    }

    fn part(&mut self, name: &str) {
        if PARAGRAPHS.contains(&name) || name == "pre" || heading(name).is_some() {
            self.end_lines(2);
        } else if LINES.contains(&name) || name == "li" {
            self.end_lines(1);
        }
    }

    fn end_lines(&mut self, count: usize) {
        // An item's first paragraph stays beside its dash.
        if !self.text.ends_with("\n- ") {
            self.text.truncate(self.text.trim_end_matches(' ').len());
            let present = self
                .text
                .bytes()
                .rev()
                .take(count)
                .take_while(|byte| *byte == b'\n')
                .count();
            self.text += &"\n".repeat(count - present);
        }
    }

    fn say(&mut self, words: &str) {
        for c in words.chars() {
            match c.is_ascii_whitespace() && !self.is_code {
                true if self.text.ends_with([' ', '\n']) => {}
                true => self.text.push(' '),
                false => self.text.push(c),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_and_links_are_left() {
        let html = "<title>T</title><style>p{}</style><nav><nav>x</nav>y</nav><h2>A &amp;\n B</h2><p>See <a href='/b?c'>this\n one</a>.\
            <script>if (a<b) '</p>'</script><ul><li>é<li><p>two</ul><pre> a\n  b</pre><table><tr><td>1</td><td>2</td></table>";
        let text = super::text(html, &"https://a.test/x".parse().unwrap());
        assert_eq!(
            text,
            "T\n\n## A & B\n\nSee [this one](https://a.test/b?c).\n\n- é\n- two\n\n```\n a\n  b\n```\n\n| 1 | 2"
        );
    }
}
