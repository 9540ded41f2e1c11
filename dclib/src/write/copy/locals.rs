//! The pointers that lead out of a hook's locals. One may lead to an object of the graph, whose identity
//! must be kept, or to one that dies with the hook, and nothing shows which while the hook runs.
//!
//! So they are not followed at first. A target is *lasting* if the heap or its control block has it when
//! the hook has returned, or if the rest of the graph brings it. If any is not, the graph is copied again,
//! and such targets are copied while their hook runs.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        literals,
        program::ProgramMemory,
        snapshot_ranges,
    },
    heap::{Block, Slot},
    write::{
        copy::{controls::Controls, pointer::Pointer},
        raw::{Link, Task, WeakHold},
    },
};
use hpvm_format::{WORD, containers::shared, schema::ControlLibrary};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// A hook that makes new lasting objects each time must not have the graph copied for ever.
const MAX_CORRECTIONS: usize = 2;
/// So many bytes at either end tell an array from a later one at its address.
const SAMPLED: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Handling {
    Waiting,
    Copied,
    /// It has no known extent.
    Failed,
}

#[derive(Clone, Copy)]
pub struct Watched {
    pub pointer: Pointer,
    pub handling: Handling,
    digest: u64,
    block: Option<Block>,
    /// Among the holds, if it is a smart pointer.
    hold: Option<usize>,
}

/// Of one run of a hook.
#[derive(Default)]
pub struct Locals {
    /// The start and the size of the hook's object.
    original: (Address, usize),
    /// Its words, once they are needed.
    words: Option<FxHashSet<Address>>,
    watched: Vec<Watched>,
    holds: Vec<WeakHold>,
    hold_by_slot: FxHashMap<Offset, usize>,
    /// The shared objects that have been copied, each with its hold.
    shared: FxHashMap<Address, (usize, Offset)>,
}

/// What the traversals of one snapshot have learnt.
#[derive(Default)]
pub struct Fates {
    /// How many pointers in a row are followed while a hook runs.
    reach: usize,
    /// By address and digest.
    lasting: FxHashSet<(Address, u64)>,
    /// Those that are followed only if the rest of the graph brings their targets.
    pub aside: Vec<Watched>,
    /// Those whose targets this traversal has not copied.
    pub lost: Vec<Link>,
    /// In an audit: the views that hooks have assigned, and whose targets may have died before being read.
    pub assigned: Vec<Pointer>,
    should_repeat: bool,
    has_duplicate: bool,
    corrections: usize,
}

fn digest(memory: ProgramMemory, pointer: &Pointer) -> u64 {
    let Some(len) = pointer.exact.filter(|_| is_plain_array(pointer)) else { return 0 };
    let part = len.min(SAMPLED);
    let ends = [pointer.target, pointer.target + (len - part)];
    FxBuildHasher.hash_one(ends.map(|start| memory.bytes(start, part)))
}

fn is_plain_array(pointer: &Pointer) -> bool {
    let has_extent = pointer.exact.is_some() || pointer.link.site.is(abi::HPVM_DC_TERMINATED);
    has_extent && pointer.pointee.is_some_and(|ty| ty.is_memcpy())
}

impl Watched {
    /// Whether the target, which is alive, still has the bytes that the hook saw.
    pub fn is_unchanged(&self, memory: ProgramMemory) -> bool {
        digest(memory, &self.pointer) == self.digest
    }

    fn key(&self) -> (Address, u64) {
        (self.pointer.target, self.digest)
    }
}

impl Locals {
    pub(super) fn of(object: Task) -> Self {
        Self { original: (object.from, object.ty.size()), ..Self::default() }
    }

    /// The copy at `slot` is of a pointer to `control`.
    pub fn hold(
        &mut self,
        memory: ProgramMemory,
        slot: Offset,
        library: ControlLibrary,
        control: Address,
    ) -> Result {
        if snapshot_ranges::around(control).is_some() {
            return Ok(());
        }
        self.hold_by_slot.try_reserve(1)?;
        self.hold_by_slot.insert(slot, self.holds.len());
        self.holds.try_reserve(1)?;
        self.holds.push(WeakHold::new(memory, library, control));
        Ok(())
    }

    /// Whether `target` lives at least as long as the hook's object.
    pub fn is_lasting(&mut self, memory: ProgramMemory, target: Address) -> Result<bool> {
        let (start, size) = self.original;
        if self.words.is_none() {
            let mut words = FxHashSet::default();
            words.try_reserve(size / WORD)?;
            words
                .extend((0..size / WORD).map(|index| memory.read::<Address>(start + index * WORD)));
            self.words = Some(words);
        }
        Ok(target - start < size
            || self.words.iter().any(|words| words.contains(&target))
            || snapshot_ranges::around(target).is_some()
            || (Slot::containing(target).is_none() && literals::room_from(target).is_some()))
    }

    /// Where an earlier call of this hook has put the shared object at `target`.
    pub fn shared_copy(&self, target: Address) -> Option<Offset> {
        self.shared
            .get(&target)
            .filter(|&&(hold, _)| self.holds[hold].is_alive())
            .map(|&(_, at)| at)
    }

    pub fn describe(&self, memory: ProgramMemory, pointer: Pointer) -> Watched {
        Watched {
            pointer,
            handling: Handling::Waiting,
            digest: digest(memory, &pointer),
            block: Block::containing(pointer.target),
            hold: self.hold_by_slot.get(&(pointer.link.slot + shared::CONTROL)).copied(),
        }
    }

    /// `copy` is that of the target, if it has one.
    pub fn watch(&mut self, watched: Watched, copy: Offset) -> Result {
        if let Some(hold) = watched.hold.filter(|_| watched.handling == Handling::Copied) {
            self.shared.try_reserve(1)?;
            self.shared.insert(watched.pointer.target, (hold, copy));
        }
        self.watched.try_push(watched)
    }

    /// Comes when the hook has returned. Gives the pointers that can now be followed as any other.
    pub(super) fn review(self, fates: &mut Fates, controls: &mut Controls) -> Result<Vec<Pointer>> {
        let mut lasting = Vec::new();
        for watched in &self.watched {
            let Watched { pointer, handling, block, hold, .. } = *watched;
            let lives = match hold {
                Some(hold) => Some(self.holds[hold].is_alive()),
                None if Slot::containing(pointer.target).is_none() => None,
                None if block.is_none() || Block::containing(pointer.target) != block => {
                    Some(false)
                }
                // It may be a buffer that the next hook fills anew.
                None => (!is_plain_array(&pointer)).then_some(true),
            };
            match (lives, handling) {
                (Some(true), Handling::Copied) => fates.has_duplicate |= fates.keep(watched)?,
                (_, Handling::Copied) => {}
                (Some(true), _) => {
                    fates.keep(watched)?;
                    lasting.try_push(pointer)?;
                }
                (Some(false), _) => fates.lose(watched)?,
                (None, _) => fates.aside.try_push(*watched)?,
            }
        }
        for hold in self.holds {
            if hold.is_last() {
                controls.forget(hold.control())?;
            }
        }
        Ok(lasting)
    }
}

impl Fates {
    /// Comes before all the traversals of one snapshot.
    #[inline]
    pub fn begin(&mut self) {
        if self.reach > 0 || !self.lasting.is_empty() {
            *self = Self::default();
        }
    }

    #[inline]
    pub(super) fn restart(&mut self) {
        self.aside.clear();
        self.lost.clear();
        self.assigned.clear();
        (self.should_repeat, self.has_duplicate) = (false, false);
    }

    /// Whether to copy now what lies behind `depth` other pointers that were followed so.
    pub fn is_due(&self, watched: &Watched, depth: usize) -> bool {
        depth < self.reach && !self.lasting.contains(&watched.key())
    }

    /// Its target is lasting. True if that is news.
    pub fn keep(&mut self, watched: &Watched) -> Result<bool> {
        self.lasting.try_reserve(1)?;
        Ok(self.lasting.insert(watched.key()))
    }

    /// Its target may be gone.
    pub fn lose(&mut self, watched: &Watched) -> Result {
        self.lasting.remove(&watched.key());
        self.should_repeat |= watched.handling == Handling::Waiting;
        self.lost.try_push(watched.pointer.link)
    }

    /// Whether another traversal would do better, which it prepares.
    #[inline]
    pub fn try_again(&mut self) -> bool {
        let corrects = self.has_duplicate && self.corrections < MAX_CORRECTIONS;
        if !(self.should_repeat || corrects) || self.reach > u32::MAX as usize {
            return false;
        }
        self.corrections += usize::from(!self.should_repeat);
        self.reach = (self.reach * if self.should_repeat { 4 } else { 1 }).max(1);
        true
    }
}
