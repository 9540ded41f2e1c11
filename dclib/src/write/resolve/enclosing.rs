//! A graph that itself lies in a snapshot, as a view or a topic's message does.
//!
//! Its parts touch, and no heap knows their extents. So an address alone cannot tell the end of one
//! from the start of the next, and the word before an array is no allocator's.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        program::ProgramMemory,
    },
    types::graph::Graph,
    write::{
        copy::{Copies, Pointer, Region},
        raw::SnapshotInUse,
    },
};

/// The last snapshot that a part of the graph was found in.
#[derive(Default)]
pub struct EnclosingSnapshot {
    /// The graph's object, and its type's fingerprint.
    root: (Address, u64),
    snapshot: Option<SnapshotInUse>,
    /// Sorted: the offsets that its ends point to.
    ends: Option<Vec<usize>>,
    /// Sorted: where those ends' own slots have been copied to.
    end_slots: Option<Vec<Offset>>,
}

impl EnclosingSnapshot {
    pub fn of(graph: Graph) -> Self {
        let root = (graph.object(), graph.root().fingerprint());
        Self { root, snapshot: SnapshotInUse::before_root(graph), ..Self::default() }
    }

    #[inline(always)]
    fn around(&mut self, memory: ProgramMemory, address: Address) -> Option<SnapshotInUse> {
        if self.snapshot.as_ref().is_none_or(|own| address - own.start() >= own.bytes.len()) {
            let snapshot = Some(SnapshotInUse::around(memory, address)?);
            *self = Self { root: self.root, snapshot, ..Self::default() };
        }
        self.snapshot.clone()
    }

    #[inline(always)]
    pub fn has(&mut self, memory: ProgramMemory, address: Address) -> bool {
        self.around(memory, address).is_some()
    }

    /// Whether the graph is all of it.
    fn is_whole(&self, snapshot: &SnapshotInUse) -> bool {
        (snapshot.start() + snapshot.header.root as usize, snapshot.header.fingerprint) == self.root
    }

    /// The snapshot whose root is the graph's, if a copy of its bytes would lose nothing.
    pub fn verbatim(&self, graph: Graph) -> Option<SnapshotInUse> {
        SnapshotInUse::before_root(graph)
            .or_else(|| SnapshotInUse::around(graph.memory(), graph.object()))
            .filter(|own| {
                self.is_whole(own) && own.header.untracked == 0 && own.is_self_contained()
            })
    }

    /// Whether some pointer of a snapshot has `target` as an end, while another may have it as a start.
    #[inline(always)]
    pub fn has_end_at(&mut self, memory: ProgramMemory, target: Address) -> Result<bool> {
        match self.around(memory, target) {
            Some(own) => self.is_among_ends(&own, target),
            None => Ok(false),
        }
    }

    #[inline(never)]
    fn is_among_ends(&mut self, snapshot: &SnapshotInUse, target: Address) -> Result<bool> {
        if self.ends.is_none() {
            let marks = snapshot.marks().filter(|mark| mark.is_end);
            self.ends = Some(sorted(marks.map(|mark| snapshot.target(mark.slot)))?);
        }
        Ok(self.ends.iter().any(|ends| ends.binary_search(&(target - snapshot.start())).is_ok()))
    }

    /// More of the graph has been copied.
    pub fn forget_slots(&mut self) {
        self.end_slots = None;
    }

    /// Whether `place` is all that a pointer without a count leads to, as far as a snapshot there shows.
    pub fn confirms(&mut self, memory: ProgramMemory, pointer: &Pointer, place: &Region) -> bool {
        let Some(snapshot) = self.around(memory, pointer.target) else { return true };
        let (start, is_whole) = (snapshot.start(), self.is_whole(&snapshot));
        let block = snapshot.block_around(pointer.target - start);
        if pointer.target == place.end() {
            // What starts there may be a container that only the rest of the snapshot reaches.
            return pointer.link.site.is(abi::HPVM_DC_POSITION) || (is_whole && block.is_none());
        }
        block.is_none_or(|block| {
            let has_root = (snapshot.header.root as usize).wrapping_sub(block.at) < block.len;
            (has_root && !is_whole)
                || (place.from <= start + block.at && start + block.at + block.len <= place.end())
        })
    }

    /// For a pointer to where its snapshot has an end. That one's mark says which side it is on.
    pub fn place_by_mark(
        &mut self,
        memory: ProgramMemory,
        copies: &mut Copies,
        pointer: &Pointer,
    ) -> Result<Option<Region>> {
        let index = copies.index()?;
        let holder = |address| index.near(address).find(|region| address < region.end());
        let Some(snapshot) = &self.snapshot else { return Ok(None) };
        if self.end_slots.is_none() {
            let marks = snapshot.marks().filter(|mark| mark.is_end);
            let slots = marks.map(|mark| snapshot.start() + mark.slot);
            self.end_slots =
                Some(sorted(slots.filter_map(|slot| Some(holder(slot)?.copy_of(slot))))?);
        }
        let (slot, target) = (pointer.link.slot, pointer.target);
        let is_end = self.end_slots.iter().any(|slots| slots.binary_search(&slot).is_ok());
        let ended = index.near(target).find(|region| is_end && region.end() == target);
        // One that has been moved in a view keeps its mark.
        let holder = holder(target).filter(|region| !is_end || region.from < target);
        Ok(ended
            .or_else(|| holder.filter(|region| self.confirms(memory, pointer, region)))
            .copied())
    }
}

fn sorted<T: Clone + Ord>(mut items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    items.try_for_each(|item| all.try_push(item))?;
    all.sort_unstable();
    Ok(all)
}
