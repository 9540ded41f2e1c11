//! What a traversal has done with each block of the tracked heap.
//!
//! The table belongs to one thread, so threads can snapshot shared data at once. It has a chunk for
//! each run of slots that the traversal touches, so its cost does not depend on the size of the heap.

use super::directory::{Directory, PAGE};
use crate::{
    base::{
        address::{Address, Offset},
        error::{Error, Result, TryGrow},
        os::prefetch,
    },
    heap::Slot,
    types::numbers::TypeNumber,
};

/// So many slots take more than a `PAGE`, so no two chunks start in one.
const CHUNK: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Unseen,
    /// The root or a counted pointer has copied a part.
    PartlyCopied,
    /// A container has copied its part.
    PartlyOwned,
    /// Copied whole, for a raw pointer.
    Copied,
    /// Copied whole, for its owner.
    Owned,
}

/// From the low bits: the status, the type that a whole block was copied as, its offset in words.
#[derive(Clone, Copy, Default)]
pub struct Entry(u64);

impl Entry {
    const STATUS_BITS: u32 = 3;
    const OFFSET_SHIFT: u32 = Self::STATUS_BITS + TypeNumber::BITS;

    pub fn partial(status: Status) -> Self {
        Self(status as u64)
    }

    /// Without a type, the block was copied as bytes.
    #[inline]
    pub fn whole(status: Status, ty: Option<TypeNumber>, at: Offset) -> Self {
        let number = u64::from(ty.map_or(0, |number| number.0));
        Self(status as u64 | number << Self::STATUS_BITS | (at.0 as u64 / 8) << Self::OFFSET_SHIFT)
    }

    #[inline]
    pub fn status(self) -> Status {
        match self.0 % (1 << Self::STATUS_BITS) {
            0 => Status::Unseen,
            1 => Status::PartlyCopied,
            2 => Status::PartlyOwned,
            3 => Status::Copied,
            _ => Status::Owned,
        }
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        matches!(self.status(), Status::Copied | Status::Owned)
    }

    #[inline]
    pub fn ty(self) -> Option<TypeNumber> {
        Some(self.number()).filter(|number| number.0 != 0)
    }

    /// Whether the block was copied whole, as this type.
    #[inline]
    pub fn is_of(self, ty: TypeNumber) -> bool {
        self.number() == ty
    }

    /// No type's number is zero.
    #[inline]
    fn number(self) -> TypeNumber {
        TypeNumber((self.0 >> Self::STATUS_BITS) as u32 % (1 << TypeNumber::BITS))
    }

    #[inline]
    pub fn at(self) -> Offset {
        Offset((self.0 >> Self::OFFSET_SHIFT) as usize * 8)
    }
}

/// Where a slot's entry is.
#[derive(Clone, Copy)]
pub struct Key(usize);

#[derive(Default)]
pub struct Forwarding {
    /// By the address of a chunk's first slot: one more than its index.
    chunks: Directory,
    firsts: Vec<Address>,
    entries: Vec<Entry>,
}

impl Forwarding {
    pub fn clear(&mut self) {
        self.chunks.clear();
        self.firsts.clear();
        self.entries.clear();
    }

    /// Also starts loading the entry.
    #[inline(always)]
    pub fn key(&mut self, slot: &Slot) -> Result<Key> {
        let within = slot.index % CHUNK;
        let first = Address(slot.start.0 - within * slot.size);
        let number = match self.chunks.get(first.0 / PAGE) {
            0 => self.add_chunk(first)?,
            number => number,
        };
        let index = (number as usize - 1) * CHUNK + within;
        prefetch(Address::of(self.entries.as_ptr().wrapping_add(index)));
        Ok(Key(index))
    }

    #[cold]
    fn add_chunk(&mut self, first: Address) -> Result<u32> {
        self.firsts.try_push(first)?;
        self.entries.try_grow_to(self.firsts.len() * CHUNK, Entry::default())?;
        let number = u32::try_from(self.firsts.len()).map_err(|_| Error::OUT_OF_MEMORY)?;
        *self.chunks.entry(first.0 / PAGE)? = number;
        Ok(number)
    }

    #[inline]
    pub fn get(&self, key: Key) -> Entry {
        self.entries[key.0]
    }

    #[inline]
    pub fn set(&mut self, key: Key, entry: Entry) {
        self.entries[key.0] = entry;
    }

    /// The blocks that were copied whole, in no particular order.
    pub fn whole_blocks(&self) -> impl Iterator<Item = (Slot, Entry)> {
        let chunks = self.firsts.iter().zip(self.entries.chunks(CHUNK));
        let chunks = chunks.filter_map(|(&first, own)| Some((Slot::containing(first)?, own)));
        chunks.flat_map(|(first, entries)| {
            let entries = entries.iter().enumerate();
            let whole = entries.filter(|(_, entry)| entry.is_whole());
            whole.filter_map(move |(within, &entry)| Some((first.later(within)?, entry)))
        })
    }
}
