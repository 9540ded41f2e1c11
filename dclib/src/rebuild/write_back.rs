//! Stores a snapshot's changed values into the graph that it was taken of.
//!
//! The graph is snapshotted again, with a record of where each part came from. The two snapshots
//! then show both whether the shapes agree and which values differ, in whatever order their objects
//! lie.
#![forbid(unsafe_code)]

use crate::{
    base::{
        error::{Code, Error, Result, TryGrow},
        literals,
        program::ProgramMemoryMut,
    },
    types::{
        graph::Graph,
        stored::{self, StoredSchema},
    },
    write::{self, Copied},
};
use hpvm_format::{
    changes::{self, Change},
    image::Image,
    validate::Trust,
};
use std::cmp::Reverse;

/// Where each byte of a snapshot came from.
struct Originals {
    outer: Vec<Copied>,
    /// These lie in the others, as a short string's text does when its original has storage.
    inner: Vec<Copied>,
}

impl Originals {
    fn new(mut all: Vec<Copied>) -> Result<Self> {
        all.sort_unstable_by_key(|part| (part.at, Reverse(part.len)));
        let mut own = Self { outer: Vec::new(), inner: Vec::new() };
        for part in all {
            let is_inner = own.outer.last().is_some_and(|outer| part.at - outer.at < outer.len);
            if is_inner { &mut own.inner } else { &mut own.outer }.try_push(part)?;
        }
        Ok(own)
    }

    /// The part that `at` lies in.
    fn holding(&self, at: usize) -> Option<&Copied> {
        [&self.inner, &self.outer].into_iter().find_map(|parts| {
            parts[..parts.partition_point(|part| part.at.0 <= at)]
                .last()
                .filter(|part| at - part.at.0 < part.len)
        })
    }
}

fn refusal(what: &str) -> Error {
    Error::new(
        Code::ShapeChanged,
        format!(
            "nothing was written back: the snapshot has a changed value that {what}; use restore to get the snapshot's own graph"
        ),
    )
}

pub fn write_back(changed: &Image, graph: Graph, mut memory: ProgramMemoryMut) -> Result {
    if changed.header.fingerprint != graph.root().fingerprint() {
        stored::check_other_fingerprint(changed, graph.root())?;
    }
    let (buffer, parts) = write::trace(graph)?;
    let fresh = buffer.image()?;
    let checker = &StoredSchema::of(&fresh)?.checker;
    let changes = changes::between(checker, &fresh, &checker.survey(&fresh, Trust::Own)?, changed)?;

    let (originals, mut writes) = (Originals::new(parts)?, Vec::new());
    for mut change in changes {
        while change.len > 0 {
            let part = originals.holding(change.at).ok_or_else(|| refusal("a hook has made up"))?;
            let len = change.len.min(part.at.0 + part.len - change.at);
            let to = part.from + (change.at - part.at.0);
            if part.may_be_constant && literals::room_from(to).is_some() {
                return Err(refusal("is a constant in the graph, such as a string literal"));
            }
            let (original, copy) = (memory.bytes(to, len), &fresh.bytes[change.at..][..len]);
            let differs = || original.iter().zip(copy).any(|(a, b)| (a ^ b) & change.mask != 0);
            if change.were_copied && original != copy && differs() {
                return Err(refusal("was skipped, or that a hook has worked out"));
            }
            writes.try_push((to, Change { len, ..change }))?;
            change = Change {
                at: change.at + len,
                new_at: change.new_at + len,
                len: change.len - len,
                ..change
            };
        }
    }
    for (to, Change { new_at, len, mask, .. }) in writes {
        let (old, new) = (memory.bytes_mut(to, len), &changed.bytes[new_at..][..len]);
        old.iter_mut().zip(new).for_each(|(old, new)| *old = *old & !mask | new & mask);
    }
    Ok(())
}
