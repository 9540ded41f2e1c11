//! Where each block and each container's storage has gone.

use crate::{
    Refusal, Result, WORD,
    bits::{Ranks, Words},
    image::{Block, Image, Origin},
    migrate::conversion::Id,
    refusal::{filled, push},
    schema::ControlLibrary,
};
use std::collections::{BTreeMap, HashMap};

/// Stored objects that lie side by side, and their new place.
#[derive(Clone, Copy)]
pub struct Moved {
    pub from: usize,
    pub len: usize,
    pub to: usize,
    /// From one new object to the next.
    pub stride: usize,
    pub conversion: Id,
    /// How far before each side's first object its node starts.
    pub leads: (u32, u32),
}

/// A stored block. It has no place until something leads to it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub from: usize,
    pub to: usize,
    pub conversion: Id,
    /// In the stored table.
    pub index: u32,
}

pub struct Placed {
    pub block: Block,
    pub parent: Option<usize>,
    pub moved: Option<Moved>,
}

#[derive(Clone, Copy)]
pub struct Control {
    /// Zero until something leads to it.
    pub to: usize,
    pub shared: u32,
    pub weak: u32,
    pub is_alive: bool,
    pub library: ControlLibrary,
    /// The block that a pointer with this control block has last led to. Most lead to the same, and so
    /// need no second lookup.
    pub object: Entry,
}

pub struct Blocks {
    ranks: Ranks,
    /// In the order of their offsets.
    pub entries: Vec<Entry>,
    pub placed: Vec<Placed>,
    /// The stored slots that are marked, and those of them that are ends.
    pub marked: Words,
    pub ends: Words,
    /// The blocks that a `unique_ptr` has kept, if one may have been dropped.
    pub owned: Words,
    symbols: Option<Ranks>,
    /// By the index of each one's symbol.
    pub controls: Vec<Control>,
}

#[derive(Default)]
pub struct Storage {
    all: Vec<Moved>,
    /// It is made when it is first asked: the starts, and the index of each.
    index: Option<(Ranks, Vec<u32>)>,
    /// What has moved since.
    late: BTreeMap<usize, Moved>,
    /// The arrays that have become containers, by their offsets and their elements' conversions.
    pub arrays: HashMap<(usize, Id), Moved>,
}

pub fn unsound() -> Refusal {
    Refusal::damaged("a pointer leads to nothing that its tables list")
}

impl Entry {
    const UNMET: Self = Self { from: 0, to: 0, conversion: Id(0), index: 0 };
}

impl Moved {
    pub fn start(&self) -> usize {
        self.from - self.leads.0 as usize
    }

    pub fn end(&self) -> usize {
        self.from + self.len
    }
}

impl Blocks {
    pub fn of(image: &Image, notes_owners: bool) -> Result<Self> {
        let end = image.objects_end();
        let set = |is_needed: bool| if is_needed { Words::new(end) } else { Ok(Words::default()) };
        let (mut starts, mut placed, mut count) = (set(true)?, Vec::<Placed>::new(), 0);
        for block in image.blocks().flatten() {
            if block.origin != Origin::Placement {
                starts.insert(block.at);
                count += 1;
                continue;
            }
            let mut around =
                std::iter::successors(placed.len().checked_sub(1), |&at| placed[at].parent);
            let parent = around.find(|&at| block.at < placed[at].block.at + placed[at].block.len);
            push(&mut placed, Placed { block, parent, moved: None })?;
        }
        let ranks = Ranks::new(starts)?;
        let mut entries = filled(count, Entry::UNMET)?;
        for (index, block) in (0..).zip(image.blocks().flatten().take(count)) {
            if let Some(entry) = ranks.of(block.at).and_then(|rank| entries.get_mut(rank)) {
                (entry.from, entry.index) = (block.at, index);
            }
        }
        let (mut marked, mut ends) = (set(image.header.marks > 0)?, set(image.header.marks > 0)?);
        for mark in image.marks() {
            marked.insert(mark.slot);
            if mark.is_end {
                ends.insert(mark.slot);
            }
        }
        Ok(Self {
            ranks,
            entries,
            placed,
            marked,
            ends,
            owned: set(notes_owners)?,
            symbols: None,
            controls: Vec::new(),
        })
    }

    /// The block that starts at `at`.
    #[inline(always)]
    pub fn starting_at(&self, at: usize) -> Option<usize> {
        self.ranks
            .of(at)
            .filter(|&rank| self.entries.get(rank).is_some_and(|entry| entry.from == at))
    }

    /// The last that starts at or before `at`.
    #[inline]
    pub fn preceding(&self, at: usize) -> Option<usize> {
        let rank = self.ranks.at_or_before(at)?;
        if self.entries.get(rank)?.from <= at { Some(rank) } else { rank.checked_sub(1) }
    }

    /// The placed objects that start in these bytes, and lie in the one with the index `parent`, or in none.
    pub fn placed_in(&self, moved: &Moved, parent: Option<usize>) -> impl Iterator<Item = usize> {
        let before = |limit| self.placed.partition_point(|own| own.block.at < limit);
        (before(moved.from)..before(moved.end()))
            .filter(move |&at| self.placed[at].parent == parent)
    }

    /// Whether a placed object fills these bytes.
    pub fn has_placed(&self, at: usize, len: usize) -> bool {
        let first = self.placed.partition_point(|own| own.block.at < at);
        self.placed.get(first).is_some_and(|own| (own.block.at, own.block.len) == (at, len))
    }

    /// Those that `at` lies in or just past, from the innermost.
    pub fn placed_around(&self, at: usize) -> impl Iterator<Item = Moved> {
        let last = self.placed.partition_point(|own| own.block.at <= at).checked_sub(1);
        let around = std::iter::successors(last, |&index| self.placed[index].parent);
        around.filter_map(|index| self.placed[index].moved).filter(move |own| at <= own.end())
    }

    /// The index of the stored control block at `at`.
    #[inline(always)]
    pub fn control(&mut self, image: &Image, at: usize) -> Result<Option<usize>> {
        if self.symbols.is_none() {
            self.list_controls(image)?;
        }
        Ok(self.symbols.as_ref().and_then(|all| all.of(at)).filter(|_| at.is_multiple_of(WORD)))
    }

    #[cold]
    fn list_controls(&mut self, image: &Image) -> Result {
        let mut slots = Words::new(image.objects_end())?;
        image.symbols().for_each(|symbol| slots.insert(symbol.slot));
        self.symbols = Some(Ranks::new(slots)?);
        let (library, object) = (ControlLibrary::Gnu, Entry::UNMET);
        let unmet = Control { to: 0, shared: 0, weak: 0, is_alive: false, library, object };
        filled(image.symbols().len(), unmet).map(|all| self.controls = all)
    }
}

impl Storage {
    #[inline(always)]
    pub fn add(&mut self, moved: Moved) -> Result {
        if self.index.is_none() {
            return push(&mut self.all, moved);
        }
        self.late.insert(moved.start(), moved);
        Ok(())
    }

    /// The last that starts at or before `at`. No two start in one word.
    pub fn preceding(&mut self, at: usize, objects_end: usize) -> Result<Option<Moved>> {
        if self.index.is_none() {
            let mut starts = Words::new(objects_end)?;
            self.all.iter().for_each(|own| starts.insert(own.start()));
            let (ranks, mut indexes) = (Ranks::new(starts)?, filled(self.all.len(), 0)?);
            for (index, own) in (0..).zip(&self.all) {
                ranks.of(own.start()).into_iter().for_each(|rank| indexes[rank] = index);
            }
            self.index = Some((ranks, indexes));
        }
        let early = self.index.as_ref().and_then(|(ranks, indexes)| {
            let last = ranks.at_or_before(at)?;
            let near = (0..=last).rev().take(2).map(|rank| self.all[indexes[rank] as usize]);
            near.into_iter().find(|own| own.start() <= at)
        });
        let late = self.late.range(..=at).next_back().map(|(_, &own)| own);
        Ok(early.into_iter().chain(late).max_by_key(Moved::start))
    }
}
