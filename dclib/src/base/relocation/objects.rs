//! Relocates all of a snapshot's objects.
#![forbid(unsafe_code)]

use super::words::Relocation;
use crate::base::{
    address::{Address, Offset},
    threads,
};
use hpvm_format::{
    WORD,
    header::{BYTES_PER_BITMAP_WORD, SIZE as HEADER_SIZE},
    symbols::slot,
};
use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering},
};

pub const HEADER_WORDS: usize = HEADER_SIZE / WORD;

/// Moves every non-null slot from `old` to `new`. `objects` starts after the header. Fails with the
/// first slot that is out of bounds or points out of bounds.
#[inline(always)]
pub fn relocate(
    objects: &mut [u64],
    bitmap: &[u64],
    unaligned: &[u64],
    old: Address,
    new: Address,
) -> Result<(), Offset> {
    let (first, len) = ((old + HEADER_SIZE).0 as u64, size_of_val(objects) as u64);
    let relocation = Relocation { first, len, delta: (new - old) as u64 };
    let Some((&marks, bitmap)) = bitmap.split_first() else { return Ok(()) };
    // The bitmap's first word covers the header too.
    let (near, far) = objects.split_at_mut(objects.len().min(64 - HEADER_WORDS));
    let strays = (relocation.marked(near, marks >> HEADER_WORDS) << HEADER_WORDS)
        | (marks % (1 << HEADER_WORDS));
    if strays != 0 {
        return Err(Offset(strays.trailing_zeros() as usize * WORD));
    }
    if let Some(index) =
        (!bitmap.is_empty()).then(|| first_stray(relocation, far, bitmap)).flatten()
    {
        return Err(Offset(BYTES_PER_BITMAP_WORD + index * WORD));
    }
    unaligned.iter().try_for_each(|&at| {
        let slot =
            slot(bytemuck::cast_slice_mut(objects), at as usize).ok_or(Offset(at as usize))?;
        let mut pointer = u64::from_ne_bytes(*slot);
        let is_inside = relocation.one(&mut pointer);
        *slot = pointer.to_ne_bytes();
        if is_inside { Ok(()) } else { Err(Offset(at as usize)) }
    })
}

/// Moves them all, on as many threads as they are worth.
#[inline(never)]
fn first_stray(relocation: Relocation, words: &mut [u64], bitmap: &[u64]) -> Option<usize> {
    const SHARE: usize = 1024;
    let (first, count) = (AtomicUsize::new(usize::MAX), threads::count_for(size_of_val(words) / 2));
    let run = |(number, (words, bitmap)): (usize, (&mut [u64], &[u64]))| {
        relocation.all(words, bitmap, |index, _| {
            _ = first.fetch_min(number * SHARE * 64 + index, Ordering::Relaxed)
        });
    };
    if count == 1 {
        run((0, (words, bitmap)));
    } else {
        let shares = Mutex::new(words.chunks_mut(SHARE * 64).zip(bitmap.chunks(SHARE)).enumerate());
        threads::share(count, || std::iter::from_fn(|| shares.lock().ok()?.next()).for_each(run));
    }
    Some(first.into_inner()).filter(|&index| index != usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_SLOT: u64 = 1 << (HEADER_SIZE / WORD);

    #[test]
    fn only_marked_non_null_slots_move() {
        let mut objects = [136, 0, 136, 160];
        relocate(&mut objects, &[FIRST_SLOT * 0b1011], &[], Address(0), Address(4096)).unwrap();
        assert_eq!(objects, [4232, 0, 136, 4256]);
        relocate(&mut objects, &[FIRST_SLOT * 0b1011], &[], Address(4096), Address(0)).unwrap();
        assert_eq!(objects, [136, 0, 136, 160]);
    }

    #[test]
    fn unaligned_slots_move() {
        let mut objects = [130 << 8, 0];
        relocate(&mut objects, &[0], &[129], Address(0), Address(1000)).unwrap();
        assert_eq!(objects, [1130 << 8, 0]);
    }

    #[test]
    fn slots_and_targets_outside_the_objects_are_refused() {
        let run = |value, bits| relocate(&mut [value], &[bits], &[], Address(0), Address(64));
        assert_eq!(run(137, FIRST_SLOT), Err(Offset(128)));
        assert_eq!(run(8, FIRST_SLOT), Err(Offset(128)));
        assert_eq!(run(0, FIRST_SLOT * 2), Err(Offset(136)));
        assert_eq!(run(0, 1), Err(Offset(0)));
    }
}
