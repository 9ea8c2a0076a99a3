//! The text of Word's pages and of PowerPoint's slides, as ECMA-376 lays them out.

use std::io::{Cursor, Read};

use neo_sdk::{Error, Result};
use roxmltree::{Document, Node};
use zip::ZipArchive;

use crate::Part;

const XML_BYTES: u64 = 64 << 20;
const PAGE_BREAK: char = '\u{c}';

struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

struct Relation {
    id: String,
    kind: String,
    path: String,
}

/// What its parts are called, and the parts. `None` if it is of neither program.
pub(crate) fn read(bytes: &[u8]) -> Result<Option<(&'static str, Vec<Part>)>> {
    let Ok(mut package) = ZipArchive::new(Cursor::new(bytes)).map(Package) else {
        return Ok(None);
    };
    let main = package
        .relations("")?
        .into_iter()
        .find(|relation| relation.kind == "officeDocument");
    let (word, texts) = match main {
        Some(main) if main.path.starts_with("word/") => ("page", package.pages(&main.path)?),
        Some(main) if main.path.starts_with("ppt/") => ("slide", package.slides(&main.path)?),
        _ => return Ok(None),
    };
    let part = |(number, text): (usize, String)| Part {
        name: number.to_string(),
        text,
    };
    Ok(Some((word, (1..).zip(texts).map(part).collect())))
}

impl Package<'_> {
    fn pages(&mut self, main: &str) -> Result<Vec<String>> {
        let text = self.text(main)?
            + &self.attached(
                main,
                &["header", "footer", "footnotes", "endnotes", "comments"],
            )?;
        // Word marks a break that was typed twice: as typed, and as laid out.
        Ok(text
            .split(PAGE_BREAK)
            .filter(|page| !page.trim().is_empty())
            .map(str::to_owned)
            .collect())
    }

    fn slides(&mut self, main: &str) -> Result<Vec<String>> {
        let (relations, xml) = (self.relations(main)?, self.xml(main)?);
        let mut slides = Vec::new();
        for slide in parse(&xml)?
            .descendants()
            .filter(|node| node.has_tag_name("sldId"))
        {
            let id = slide
                .attributes()
                .find(|attribute| attribute.name() == "id" && attribute.namespace().is_some());
            if let Some(found) = relations
                .iter()
                .find(|relation| id.is_some_and(|id| id.value() == relation.id))
            {
                slides
                    .push(self.text(&found.path)? + &self.attached(&found.path, &["notesSlide"])?);
            }
        }
        Ok(slides)
    }

    /// The text of the parts of those kinds that belong to one, each under its kind.
    fn attached(&mut self, to: &str, kinds: &[&str]) -> Result<String> {
        let mut all = String::new();
        for relation in self
            .relations(to)?
            .iter()
            .filter(|relation| kinds.contains(&&*relation.kind))
        {
            let text = self.text(&relation.path)?;
            if !text.trim().is_empty() {
                all += &format!(
                    "\n[{}]\n{}\n",
                    relation.kind.replace("Slide", ""),
                    text.trim()
                );
            }
        }
        Ok(all)
    }

    fn relations(&mut self, of: &str) -> Result<Vec<Relation>> {
        let (folder, name) = of.split_at(of.rfind('/').map_or(0, |slash| slash + 1));
        let path = format!("{folder}_rels/{name}.rels");
        if self.0.index_for_name(&path).is_none() {
            return Ok(Vec::new());
        }
        let relation = |node: Node| {
            Some(Relation {
                id: node.attribute("Id")?.into(),
                kind: node.attribute("Type")?.rsplit('/').next()?.into(),
                path: resolve(folder, node.attribute("Target")?),
            })
        };
        Ok(parse(&self.xml(&path)?)?
            .descendants()
            .filter_map(relation)
            .collect())
    }

    fn text(&mut self, path: &str) -> Result<String> {
        Ok(text_of(parse(&self.xml(path)?)?.root()))
    }

    fn xml(&mut self, path: &str) -> Result<String> {
        let file = self.0.by_name(path).map_err(damaged)?;
        if file.size() > XML_BYTES {
            return Err(Error::failed(
                "its text unpacks to more than 64 MiB, which is the limit",
            ));
        }
        std::io::read_to_string(file.take(XML_BYTES)).map_err(damaged)
    }
}

fn text_of(node: Node) -> String {
    let inside = || node.children().map(text_of).collect::<String>();
    let is_a_page_break = || {
        node.attributes()
            .any(|attribute| attribute.value() == "page")
    };
    match node.tag_name().name() {
        "t" => node.text().unwrap_or_default().to_owned(),
        "tab" => "\t".into(),
        "noBreakHyphen" => "-".into(),
        "br" if is_a_page_break() => PAGE_BREAK.into(),
        "lastRenderedPageBreak" => PAGE_BREAK.into(),
        "br" | "cr" => "\n".into(),
        "p" => inside() + "\n",
        "tc" => format!("| {} ", inside().trim().replace(['\n', PAGE_BREAK], " ")),
        "tr" => inside() + "|\n",
        // Tab stops, text that was moved away, and a second copy for older programs.
        "pPr" | "moveFrom" | "Fallback" => String::new(),
        _ => inside(),
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut names = Vec::new();
    for name in start.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    names.join("/")
}

fn parse(xml: &str) -> Result<Document<'_>> {
    Document::parse(xml).map_err(damaged)
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "it is a damaged document: {error}; open it, and save it again"
    ))
}
