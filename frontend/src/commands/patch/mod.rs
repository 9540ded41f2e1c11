//! `hetero-dc patch` moves a source tree's allocations to the tracked heap.
//!
//! ```text
//! files ──lexer, parse──▶ syntax trees ──index──▶ scan ──▶ sites and flow ──decide──▶ diff
//! ```
//!
//! Neither heap can release the other's memory. So the tree is judged as a whole: an allocation and
//! every release that it may reach are converted together, or not at all.

mod decide;
mod diff;
mod files;
mod flow;
mod headers;
mod include;
mod index;
mod lexer;
mod library;
mod parse;
mod parsed;
mod scan;
mod site;
mod syntax;

use crate::base::diagnostic::Diagnostics;
use decide::Verdict;
use files::{File, Place};
use parsed::ParsedFile;
use site::{Edit, Site};
use std::path::{Path, PathBuf};

pub struct Patch {
    changes: Vec<Change>,
    converted: usize,
    kept: usize,
    notes: String,
}

struct Change {
    file: File,
    patched: Vec<u8>,
}

impl Patch {
    /// Reads the sources under `folder`, and modifies nothing.
    pub fn plan(folder: &Path) -> Result<Self, Diagnostics> {
        let sources = parse::parse_all(files::read_tree(folder)?);
        let index = index::Index::new(&sources);
        let (sites, graph) = scan::scan(&sources, &index);
        let verdicts = decide::decide(&sites, &graph);

        let mut patch = Self { changes: Vec::new(), converted: 0, kept: 0, notes: String::new() };
        let mut converted = vec![Vec::new(); sources.len()];
        let mut notes = Vec::new();
        for (site, verdict) in sites.iter().zip(&verdicts) {
            if let Verdict::Keep(_) = verdict {
                patch.kept += 1;
            } else {
                patch.converted += 1;
                converted[site.place.file].push(site);
            }
            let note = verdict.explain(site, |place| locate(&sources, place));
            notes.extend(note.map(|note| (site.place, note)));
        }
        notes.sort();
        for (place, note) in notes {
            patch.notes += &format!("{}: {note}\n", locate(&sources, place));
        }
        for (source, sites) in sources.into_iter().zip(converted) {
            if !sites.is_empty() {
                let patched = patched(&source, &sites, &index);
                patch.changes.push(Change { file: source.file, patched });
            }
        }
        Ok(patch)
    }

    /// A unified diff, for `git apply` or `patch -p1` inside the folder.
    pub fn diff(&self) -> Vec<u8> {
        let diff =
            |Change { file, patched }: &Change| diff::unified(&file.name, &file.text, patched);
        self.changes.iter().flat_map(diff).collect()
    }

    /// What is left to the user, and a line of totals.
    pub fn listing(&self) -> String {
        let Self { notes, converted, kept, changes } = self;
        let files = changes.len();
        format!("{notes}hetero-dc: {converted} converted in {files} file(s), {kept} left alone\n")
    }

    pub fn write(&self) -> Result<(), Diagnostics> {
        let changes: Vec<(&PathBuf, &[u8])> =
            self.changes.iter().map(|change| (&change.file.path, &*change.patched)).collect();
        files::write_all(&changes)
    }
}

fn locate(sources: &[ParsedFile], place: Place) -> String {
    let source = &sources[place.file];
    let (line, column) = source.line_and_column(place.offset);
    format!("{}:{line}:{column}", source.file.path.display())
}

fn patched(source: &ParsedFile, sites: &[&Site], index: &index::Index) -> Vec<u8> {
    let include = include::edit(source, sites, &index.headers);
    let mut edits: Vec<&Edit> =
        include.iter().chain(sites.iter().flat_map(|site| &site.edits)).collect();
    // The sort is stable, and inner expressions come first, so brackets close in the right order.
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut text = Vec::new();
    let mut done = 0;
    for edit in edits {
        text.extend(&source.file.text[done..edit.range.start]);
        text.extend(&edit.text);
        done = edit.range.end;
    }
    text.extend(&source.file.text[done..]);
    text
}
