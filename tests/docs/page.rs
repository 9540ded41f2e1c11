//! Reads a Markdown page as GitHub shows it.

use hpvm_tests::checkout;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::{
    fs, mem,
    path::{Path, PathBuf},
};

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub text: String,
    pub blocks: Vec<Block>,
    /// Where its links and pictures lead.
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// Each is its rows of cells, with the heading row first.
    pub tables: Vec<Vec<Vec<String>>>,
}

/// Code between fences.
pub struct Block {
    /// What follows the opening fence.
    pub language: String,
    pub text: String,
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = checkout().join(path);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let mut page = Self { path, ..Self::default() };
        let (mut words, mut row, mut table) = (String::new(), Vec::new(), Vec::new());
        let mut language = None;
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Text(part) | Event::Code(part) => words += &part,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string())
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => words.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    words.clear();
                    language = Some(info.into_string());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.extend(
                    language.take().map(|language| Block { language, text: words.clone() }),
                ),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&words),
                Event::End(TagEnd::TableCell) => row.push(words.clone()),
                Event::End(TagEnd::TableHead | TagEnd::TableRow) => table.push(mem::take(&mut row)),
                Event::End(TagEnd::Table) => page.tables.push(mem::take(&mut table)),
                _ => {}
            }
        }
        Self { text, ..page }
    }

    /// The pages at the top of the checkout, and those in `docs/`.
    pub fn all() -> Vec<Self> {
        let entries = ["", "docs"].map(|folder| fs::read_dir(checkout().join(folder)).unwrap());
        let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut paths: Vec<_> = paths.filter(|path| is_page(path)).collect();
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    pub fn name(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).expect("a page's name")
    }

    fn add_anchor(&mut self, heading: &str) {
        let mut plain = heading.to_lowercase().replace(' ', "-");
        plain.retain(|c| c.is_alphanumeric() || "-_".contains(c));
        let (mut anchor, mut repeats) = (plain.clone(), 0);
        while self.anchors.contains(&anchor) {
            repeats += 1;
            anchor = format!("{plain}-{repeats}");
        }
        self.anchors.push(anchor);
    }
}

pub fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}
