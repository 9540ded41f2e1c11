//! Links between the pages lead to a file, and to a heading in it.

use crate::page::{Page, is_page};
use std::{fs, path::PathBuf};
use tempfile::TempDir;

/// The file and the anchor. `None` for a link to the web, which no test visits.
fn target<'a>(page: &Page, link: &'a str) -> Option<(PathBuf, &'a str)> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    (!file.contains(':')).then_some((path, anchor))
}

fn broken_links(page: &Page) -> Vec<&str> {
    let resolves = |(path, anchor): (PathBuf, &str)| {
        let has_anchor = || Page::read(&path).anchors.iter().any(|own| own == anchor);
        path.exists() && (anchor.is_empty() || (is_page(&path) && has_anchor()))
    };
    let links = page.links.iter().map(String::as_str);
    links.filter(|link| !target(page, link).is_none_or(resolves)).collect()
}

pub fn resolve() {
    let mut broken = Vec::new();
    for page in Page::all() {
        broken.extend(broken_links(&page).iter().map(|link| format!("{}: {link}", page.name())));
    }
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}

pub fn lead_to_every_page() {
    let readme = Page::read("README.md");
    let mut pages = Page::all();
    let targets = readme.links.iter().filter_map(|link| target(&readme, link));
    let linked: Vec<_> = targets.map(|(path, _)| path).collect();
    pages.retain(|page| page.path != readme.path && !linked.contains(&page.path));
    let names: Vec<_> = pages.iter().map(Page::name).collect();
    assert!(names.is_empty(), "README.md does not link to {names:?}");
}

pub fn are_found_broken() {
    let folder = TempDir::new().unwrap();
    let other = "# Twice\n\n## Twice\n\n## 2. The `write_back` [call](a.md), again\n\n    # Code\n";
    fs::write(folder.path().join("b.md"), other).unwrap();
    let own = "# Own\n\n\
        [1](#own) [2](b.md) [3](b.md#twice-1) [4](b.md#2-the-write_back-call-again)\n\
        [5](https://example.org/#x) `[6](code.md)` [7](#twice) [over two\nlines](c.md)\n\n\
        | a | b |\n| - | - |\n| [8](b.md#code) | ![9](picture.svg) |\n";
    fs::write(folder.path().join("a.md"), own).unwrap();
    let page = Page::read(folder.path().join("a.md"));
    assert_eq!(broken_links(&page), ["#twice", "c.md", "b.md#code", "picture.svg"]);
}
