//! Shows a snapshot by the schema that it carries. Every byte of it is untrusted. The values
//! come from `hpvm_format::value`, and this is their presentation.
//!
//! ```text
//! file ──▶ loaded ──┬──▶ usage ────────────────────┬──▶ text | json | dot
//!                   └──▶ items, targets ──▶ tree ──┘
//! ```

mod dot;
mod file;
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
    text::escaped,
};
use hpvm_format::{Refusal, header::Header, schema::TypeId, validate::Trust};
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

/// Validates the file as a program that loads it would, and gives a line that says so.
pub fn check(path: &Path, is_trusted: bool) -> Result<String, Diagnostic> {
    let bytes = file::read(path)?;
    let (image, checker) = file::open(&bytes).map_err(|refusal| refused(path, &refusal))?;
    let trust = if is_trusted { Trust::Sender } else { Trust::None };
    checker.validate(&image, trust).map_err(|refusal| {
        let error = refused(path, &refusal);
        if !is_trusted && checker.validate(&image, Trust::Sender).is_ok() {
            error.remedy("with --trusted it passes")
        } else {
            error
        }
    })?;
    let root = Names::new(checker.schema()).of(TypeId::ROOT);
    Ok(format!("{}: a valid snapshot of {root}, {} bytes\n", file::name(path), bytes.len()))
}

/// Writes what the file holds as it goes, and gives any warning.
pub fn show(
    path: &Path,
    options: &Options,
    out: &mut dyn Write,
) -> Result<Option<Diagnostic>, Diagnostic> {
    let bytes = file::read(path)?;
    let shown = with_snapshot(&bytes, |loaded| {
        let usage = Usage::new(loaded);
        let mut tree = Tree::new(loaded, &usage.pointed_to, options.limits());
        let written = match options.format {
            Format::Text => text::write(out, loaded, &usage, &mut tree),
            Format::Json => json::write(out, loaded, &usage, &mut tree),
            Format::Dot => dot::write(out, &mut tree),
        };
        (written, tree.is_exhausted())
    });
    let (written, is_exhausted) = shown.map_err(|refusal| {
        if let (Ok(header), Format::Text) = (Header::read(&bytes), options.format) {
            // The refusal matters more than a failure to write this.
            let _ = text::header(out, &header).and_then(|()| out.flush());
        }
        refused(path, &refusal)
    })?;
    match written.and_then(|()| out.flush()) {
        // A reader such as `head` may stop when it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(Code::Output, format!("cannot write to stdout: {error}")))
        }
        _ => Ok(is_exhausted.then(|| too_many_values(path))),
    }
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
    shown.map_err(|refusal| refused(name.as_ref(), &refusal))
}

fn refused(path: &Path, refusal: &Refusal) -> Diagnostic {
    let message = format!("{}: {}", file::name(path), escaped(refusal.message()));
    Diagnostic::error(Code::Snapshot, message)
}

fn too_many_values(path: &Path) -> Diagnostic {
    let message = format!(
        "{}: its schema describes far more values than it has bytes, so the rest are left out",
        file::name(path)
    );
    let error = Diagnostic::error(Code::Snapshot, message);
    error.remedy("lower --max-depth or --max-elements").into_warning()
}
