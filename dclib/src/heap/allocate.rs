//! Allocates, resizes and frees blocks.
#![allow(unsafe_code)]

use super::{
    block::{Block, Misuse, block_starting_at},
    cache, classes,
    label::{Contents, Label},
    pages,
    span::{self, Slot},
};
use crate::base::{address::Address, os::memory::GRANULE};
use std::sync::atomic::Ordering::Relaxed;

/// What `malloc` promises.
pub const DEFAULT_ALIGN: usize = 16;

/// `align` is a power of two. `None` means that memory has run out.
#[inline(always)]
pub fn allocate(size: usize, align: usize, contents: Contents, zeroed: bool) -> Option<Address> {
    let Some(class) = small_class(size, align) else {
        return allocate_large(size, align, contents, zeroed);
    };
    let start = cache::take(class)?;
    let slot_size = classes::slot_size(class);
    // SAFETY: the cache has handed over a slot of this class, which holds `size` bytes.
    unsafe {
        span::small_label(start, slot_size)
            .store(Label::new(contents, slot_size - size).0, Relaxed);
        if zeroed {
            start.pointer::<u8>().write_bytes(0, size);
        }
    }
    Some(start)
}

#[inline(always)]
fn small_class(size: usize, align: usize) -> Option<usize> {
    if size > classes::LARGEST - Label::SIZE {
        return None;
    }
    let first = classes::holding(size + Label::SIZE);
    if align <= DEFAULT_ALIGN {
        return Some(first);
    }
    (first..classes::COUNT)
        .find(|&class| classes::slot_size(class) & (align - 1) == 0)
        .filter(|&class| classes::slot_size(class) - size <= Label::MAX_SLACK)
}

#[inline(never)]
fn allocate_large(size: usize, align: usize, contents: Contents, zeroed: bool) -> Option<Address> {
    // The extra byte keeps a one-past-the-end pointer inside the span.
    let needed = size.checked_add(1)?;
    // Four lengths for each doubling let a kept mapping serve a similar request.
    let step = (1 << needed.ilog2().saturating_sub(2)).clamp(GRANULE, 16 * GRANULE);
    let opened = pages::open(needed.checked_next_multiple_of(step)?, align.max(GRANULE), None)?;
    let slot = opened.span.slot(0);
    slot.set_large_size(size);
    slot.set_label(Label::new(contents, 0));
    if zeroed && !opened.zeroed {
        // SAFETY: the span is ours and holds `size` bytes.
        unsafe { slot.start.pointer::<u8>().write_bytes(0, size) };
    }
    Some(slot.start)
}

/// # Safety
/// If `start` is a live block, nothing uses it afterwards.
#[inline(always)]
pub unsafe fn free(start: Address) -> Result<(), Misuse> {
    let (slot, _) = block_starting_at(start)?;
    slot.set_label(Label::FREE);
    match slot.span.class() {
        // SAFETY: the caller's promise.
        Some(class) => unsafe { cache::put(class, start) },
        None => pages::close(slot.span),
    }
    Ok(())
}

/// Resizes a block and keeps its alignment. After `Ok(None)`, out of memory, it is unchanged.
///
/// # Safety
/// If the block moves, nothing uses the old one afterwards.
pub unsafe fn reallocate(start: Address, size: usize) -> Result<Option<Address>, Misuse> {
    let (slot, block) = block_starting_at(start)?;
    let (align, contents) = match block.contents {
        Contents::Untyped { align } | Contents::Numbers { align } | Contents::New { align, .. } => {
            (align, block.contents)
        }
        Contents::Objects(id) | Contents::Storage(id) => {
            let align = id.tag().map_or(0, |tag| tag.align).max(DEFAULT_ALIGN);
            (align, Contents::Untyped { align })
        }
    };
    match (slot.span.class(), small_class(size, align)) {
        (Some(old), Some(new)) if old == new => {
            slot.set_label(Label::new(contents, slot.size - size))
        }
        (None, None) if (slot.size / 2..slot.size).contains(&size) => {
            slot.set_large_size(size);
            slot.set_label(Label::new(contents, 0));
        }
        _ => {
            // SAFETY: the caller's promise.
            return unsafe { move_block(block, size, align, contents) };
        }
    }
    Ok(Some(start))
}

/// # Safety
/// Nothing uses `block` afterwards, unless memory has run out.
unsafe fn move_block(
    block: Block,
    size: usize,
    align: usize,
    contents: Contents,
) -> Result<Option<Address>, Misuse> {
    // Headroom makes growing a large block in small steps take linear time overall.
    let roomy = (size > block.size && size > classes::LARGEST)
        .then(|| allocate_large(size.saturating_add(size / 4), align, contents, false))
        .flatten()
        .inspect(|&start| {
            Slot::containing(start).iter().for_each(|slot| slot.set_large_size(size))
        });
    let Some(moved) = roomy.or_else(|| allocate(size, align, contents, false)) else {
        return Ok(None);
    };
    // SAFETY: both blocks are live and hold this much, and the caller gives up the old one.
    unsafe {
        moved.pointer::<u8>().copy_from_nonoverlapping(block.start.pointer(), size.min(block.size));
        free(block.start)?;
    }
    Ok(Some(moved))
}
