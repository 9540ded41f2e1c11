//! What the tracked heap's record of a block says about the objects in it.

use super::regions::Region;
use crate::{
    base::{abi, address::Address},
    heap::{Block, Contents, Slot, new_arrays},
    types::{layout::Holds, tables::Type},
};
use hpvm_format::{WORD, image::Origin};

/// How many bytes of its block lie from `address` on; zero in freed memory, `None` off the heap.
pub fn room_from(address: Address) -> Option<usize> {
    Slot::containing(address)?;
    Some(Block::containing(address).map_or(0, |block| (block.start + block.size) - address))
}

/// How a reader is to allocate such a block.
pub fn origin_of(contents: Contents) -> Origin {
    match contents {
        Contents::Objects(_) => Origin::Objects,
        Contents::New { is_array: false, .. } => Origin::New,
        Contents::New { is_array: true, .. } => Origin::NewArray,
        _ => Origin::Heap,
    }
}

/// How the memory that `region` lies in was allocated, as far as that can be known.
pub fn allocation_of(region: &Region) -> Origin {
    let outside = if region.is_array { Origin::Outside } else { Origin::New };
    Block::containing(region.from).map_or(outside, |block| origin_of(block.contents))
}

/// Whether it starts with the first element of an array from `new[]` that is off the tracked heap.
pub fn starts_new_array(region: &Region) -> bool {
    let (size, cookie) = region.ty.map_or((1, WORD), |ty| (ty.size().max(1), ty.align().max(WORD)));
    let fits = |len: usize| len >= region.len && len.is_multiple_of(size);
    let after_cookie =
        || new_arrays::len_at(Address(region.from.0.wrapping_sub(cookie)))?.checked_sub(cookie);
    new_arrays::len_at(region.from).is_some() || after_cookie().is_some_and(fits)
}

/// The alignment that the program may rely on in a block's copy.
pub fn block_align(block: Block) -> usize {
    match block.contents {
        Contents::Untyped { align } | Contents::Numbers { align } | Contents::New { align, .. } => {
            align
        }
        Contents::Objects(id) | Contents::Storage(id) => id.tag().map_or(1, |tag| tag.align),
    }
}

/// The same for the block that starts at `start`; one if none does.
pub fn align_of_block_at(start: Address) -> usize {
    Block::containing(start).filter(|block| block.start == start).map_or(1, block_align)
}

/// A container's spare elements are copied as empty objects, unless those would need a vtable.
pub fn has_unlisted_gaps(block: Block, ty: Type) -> bool {
    matches!(block.contents, Contents::Storage(_)) && ty.has_vtable()
}

/// Whether `block` is, or may be taken for, several objects of type `ty`.
pub fn is_array_of(block: Block, ty: Type) -> bool {
    block.size > ty.size()
        && match block.contents {
            Contents::Objects(tag) | Contents::Storage(tag) => ty.has_tag(tag),
            Contents::Untyped { .. }
            | Contents::Numbers { .. }
            | Contents::New { is_array: true, .. } => {
                block.size.is_multiple_of(ty.size()) && !ty.is(abi::HPVM_DC_OPEN_ENDED)
            }
            // It may be a container's storage, with garbage after the elements.
            Contents::New { is_array: false, .. } => false,
        }
}

/// Whether a pointer to `found` shows that a block is more than an array of `guess`. `holds` is what
/// that array has at the pointer's target. Bytes may run on over any of it.
pub fn is_overruled(guess: Type, holds: Holds, found: Type) -> bool {
    let is_other =
        found.is_scalar() || !guess.needs_fixup() || found.holds(0, guess) == Holds::That;
    found.kind() == abi::HPVM_DC_BYTE || (holds == Holds::SomethingElse && is_other)
}
