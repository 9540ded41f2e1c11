//! Points each pointer that owns no storage at its target's copy.
//!
//! The blocks are copied first, so most pointers are written soon after they are met: in small batches,
//! so that the searches for their blocks wait for memory together. Those into a container's storage wait
//! until all of that has been copied.
#![forbid(unsafe_code)]

use super::{
    copies::Copies,
    regions::{Near, Region, RegionKind},
    shared::Groups,
    source::serves_as,
    steps::Pointer,
};
use crate::{
    base::{
        address::Address,
        error::{Result, TryGrow},
        os::PREFETCH_LEAD,
    },
    types::vtables,
};
use hpvm_format::{
    WORD,
    image::Image,
    schema::{Kind, Role, Schema, TypeId},
};

/// A slot in the snapshot, and its copy.
type Slot = (usize, Address);

/// A slot of the new graph that still has its stored value. A graph may be nearly all such slots, so it
/// has no padding.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Waiting {
    slot: Address,
    /// As in `Pointer`, or else `NO_TYPE`.
    moves_in: TypeId,
}

const NO_TYPE: TypeId = TypeId(u32::MAX);

const BATCH: usize = 256;

/// A pointer that is in a batch.
#[derive(Clone, Copy)]
struct Met {
    slot: Slot,
    target: usize,
    pointer: Pointer,
    /// Its type, if it is a `Shared`.
    shared: Option<TypeId>,
}

#[derive(Default)]
pub struct Pointers {
    pub groups: Groups,
    batch: Vec<Met>,
    waiting: Vec<Waiting>,
    /// The same for those that are marked as ends.
    ends: Vec<Address>,
    /// The slots of an array's start and end, and the distance that they must keep.
    pairs: Vec<(Address, Address, usize)>,
    /// Those that hold addresses until the end, and then count bytes from themselves.
    relatives: Vec<Address>,
}

impl Pointers {
    #[inline(always)]
    pub fn meet(&mut self, copies: &mut Copies, slot: Slot, pointer: Pointer) -> Result {
        if copies.source.image.word(slot.0) == 0 {
            return Ok(());
        }
        self.add(copies, slot, pointer, None)
    }

    /// For `len` bytes of such pointers.
    #[inline(never)]
    pub fn meet_array(
        &mut self,
        copies: &mut Copies,
        (from, to): Slot,
        len: usize,
        pointer: Pointer,
    ) -> Result {
        (0..len / WORD).try_for_each(|index| {
            self.meet(copies, (from + index * WORD, to + index * WORD), pointer)
        })
    }

    #[inline(never)]
    pub fn meet_relative(
        &mut self,
        copies: &mut Copies,
        slot: Slot,
        pointer: Pointer,
        role: Role,
    ) -> Result {
        let target @ 1.. = role.target(copies.source.image, slot.0) else { return Ok(()) };
        let base = copies.source.image.header.base as usize;
        copies.memory.write(slot.1, base.wrapping_add(target));
        self.relatives.try_push(slot.1)?;
        self.batch.try_push(Met { slot, target, pointer, shared: None })
    }

    /// For a `Shared` of type `ty`.
    #[inline(always)]
    pub fn meet_shared(&mut self, copies: &mut Copies, slot: Slot, ty: TypeId) -> Result {
        self.add(copies, slot, Pointer::SHARED, Some(ty))
    }

    #[inline(always)]
    fn add(
        &mut self,
        copies: &mut Copies,
        slot: Slot,
        pointer: Pointer,
        shared: Option<TypeId>,
    ) -> Result {
        let target = copies.source.image.target(slot.0);
        copies.source.blocks.prefetch(target);
        self.batch.try_push(Met { slot, target, pointer, shared })?;
        if self.batch.len() < BATCH { Ok(()) } else { self.write_batch(copies) }
    }

    #[inline(never)]
    fn write_batch(&mut self, copies: &mut Copies) -> Result {
        let batch = std::mem::take(&mut self.batch);
        let mut begun = [(Near::NOWHERE, None); PREFETCH_LEAD];
        for ahead in 0..batch.len() + PREFETCH_LEAD {
            let (near, sharer) = &mut begun[ahead % PREFETCH_LEAD];
            if let Some(met) = batch.get(ahead.wrapping_sub(PREFETCH_LEAD)) {
                let block = if met.target == 0 { None } else { self.write(copies, met, *near)? };
                if let Some(sharer) = sharer.take() {
                    self.groups.count(sharer, block)?;
                }
            }
            if let Some(met) = batch.get(ahead) {
                *near = copies.source.blocks.near(met.target);
                if let Some(ty) = met.shared {
                    *sharer = self.groups.meet(&copies.source, met.slot, ty)?;
                }
            }
        }
        self.batch = batch;
        self.batch.clear();
        Ok(())
    }

    /// Gives the index of the block that it leads to, if it does.
    #[inline(always)]
    fn write(
        &mut self,
        copies: &mut Copies,
        &Met { slot: (from, to), target: at, pointer, .. }: &Met,
        near: Near,
    ) -> Result<Option<usize>> {
        let source = &copies.source;
        if source.image.header.untracked > 0 && pointer.is_slot && !source.image.is_relocated(from)
        {
            // It is untracked, and keeps its bits.
            return if pointer.is_owner { Err(source.unsound()) } else { Ok(None) };
        }
        if pointer.is_owner {
            let index = source.block_of_object(at).ok_or_else(|| source.unsound())?;
            let block = copies.source.blocks.get_mut(index);
            if let RegionKind::Block { is_owned, .. } = &mut block.kind {
                *is_owned = true;
            }
            copies.memory.write(to, block.address(at));
            return Ok(Some(index));
        }
        let is_plain = |(_, block): &(usize, &Region)| {
            !source.ends.contains(from)
                && (at > block.start
                    || pointer.moves_in.is_none_or(|ty| block.element() == Some(ty)))
        };
        match source.blocks.holding_near(near, at).filter(is_plain) {
            Some((index, block)) => {
                copies.memory.write(to, block.address(at));
                Ok(Some(index))
            }
            None if copies.longest.start < at && at < copies.longest.end() => {
                copies.memory.write(to, copies.longest.address(at));
                Ok(None)
            }
            None => self.put_off(copies, (from, to), pointer),
        }
    }

    fn put_off(
        &mut self,
        copies: &Copies,
        (from, to): Slot,
        own: Pointer,
    ) -> Result<Option<usize>> {
        let source = &copies.source;
        let is_marked = source.ends.contains(from) || source.casts.contains(from);
        if own.may_be_end && source.ends.contains(from) {
            self.ends.try_push(to)?;
        } else {
            let moves_in = own.moves_in.filter(|_| !is_marked).unwrap_or(NO_TYPE);
            self.waiting.try_push(Waiting { slot: to, moves_in })?;
        }
        // Only a `Shared` asks, and none of those moves.
        let block = own.moves_in.is_none().then(|| source.block_of_pointer(from));
        Ok(block.flatten().map(|(index, _)| index))
    }

    /// Keeps the distance from `start` to `end` the same, wherever their array goes.
    pub fn pair(&mut self, image: &Image, start: Slot, end: Slot) -> Result {
        let is_untracked = |slot| image.header.untracked > 0 && !image.is_relocated(slot);
        if image.word(start.0) == 0 || is_untracked(start.0) || is_untracked(end.0) {
            return Ok(());
        }
        self.pairs.try_push((start.1, end.1, image.word(end.0).wrapping_sub(image.word(start.0))))
    }

    /// For copies that have all their storage.
    pub fn finish(mut self, copies: &mut Copies) -> Result<Groups> {
        self.write_batch(copies)?;
        let base = copies.source.image.header.base as usize;
        let target = |copies: &Copies, slot| copies.memory.read::<usize>(slot).wrapping_sub(base);
        for (index, &Waiting { slot, moves_in }) in self.waiting.iter().enumerate() {
            if let Some(later) = self.waiting.get(index + PREFETCH_LEAD) {
                copies.prefetch(target(copies, later.slot));
            }
            let at = target(copies, slot);
            let region = match copies.holding(at)? {
                Some(next) if at == next.start && moves_in != NO_TYPE => {
                    array_before(copies, next, moves_in)?.unwrap_or(next)
                }
                Some(region) => region,
                None => copies.ending_at(at)?.ok_or_else(|| copies.source.unsound())?,
            };
            copies.memory.write(slot, region.address(at));
        }
        for slot in self.ends {
            let at = target(copies, slot);
            let address = match copies.ending_at(at)? {
                Some(region) => region.address(at),
                None => copies.address(at)?,
            };
            copies.memory.write(slot, address);
        }
        for (start, end, distance) in self.pairs {
            // An empty array is where its end is.
            let (known, other) = if distance == 0 { (end, start) } else { (start, end) };
            let address = copies.memory.read::<Address>(known) + distance;
            copies.memory.write(other, address);
        }
        for slot in self.relatives {
            let target: usize = copies.memory.read(slot);
            copies.memory.write(slot, target.wrapping_sub(slot.0));
        }
        Ok(self.groups)
    }
}

/// The array of `ty` that ends where `next` starts, unless a pointer to `ty` may just as well lead to that.
fn array_before<'c>(copies: &'c Copies, next: &Region, ty: TypeId) -> Result<Option<&'c Region>> {
    if next.element() == Some(ty) {
        return Ok(None);
    }
    let may_start_with_one = || match (next.kind, next.element()) {
        (RegionKind::Links, _) => false,
        (_, element) => element.is_none_or(|own| starts_with(copies.source.schema(), own, ty)),
    };
    let before = copies.ending_at(next.start)?;
    Ok(before.filter(|own| own.element() == Some(ty) && !may_start_with_one()))
}

/// Whether a `wanted` may lie at the start of a `ty`.
fn starts_with(schema: &Schema, ty: TypeId, wanted: TypeId) -> bool {
    let (mut pending, mut seen) = (vec![ty], Vec::new());
    while let Some(ty) = pending.pop() {
        if seen.contains(&ty) {
            continue;
        }
        seen.push(ty);
        match schema[ty].kind {
            _ if serves_as(schema, ty, wanted) => return true,
            Kind::Byte { .. } | Kind::Union { may_hold_objects: true, .. } => return true,
            Kind::Array { element, .. } | Kind::Elements { element, .. } => pending.push(element),
            _ => {
                pending.extend(schema[ty].members().filter(|own| own.offset == 0).map(|own| own.ty))
            }
        }
    }
    false
}

pub fn write_vtables(copies: &mut Copies) -> Result {
    let image = copies.source.image;
    let groups = vtables::groups(image)?;
    let classes: Vec<_> = image.classes().zip(groups).collect();
    for symbol in image.symbols() {
        let &(class, group) =
            classes.get(symbol.class as usize).ok_or_else(|| copies.source.unsound())?;
        // The control blocks are made anew, and a slot that a use has changed keeps its value.
        let is_left = class.is_control()
            || (class.is_named() && !class.accounts_for(symbol, image.word(symbol.slot)));
        if !is_left {
            copies.set_word(symbol.slot, (group + symbol.distance as usize).0)?;
        }
    }
    Ok(())
}
