//! Finds a pointer's target among what has been copied. It reads and writes no object.

use crate::{
    base::{abi, address::Address, error::Result},
    heap::{Block, Contents, Slot},
    types::{layout::Holds, tables::Type},
    write::copy::{Copies, Origin, Pointer, Region, inference::is_array_of},
};
use rustc_hash::FxHashMap;

/// Whether a pointer to where a region ends, and nothing else holds it, is taken for that end.
#[derive(Clone, Copy, PartialEq)]
pub enum Ends {
    /// Only where the heap shows that no other object can start there.
    IfCertain,
    /// The last resort, when nothing more will be copied.
    Always,
}

/// The bytes of an array that many pointers in a row may lead into.
const LONG: usize = 64 << 10;

#[derive(Default)]
pub struct Lookup {
    /// The long array that a pointer has led into last, as the next may well do too.
    latest: Option<Region>,
    /// By the start of each block that a range has been copied of: whether no count has said how
    /// much of it is in use.
    is_only_viewed: FxHashMap<Address, bool>,
}

impl Lookup {
    pub fn clear(&mut self) {
        self.latest = None;
        self.is_only_viewed.clear();
    }

    /// A count says how much of a block is in use, and a view or a string says nothing of the rest.
    pub fn note_stated(&mut self, pointer: &Pointer) -> Result {
        let Some(block) =
            Block::containing(pointer.target).filter(|block| pointer.len() < block.size)
        else {
            return Ok(());
        };
        let is_window = pointer.link.site.is(abi::HPVM_DC_VIEW | abi::HPVM_DC_TERMINATED);
        self.is_only_viewed.try_reserve(1)?;
        *self.is_only_viewed.entry(block.start).or_insert(true) &= is_window;
        Ok(())
    }

    /// A plain pointer to `start` brings all of its block, whatever a count has said.
    pub fn want_all(&mut self, start: Address) -> Result {
        self.is_only_viewed.try_reserve(1)?;
        self.is_only_viewed.insert(start, true);
        Ok(())
    }

    /// Whether `element_at` has no need to look `target` up.
    #[inline(always)]
    pub fn is_at_hand(&self, target: Address) -> bool {
        self.latest.as_ref().is_some_and(|own| target - own.from < own.len)
    }

    /// The container's storage or the single object that has an object of the pointer's type at its
    /// target, if that is off the tracked heap and known without a search.
    #[inline(always)]
    pub fn element_at<'a>(
        &'a mut self,
        copies: &'a mut Copies,
        pointer: &Pointer,
    ) -> Result<Option<&'a Region>> {
        const MEASURED: u32 = abi::HPVM_DC_TERMINATED | abi::HPVM_DC_NEW_ARRAY;
        let target = pointer.target;
        let is_plain = !copies.is_planned()
            && !pointer.link.site.is(MEASURED)
            && Slot::containing(target).is_none();
        let Some(ty) = pointer.pointee.filter(|ty| is_plain && ty.size() > 0) else {
            return Ok(None);
        };
        let is_at_hand = self.is_at_hand(target);
        let place = match (&mut self.latest, is_at_hand) {
            (Some(array), true) => &*array,
            (latest, _) => match copies.sole_holder(target)? {
                Some(array) if array.origin == Origin::Owned && array.len >= LONG => {
                    &*latest.insert(*array)
                }
                Some(own) if own.origin == Origin::Owned || !own.is_array => own,
                _ => return Ok(None),
            },
        };
        let is_element = match (target - place.from).checked_sub(place.lead as usize) {
            Some(distance) if place.ty == Some(ty) => distance.is_multiple_of(ty.size()),
            _ => place.holds(target, ty) == Holds::That,
        };
        Ok((is_element && ty.size() <= place.end() - target).then_some(place))
    }

    /// The copied region that holds the target, or ends at it.
    pub fn place_of(
        &self,
        copies: &mut Copies,
        pointer: &Pointer,
        ends: Ends,
    ) -> Result<Option<Region>> {
        let (target, block) = (pointer.target, Block::containing(pointer.target));
        if let Some((block, slot)) = block.zip(Slot::containing(target)) {
            let key = copies.key(&slot)?;
            let entry = copies.entry(key);
            let whole = copies.whole_region(block, entry);
            if entry.is_whole() && (pointer.exact.is_none() || lies_in(pointer, &whole)) {
                return Ok(Some(whole));
            }
        }
        // A pointer without a count may need more of its block than a stated region has.
        let larger = block.filter(|_| pointer.exact.is_none() && !copies.is_planned());
        let wants_all = larger.is_some_and(|block| {
            !pointer.link.site.is(abi::HPVM_DC_TERMINATED)
                && brings_all(block, target)
                && self.is_only_viewed.get(&block.start) == Some(&true)
        });
        // One to a root that is an element of an array on the heap may index the others.
        let is_one_of_many = |region: &Region| {
            let is_in_array = |(block, ty)| pointer.pointee == Some(ty) && is_array_of(block, ty);
            !region.is_array && larger.zip(region.ty).is_some_and(is_in_array)
        };
        let is_too_little = |region: &Region| {
            region.origin == Origin::Stated && (wants_all || is_one_of_many(region))
        };

        let index = copies.index()?;
        let holder = index.near(target).find(|own| lies_in(pointer, own) && !is_too_little(own));
        // A neighbour that starts with something else is no match for the end of an array.
        let is_neighbour = |holder: &&Region| {
            holder.from == target
                && pointer.pointee.is_some_and(|ty| holder.holds(target, ty) != Holds::That)
        };
        let is_own_end =
            |own: &&Region| own.is_array && own.ty == pointer.pointee && is_end_of(pointer, own);
        let own_end = holder.filter(is_neighbour).and_then(|_| index.near(target).find(is_own_end));
        let takes_end = ends == Ends::Always
            || block.is_some_and(|block| !matches!(block.contents, Contents::Objects(_)));
        let any_end = || index.near(target).find(|own| takes_end && is_end_of(pointer, own));
        Ok(own_end.or(holder).or_else(any_end).copied())
    }
}

fn lies_in(pointer: &Pointer, region: &Region) -> bool {
    let room = region.end() - pointer.target;
    // A base class may have less room than its size.
    let is_part = |ty| pointer.exact.is_none() && region.holds(pointer.target, ty) == Holds::That;
    pointer.len() <= room || pointer.pointee.is_some_and(is_part)
}

/// Outside the tracked heap, the end of one object may be the start of another that was not
/// copied. Only the end of an array is taken for an end.
fn is_end_of(pointer: &Pointer, region: &Region) -> bool {
    let ends_with_array = |(ty, pointee): (Type, Type)| ty.ends_with_array_of(pointee);
    pointer.exact.is_none()
        && pointer.target == region.end()
        && (region.is_array || region.ty.zip(pointer.pointee).is_some_and(ends_with_array))
}

/// Whether a raw pointer to `target` stands for all of an array.
fn brings_all(block: Block, target: Address) -> bool {
    match block.contents {
        Contents::Untyped { .. } => target == block.start,
        contents => matches!(contents, Contents::New { is_array: true, .. }),
    }
}
