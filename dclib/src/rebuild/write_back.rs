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
        forms,
        graph::Graph,
        stored::{self, StoredSchema},
    },
    write::{self, Part, Trace},
};
use hpvm_format::{
    WORD,
    changes::{self, Change, Changes, Numbers},
    image::Image,
};
use std::{cmp::Reverse, ops::Range};

/// Where each changed byte of a snapshot came from.
struct Originals<'a> {
    changes: Changes<'a>,
    trace: Trace,
    /// The words in which parts overlap, as a short string's text and its header do when the original
    /// has storage.
    shared: Numbers,
    /// The parts that have such words and also changes, each before those that lie in it.
    nested: Vec<Part>,
}

fn bytes_of(part: Part) -> Range<usize> {
    part.at.0..part.at.0 + part.len
}

fn words_of(part: Part) -> Range<usize> {
    part.at.0 / WORD..bytes_of(part).end.div_ceil(WORD)
}

impl<'a> Originals<'a> {
    /// `size` is the snapshot's.
    fn new(changes: Changes<'a>, trace: Trace, size: usize) -> Result<Self> {
        let [mut taken, mut shared] = [(); 2].map(|()| Numbers::below(size / WORD));
        for words in trace.parts().map(words_of) {
            let mut next = words.start;
            while let Some(run) = taken.first_run(next..words.end) {
                next = run.end;
                shared.insert(run)?;
            }
            taken.insert(words)?;
        }
        let mut nested = Vec::new();
        for part in trace.parts().take_while(|_| !shared.is_empty()) {
            let has_changes = || changes.within(bytes_of(part), |_| Err(())).is_err();
            if shared.first_run(words_of(part)).is_some() && has_changes() {
                nested.try_push(part)?;
            }
        }
        nested.sort_unstable_by_key(|part| (part.at, Reverse(part.len)));
        Ok(Self { changes, trace, shared, nested })
    }

    /// Gives `visit` each change that has an original, with the innermost part that it lies in.
    fn for_each(&self, mut visit: impl FnMut(Part, Change) -> Result) -> Result {
        let mut within = |part, bytes| self.changes.within(bytes, |change| visit(part, change));
        for part in self.trace.parts() {
            if self.shared.first_run(words_of(part)).is_none() {
                within(part, bytes_of(part))?;
            }
        }
        let (mut parts, mut done) = (self.nested.iter().copied().peekable(), 0);
        while let Some(outer) = parts.next() {
            let end = bytes_of(outer).end;
            done = done.max(outer.at.0);
            while let Some(inner) = parts.next_if(|inner| inner.at.0 < end) {
                within(outer, done..inner.at.0)?;
                within(inner, done.max(inner.at.0)..bytes_of(inner).end)?;
                done = done.max(bytes_of(inner).end);
            }
            within(outer, done..end)?;
            done = done.max(end);
        }
        Ok(())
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
    const REBUILT: &str =
        "so nothing can be written back; use restore to get the snapshot's own graph";
    forms::refuse_any(changed, REBUILT)?;
    let (buffer, trace) = write::trace(graph, changed)?;
    let fresh = buffer.image()?;
    forms::refuse_any(&fresh, REBUILT)?;
    let known = StoredSchema::of(&fresh)?;
    let changes = changes::between(&known.checker, &fresh, changed)?;
    let mut unchecked = changes.total_len();
    let originals = Originals::new(changes, trace, fresh.bytes.len())?;

    originals.for_each(|part, Change { at, len, mask, were_copied, .. }| {
        let to = part.from + (at - part.at.0);
        if part.may_be_constant && literals::room_from(to).is_some() {
            return Err(refusal("is a constant in the graph, such as a string literal"));
        }
        let (original, copy) = (memory.bytes(to, len), &fresh.bytes[at..][..len]);
        let differing = |bits, (a, b): (&u8, &u8)| bits | (a ^ b);
        if were_copied && original.iter().zip(copy).fold(0, differing) & mask != 0 {
            return Err(refusal("was skipped, or that a hook has worked out"));
        }
        unchecked -= len;
        Ok(())
    })?;
    if unchecked > 0 {
        return Err(refusal("a hook has made up"));
    }
    originals.for_each(|part, Change { at, new_at, len, mask, .. }| {
        let old = memory.bytes_mut(part.from + (at - part.at.0), len);
        let new = &changed.bytes[new_at..][..len];
        old.iter_mut().zip(new).for_each(|(old, new)| *old = *old & !mask | new & mask);
        Ok(())
    })
}
