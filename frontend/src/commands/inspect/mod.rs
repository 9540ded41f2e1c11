//! Shows a snapshot by the schema that it carries. Every byte of it is untrusted. The values
//! come from `hpvm_format::value`, and this is their presentation.
//!
//! ```text
//! file ──▶ loaded ──┬──▶ usage ────────────────────┬──▶ text | json | dot
//!                   └──▶ items, targets ──▶ tree ──┘
//! ```

mod dot;
pub(crate) mod file;
mod group;
mod items;
mod json;
mod leaf;
mod loaded;
pub(crate) mod names;
mod targets;
mod text;
mod tree;
mod usage;

use crate::base::{
    diagnostic::{Code, Diagnostic},
    report::Format,
};
use file::{Entry, Snapshots, refused};
use hpvm_format::{header::Header, schema::TypeId, validate::Trust};
use loaded::with_snapshot;
use names::Names;
use std::{
    io::{self, Write},
    path::Path,
};
use tree::{Limits, Tree};
use usage::Usage;

const DEFAULT_ELEMENTS: usize = 20;
const DEFAULT_DEPTH: usize = 12;

pub struct Options {
    pub format: Format,
    /// Zero is no limit, and `None` the format's default. Likewise for the depth.
    pub max_elements: Option<usize>,
    pub max_depth: Option<usize>,
}

impl Options {
    fn limits(&self) -> Limits {
        let limit = |given: Option<usize>, default| match (given, self.format) {
            (Some(0), _) | (None, Format::Json) => usize::MAX,
            _ => given.unwrap_or(default),
        };
        Limits {
            elements: limit(self.max_elements, DEFAULT_ELEMENTS),
            depth: limit(self.max_depth, DEFAULT_DEPTH),
        }
    }
}

/// Validates each snapshot as a program that reads it would, and gives a line for each that says so.
pub fn check(path: &Path, is_trusted: bool) -> Result<String, Diagnostic> {
    Snapshots::open(path)?.map(|entry| check_one(&entry?, is_trusted)).collect()
}

fn check_one(Entry { bytes, name, .. }: &Entry, is_trusted: bool) -> Result<String, Diagnostic> {
    let (image, checker) = file::open(bytes).map_err(|refusal| refused(name, &refusal))?;
    let trust = if is_trusted { Trust::Sender } else { Trust::None };
    checker.validate(&image, trust).map_err(|refusal| {
        let error = refused(name, &refusal);
        if !is_trusted && checker.validate(&image, Trust::Sender).is_ok() {
            error.remedy("with --trusted it passes")
        } else {
            error
        }
    })?;
    let root = Names::new(checker.schema()).of(TypeId::ROOT);
    Ok(format!("{name}: a valid snapshot of {root}, {} bytes\n", bytes.len()))
}

/// Writes what the file holds as it goes, and gives any warnings.
pub fn show(
    path: &Path,
    options: &Options,
    out: &mut dyn Write,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut warnings = Vec::new();
    for entry in Snapshots::open(path)? {
        let entry = entry?;
        match show_one(&entry, options, out)? {
            Ok(is_exhausted) => warnings.extend(is_exhausted.then(|| too_many_values(&entry.name))),
            // A reader such as `head` may stop when it has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            Err(error) => {
                let message = format!("cannot write to stdout: {error}");
                return Err(Diagnostic::error(Code::Output, message));
            }
        }
    }
    Ok(warnings)
}

/// Gives whether it had more values than can be shown.
fn show_one(
    entry: &Entry,
    options: &Options,
    out: &mut dyn Write,
) -> Result<io::Result<bool>, Diagnostic> {
    let title = |out: &mut dyn Write| match entry.number {
        None => Ok(()),
        Some(1) => writeln!(out, "snapshot 1\n"),
        Some(number) => writeln!(out, "\nsnapshot {number}\n"),
    };
    let shown = with_snapshot(&entry.bytes, |loaded| {
        let usage = Usage::new(loaded);
        let mut tree = Tree::new(loaded, &usage.pointed_to, options.limits());
        match options.format {
            Format::Text => title(out).and_then(|()| text::write(out, loaded, &usage, &mut tree)),
            Format::Json => json::write(out, loaded, &usage, &mut tree),
            Format::Dot => dot::write(out, &mut tree),
        }?;
        out.flush().map(|()| tree.is_exhausted())
    });
    shown.map_err(|refusal| {
        if let (Ok(header), Format::Text) = (Header::read(&entry.bytes), options.format) {
            // The refusal matters more than a failure to write this.
            let _ = title(out).and_then(|()| text::header(out, &header)).and_then(|()| out.flush());
        }
        refused(&entry.name, &refusal)
    })
}

/// The values alone of a topic's message.
pub(crate) fn message(
    bytes: &[u8],
    sequence: u64,
    options: &Options,
) -> Result<Vec<u8>, Diagnostic> {
    let name = format!("message {sequence}");
    let shown = with_snapshot(bytes, |loaded| {
        let (usage, mut out) = (Usage::new(loaded), Vec::new());
        let mut tree = Tree::new(loaded, &usage.pointed_to, options.limits());
        // Writing to memory cannot fail.
        let _ = match options.format {
            Format::Text => writeln!(out, "{name}").and_then(|()| text::value(&mut out, &mut tree)),
            Format::Json => write!(out, "{{\"sequence\":{sequence},")
                .and_then(|()| json::value(&mut out, &mut tree, "")),
            Format::Dot => dot::write(&mut out, &mut tree),
        };
        out
    });
    shown.map_err(|refusal| refused(&name, &refusal))
}

fn too_many_values(name: &str) -> Diagnostic {
    let message = format!(
        "{name}: its schema describes far more values than it has bytes, so the rest are left out"
    );
    let error = Diagnostic::error(Code::Snapshot, message);
    error.remedy("lower --max-depth or --max-elements").into_warning()
}
