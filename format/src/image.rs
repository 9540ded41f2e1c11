//! A snapshot's bytes, and the entries of its tables.

use crate::{
    Refusal, Result, WORD,
    header::{self, Header, Parts},
};
use std::ops::Range;

/// Bytes whose header is sound and whose parts are all there. Nothing else is known of them.
#[derive(Clone)]
pub struct Image<'a> {
    pub header: Header,
    pub bytes: &'a [u8],
    pub parts: Parts,
}

/// Says which vtable pointer belongs in a slot, in a form that every process understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub slot: usize,
    /// Among the snapshot's classes.
    pub class: u32,
    /// Into the class's vtable group.
    pub distance: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// Its fingerprint, or one of the constants below. With a `name` it is zero at rest, and during a
    /// use it is the address that its symbols were given.
    pub id: u64,
    pub ty: UsedType,
    /// In place of a type: the `Named` that its symbols lead to.
    pub name: UsedType,
}

/// One more than an index into a description's `used`. Zero stands for no type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UsedType(pub u32);

/// Objects or bytes that no container owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub at: usize,
    pub len: usize,
    pub ty: UsedType,
    pub origin: Origin,
    /// The base-two logarithm of an alignment above 16 that it was allocated with, or zero.
    pub extra_align: u8,
}

/// How a block's original was allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// One object from `new`, or from wherever off the tracked heap.
    New,
    NewArray,
    /// An array off the tracked heap.
    Outside,
    /// By `hpvm_malloc` and its kin.
    Heap,
    /// By `hpvm_new` or `hpvm_new_arr`.
    Objects,
    Literal,
    /// Not allocated: the objects lie in the bytes of something else.
    Placement,
}

/// Says that a raw pointer does not lead to an object of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub slot: usize,
    /// It points just past a piece of memory, and not at the next.
    pub is_end: bool,
}

const OFFSET_BITS: u32 = 44;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;

impl Symbol {
    /// As a distance, it says that a use has pointed the slot elsewhere, so the slot is left alone.
    pub const DETACHED: u32 = u32::MAX;

    #[inline]
    pub fn words(self) -> [u64; 2] {
        [self.slot as u64, u64::from(self.class) << 32 | u64::from(self.distance)]
    }

    #[inline]
    pub fn from_words([slot, value]: [u64; 2]) -> Self {
        Self { slot: slot as usize, class: (value >> 32) as u32, distance: value as u32 }
    }
}

impl Class {
    const PINNED: u64 = u64::MAX << 40;

    /// The id of a class that only its very definition may stand for, since its writer had a twin.
    pub fn pinned(id: u64) -> u64 {
        id | Self::PINNED
    }

    pub fn is_pinned(self) -> bool {
        self.id == Self::pinned(self.id)
    }

    /// The ids of control blocks, by `ControlLibrary`.
    pub const CONTROLS: [u64; 3] = [1, 2, 4];

    /// No symbol has this entry. It says that the snapshot has stored forms.
    pub const FORMS: Self = Self::new(3, UsedType::BYTES);

    pub const fn new(id: u64, ty: UsedType) -> Self {
        Self { id, ty, name: UsedType::BYTES }
    }

    #[inline]
    pub fn is_named(self) -> bool {
        self.name != UsedType::BYTES
    }

    #[inline]
    pub fn is_control(self) -> bool {
        Self::CONTROLS.map(|id| Self::new(id, UsedType::BYTES)).contains(&self)
    }

    /// Of one that is named: whether its symbol's slot, which holds `word`, leads where the symbol says.
    #[inline]
    pub fn accounts_for(self, symbol: Symbol, word: usize) -> bool {
        let given = if self.id == 0 { 0 } else { self.id.wrapping_add(symbol.distance.into()) };
        symbol.distance != Symbol::DETACHED && word as u64 == given
    }

    pub fn words(self) -> [u64; 2] {
        [self.id, u64::from(self.name.0) << 32 | u64::from(self.ty.0)]
    }

    #[inline]
    pub fn from_words([id, types]: [u64; 2]) -> Self {
        match (types as u32, (types >> 32) as u32) {
            // No description has this type.
            (1.., 1..) => Self::new(id, UsedType(u32::MAX)),
            (ty, name) => Self { id, ty: UsedType(ty), name: UsedType(name) },
        }
    }
}

impl UsedType {
    pub const BYTES: Self = Self(0);
    pub const ROOT: Self = Self(1);
    pub const LIMIT: u32 = 1 << (64 - OFFSET_BITS);
}

impl Block {
    #[inline]
    pub fn words(self) -> [u64; 2] {
        let details = self.origin as u64 | u64::from(self.extra_align) << 8;
        [
            self.at as u64 | u64::from(self.ty.0) << OFFSET_BITS,
            self.len as u64 | details << OFFSET_BITS,
        ]
    }

    #[inline]
    pub fn from_words([first, second]: [u64; 2]) -> Option<Self> {
        use Origin::*;
        let details = second >> OFFSET_BITS;
        Some(Self {
            at: (first & OFFSET_MASK) as usize,
            len: (second & OFFSET_MASK) as usize,
            ty: UsedType((first >> OFFSET_BITS) as u32),
            origin: *[New, NewArray, Outside, Heap, Objects, Literal, Placement]
                .get(details as u8 as usize)?,
            extra_align: u8::try_from(details >> 8).ok().filter(|&power| power < 32)?,
        })
    }
}

impl Mark {
    pub fn from_word(word: u64) -> Self {
        Self { slot: (word >> 1) as usize, is_end: word & 1 != 0 }
    }

    pub fn word(self) -> u64 {
        (self.slot as u64) << 1 | u64::from(self.is_end)
    }
}

#[inline]
fn words(bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> + Clone {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

#[inline]
fn pair([first, second]: &[[u8; WORD]; 2]) -> [u64; 2] {
    [u64::from_le_bytes(*first), u64::from_le_bytes(*second)]
}

#[inline]
fn pairs(bytes: &[u8]) -> &[[[u8; WORD]; 2]] {
    bytes.as_chunks().0.as_chunks().0
}

impl<'a> Image<'a> {
    /// `bytes` may run on past the snapshot's end.
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::read(bytes)?;
        let own = bytes.get(..header.size as usize);
        let bytes = own.ok_or_else(|| Refusal::truncated(bytes.len() as u64, header.size))?;
        Ok(Self { header, bytes, parts: header.parts() })
    }

    /// Everything after the header.
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[header::SIZE..]
    }

    /// Passes a snapshot that has none.
    #[inline]
    pub fn verify_checksum(&self) -> Result {
        if self.header.flags == 0 || self.header.with_checksum(self.body()) == self.header {
            return Ok(());
        }
        Err(Refusal::damaged("its checksum does not match its bytes"))
    }

    #[inline]
    pub fn objects_end(&self) -> usize {
        self.header.bitmap as usize
    }

    /// The word at `at`, which lies among the objects.
    #[inline(always)]
    pub fn word(&self, at: usize) -> usize {
        self.bytes
            .get(at..at + WORD)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |&word| usize::from_le_bytes(word))
    }

    /// The integer of `size` bytes, at most 8, at `at`.
    #[inline]
    pub fn integer(&self, at: usize, size: usize, is_signed: bool) -> i64 {
        // The tables follow the objects, so a whole word is there.
        let (word, spare) = (self.word(at) as u64, 64 - 8 * size.clamp(1, WORD));
        if is_signed { (word << spare) as i64 >> spare } else { (word << spare >> spare) as i64 }
    }

    /// The offset that the pointer in `slot` leads to: zero for null, and any number if it is wild.
    #[inline(always)]
    pub fn target(&self, slot: usize) -> usize {
        self.target_of(self.word(slot))
    }

    /// The same for slots that lie side by side among the objects.
    #[inline(always)]
    pub fn targets<const N: usize>(&self, first_slot: usize) -> [usize; N] {
        let words = self.bytes.get(first_slot..first_slot + N * WORD).map(<[u8]>::as_chunks);
        let Some((words, _)) = words else { return [0; N] };
        std::array::from_fn(|index| self.target_of(usize::from_le_bytes(words[index])))
    }

    #[inline(always)]
    fn target_of(&self, pointer: usize) -> usize {
        match pointer {
            0 => 0,
            // Offset zero lies in the header, as does one.
            value => value.wrapping_sub(self.header.base as usize).max(1),
        }
    }

    /// Whether relocation moves the word in `slot`.
    pub fn is_relocated(&self, slot: usize) -> bool {
        if slot.is_multiple_of(WORD) {
            let byte = self.bytes[self.parts.bitmap.clone()].get(slot / WORD / 8);
            return byte.is_some_and(|byte| byte >> (slot / WORD % 8) & 1 != 0);
        }
        let listed = self.bytes[self.parts.unaligned_slots.clone()].as_chunks().0;
        listed.binary_search_by_key(&slot, |&word| usize::from_le_bytes(word)).is_ok()
    }

    #[inline]
    pub fn bitmap(&self) -> impl ExactSizeIterator<Item = u64> + use<'a> {
        words(&self.bytes[self.parts.bitmap.clone()])
    }

    #[inline]
    pub fn unaligned_slots(&self) -> impl ExactSizeIterator<Item = usize> + use<'a> {
        words(&self.bytes[self.parts.unaligned_slots.clone()]).map(|slot| slot as usize)
    }

    /// Every slot that relocation moves.
    pub fn slots(&self) -> impl Iterator<Item = usize> + use<'a> {
        crate::bits::ones(self.bitmap()).map(|bit| bit * WORD).chain(self.unaligned_slots())
    }

    /// Those that start in `bytes`, in time that follows its length.
    #[inline]
    pub fn slots_in(&self, bytes: Range<usize>) -> impl Iterator<Item = usize> + use<'a> {
        let (first, end) = (bytes.start.div_ceil(WORD), bytes.end.div_ceil(WORD));
        let bitmap = self.bytes[self.parts.bitmap.clone()].as_chunks::<WORD>().0;
        let indexes = first / 64..end.div_ceil(64).min(bitmap.len());
        let inside = indexes.map(move |index| {
            let from = u64::MAX << first.saturating_sub(index * 64);
            let to = u64::MAX >> (index * 64 + 64).saturating_sub(end);
            u64::from_le_bytes(bitmap[index]) & from & to
        });
        let listed = self.bytes[self.parts.unaligned_slots.clone()].as_chunks().0;
        let before = listed.partition_point(|&word| usize::from_le_bytes(word) < bytes.start);
        let unaligned = listed[before..].iter().map(|&word| usize::from_le_bytes(word));
        crate::bits::ones(inside)
            .map(move |bit| (first / 64 * 64 + bit) * WORD)
            .chain(unaligned.take_while(move |&slot| slot < bytes.end))
    }

    #[inline]
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = Symbol> + use<'a> {
        pairs(&self.bytes[self.parts.symbols.clone()]).iter().map(pair).map(Symbol::from_words)
    }

    #[inline]
    pub fn symbol(&self, index: usize) -> Option<Symbol> {
        pairs(&self.bytes[self.parts.symbols.clone()]).get(index).map(pair).map(Symbol::from_words)
    }

    /// The symbol for the vtable pointer in `slot`, and its index.
    pub fn symbol_at(&self, slot: usize) -> Option<(usize, Symbol)> {
        let all = pairs(&self.bytes[self.parts.symbols.clone()]);
        let index = all.binary_search_by_key(&(slot as u64), |words| pair(words)[0]).ok()?;
        Some((index, self.symbol(index)?))
    }

    pub fn class(&self, index: u32) -> Option<Class> {
        let all = pairs(&self.bytes[self.parts.classes.clone()]);
        all.get(index as usize).map(pair).map(Class::from_words)
    }

    #[inline]
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class> + use<'a> {
        pairs(&self.bytes[self.parts.classes.clone()]).iter().map(pair).map(Class::from_words)
    }

    /// Whether some of its objects are rebuilt from stored forms.
    #[inline]
    pub fn has_forms(&self) -> bool {
        self.header.classes > 0 && self.classes().any(|class| class == Class::FORMS)
    }

    #[inline]
    pub fn blocks(
        &self,
    ) -> impl ExactSizeIterator<Item = Option<Block>> + DoubleEndedIterator + use<'a> {
        pairs(&self.bytes[self.parts.blocks.clone()]).iter().map(pair).map(Block::from_words)
    }

    pub fn block(&self, index: usize) -> Option<Block> {
        Block::from_words(pair(pairs(&self.bytes[self.parts.blocks.clone()]).get(index)?))
    }

    /// The block, not a placed object, that has the byte at `offset`.
    pub fn block_around(&self, offset: usize) -> Option<Block> {
        let all = pairs(&self.bytes[self.parts.blocks.clone()]);

        let count = all.partition_point(|words| {
            Block::from_words(pair(words))
                .is_some_and(|block| block.origin != Origin::Placement && block.at <= offset)
        });
        Block::from_words(pair(all[..count].last()?))
            .filter(|block| offset.wrapping_sub(block.at) < block.len)
    }

    /// The outermost of the placed objects that start at `offset`.
    pub fn placed_at(&self, offset: usize) -> Option<Block> {
        let all = pairs(&self.bytes[self.parts.blocks.clone()]);
        let place = |block: Block| (block.origin == Origin::Placement, block.at);
        let before = all.partition_point(|words| {
            Block::from_words(pair(words)).is_some_and(|block| place(block) < (true, offset))
        });
        Block::from_words(pair(all.get(before)?)).filter(|&block| place(block) == (true, offset))
    }

    pub fn marks(&self) -> impl ExactSizeIterator<Item = Mark> + use<'a> {
        words(&self.bytes[self.parts.marks.clone()]).map(Mark::from_word)
    }

    /// Whether the pointer in `slot` leads to no object of its type.
    pub fn is_marked(&self, slot: usize) -> bool {
        let all = self.bytes[self.parts.marks.clone()].as_chunks().0;
        all.binary_search_by_key(&slot, |&word| Mark::from_word(u64::from_le_bytes(word)).slot)
            .is_ok()
    }

    /// An encoded `schema::Description`.
    #[inline]
    pub fn schema(&self) -> &'a [u8] {
        &self.bytes[self.parts.schema.clone()]
    }
}
