//! The tables by which a reader knows what raw pointers lead to, and the types that they name.

use super::classes::Classes;
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result, TryGrow},
    },
    heap::DEFAULT_ALIGN,
    types::{
        layout::Holds,
        schemas::{self, Identity},
        tables::Type,
    },
};
use hpvm_format::image::{Block, Mark, Origin, UsedType};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// How many sets of types a thread keeps the descriptions of.
const KEPT: usize = 64;

type Descriptions = FxHashMap<Vec<Identity>, Vec<u8>>;

/// Objects in the bytes of something else.
#[derive(Clone, Copy)]
struct Placed {
    block: Block,
    ty: Type,
    /// The start of the plain bytes that it lies in, where it may join its neighbours.
    within: Option<Offset>,
}

#[derive(Default)]
pub struct Blocks {
    /// In the order of their offsets. `finish` adds the placed objects.
    entries: Vec<[u64; 2]>,
    marks: Vec<u64>,
    placed: Vec<Placed>,
    /// Blocks that a `unique_ptr` has turned out to own.
    adopted: Vec<Offset>,
    used: Vec<Type>,
    numbers: FxHashMap<Address, UsedType>,
    latest: (Address, UsedType),
    descriptions: Descriptions,
    /// The latest description that has names.
    with_names: Vec<u8>,
}

impl Blocks {
    #[inline]
    pub fn restart(&mut self, root: Type) -> Result {
        self.entries.clear();
        self.marks.clear();
        self.placed.clear();
        self.adopted.clear();
        if !self.numbers.is_empty() {
            self.numbers.clear();
        }
        self.used.clear();
        self.latest = (root.entry(), UsedType::ROOT);
        self.used.try_push(root)
    }

    #[inline]
    pub fn number(&mut self, ty: Type) -> Result<UsedType> {
        if self.latest.0 != ty.entry() {
            let known = self.numbers.get(&ty.entry()).copied();
            self.latest = (ty.entry(), known.map_or_else(|| self.add_type(ty), Ok)?);
        }
        Ok(self.latest.1)
    }

    #[cold]
    fn add_type(&mut self, ty: Type) -> Result<UsedType> {
        let place = |ty: &Type| ty.schema_entry();
        let index = self
            .used
            .iter()
            .position(|other| place(other) == place(&ty))
            .unwrap_or(self.used.len());
        if index == self.used.len() {
            self.used.try_push(ty)?;
        }
        let number = UsedType(index as u32 + 1);
        if number.0 >= UsedType::LIMIT {
            return Err(Error::new(
                Code::TooLarge,
                "more than a million types are being pointed to",
            ));
        }
        self.numbers.try_reserve(1)?;
        self.numbers.insert(ty.entry(), number);
        Ok(number)
    }

    /// Without a type the block is bytes. `align` is what it was allocated with.
    #[inline]
    pub fn add(
        &mut self,
        at: Offset,
        len: usize,
        ty: Option<Type>,
        origin: Origin,
        align: usize,
    ) -> Result {
        let block = self.entry_for(len, ty, origin, align)?;
        self.add_like(block, at)
    }

    /// The entry for any such block, wherever it lies.
    #[inline]
    pub fn entry_for(
        &mut self,
        len: usize,
        ty: Option<Type>,
        origin: Origin,
        align: usize,
    ) -> Result<Block> {
        let is_extra = align > DEFAULT_ALIGN && ty.is_none_or(|ty| align > ty.align());
        let extra_align = if is_extra { align.trailing_zeros() as u8 } else { 0 };
        let ty = ty.map_or(Ok(UsedType::BYTES), |ty| self.number(ty))?;
        Ok(Block { at: 0, len, ty, origin, extra_align })
    }

    #[inline(always)]
    pub fn add_like(&mut self, block: Block, at: Offset) -> Result {
        self.entries.try_push(Block { at: at.0, ..block }.words())
    }

    pub fn adopt(&mut self, at: Offset) -> Result {
        self.adopted.try_push(at)
    }

    /// Records `count` objects, or one that ends with a flexible array, in `len` bytes.
    pub fn add_placed(
        &mut self,
        at: Offset,
        len: usize,
        ty: Type,
        within: Option<Offset>,
    ) -> Result {
        let is_single = ty.is(abi::HPVM_DC_OPEN_ENDED);
        let len = if is_single { len } else { len - len % ty.size().max(1) };
        let block =
            Block { at: at.0, len, ty: UsedType::BYTES, origin: Origin::Placement, extra_align: 0 };
        if len == 0 {
            return Ok(());
        }
        self.placed.try_push(Placed { block, ty, within: within.filter(|_| !is_single) })
    }

    pub fn mark(&mut self, slot: Offset, is_end: bool) -> Result {
        self.marks.try_push(Mark { slot: slot.0, is_end }.word())
    }

    /// Replaces the marks of these slots, each of which is an end or leads to an object of its type.
    pub fn mark_anew(&mut self, is_end: &FxHashMap<Offset, bool>) -> Result {
        self.marks.retain(|&word| !is_end.contains_key(&Offset(Mark::from_word(word).slot)));
        is_end
            .iter()
            .filter(|&(_, &is_end)| is_end)
            .try_for_each(|(&slot, _)| self.mark(slot, true))
    }

    /// The entry that starts at `at`.
    fn entry(&mut self, at: usize) -> Option<(&mut [u64; 2], Block)> {
        let start = |words: &[u64; 2]| Block::from_words(*words).map_or(0, |block| block.at);
        let index = self.entries.binary_search_by_key(&at, start).ok()?;
        let block = Block::from_words(self.entries[index])?;
        Some((&mut self.entries[index], block))
    }

    /// Of the block that is just these bytes, if there is one.
    pub fn set_origin(&mut self, at: Offset, len: usize, origin: Origin) {
        if let Some((words, block)) = self.entry(at.0).filter(|(_, block)| block.len == len) {
            *words = Block { origin, extra_align: 0, ..block }.words();
        }
    }

    /// Gives the blocks, the marks and the description, in which the names of `classes` come last.
    #[inline]
    #[allow(clippy::type_complexity)]
    pub fn finish(&mut self, classes: &mut Classes) -> Result<(&[[u64; 2]], &[u64], &[u8])> {
        if self.adopted.len() + self.placed.len() + self.marks.len() > 0 {
            self.put_in_order()?;
        }
        let description = match self.used[..] {
            _ if !classes.names.is_empty() => {
                classes.put_names_after(self.used.len());
                self.with_names = schemas::describe(&self.used, &classes.names)?;
                &self.with_names
            }
            [root] => &root.root_info()?.description,
            _ => describe(&mut self.descriptions, &self.used)?,
        };
        Ok((&self.entries, &self.marks, description))
    }

    fn put_in_order(&mut self) -> Result {
        self.marks.sort_unstable();
        self.marks.dedup();
        self.adopted.sort_unstable();
        let is_adopted = |block: Block| self.adopted.binary_search(&Offset(block.at)).is_ok();
        self.entries.retain(|&words| !Block::from_words(words).is_some_and(is_adopted));
        self.finish_placed()
    }

    fn finish_placed(&mut self) -> Result {
        let mut placed = std::mem::take(&mut self.placed);
        placed.sort_by_key(|own| (own.block.at, Reverse(own.block.len), Reverse(own.ty.height())));
        // The ranges of one array become one.
        placed.dedup_by(|next, kept| {
            let (distance, end) = (next.block.at - kept.block.at, next.block.at + next.block.len);
            let is_inside = end <= kept.block.at + kept.block.len;
            let joins = next.ty == kept.ty
                && distance.is_multiple_of(kept.ty.size().max(1))
                && (is_inside
                    || (distance <= kept.block.len
                        && kept.within.is_some()
                        && kept.within == next.within));
            if joins && !is_inside {
                kept.block.len = end - kept.block.at;
            }
            joins
        });
        let mut listed = Vec::new();
        for &Placed { block: own, ty, .. } in &placed {
            let is_filled = self
                .entry(own.at)
                .is_some_and(|(_, block)| (block.ty, block.len) == (UsedType::BYTES, own.len));
            // Plain data needs no entry, and may have been read in several ways at once.
            if is_filled && (ty.needs_fixup() || has_room_for_the_others(&placed, own, ty)) {
                let ty = self.number(ty)?;
                self.entry(own.at)
                    .into_iter()
                    .for_each(|(words, block)| *words = Block { ty, ..block }.words());
            } else if ty.needs_fixup() {
                listed.try_push(Block { ty: self.number(ty)?, ..own }.words())?;
            }
        }
        self.entries.try_reserve(listed.len())?;
        self.entries.append(&mut listed);
        Ok(())
    }
}

fn describe<'a>(kept: &'a mut Descriptions, used: &[Type]) -> Result<&'a [u8]> {
    let key = used.iter().map(|ty| ty.identity()).collect::<Result<Vec<_>>>()?;
    if !kept.contains_key(&key) {
        if kept.len() == KEPT {
            kept.clear();
        }
        kept.insert(key.clone(), schemas::describe(used, &[])?);
    }
    Ok(&kept[&key])
}

/// Whether the placed objects that start in `own`, which is among them, all lie in its arrays of bytes.
fn has_room_for_the_others(placed: &[Placed], own: Block, ty: Type) -> bool {
    let from = |at: usize| placed.partition_point(|other| other.block.at < at);
    let is_apart = |other: &Placed| {
        ty.holds((other.block.at - own.at) % ty.size().max(1), other.ty) != Holds::SomethingElse
    };
    placed[from(own.at)..from(own.at + own.len)].iter().all(is_apart)
}
