//! How much text a plain pointer to characters needs, outside the tracked heap.

use crate::{
    base::{abi, address::Address, error::Result, literals, os::memory::peek},
    types::{fields::Field, names::Hint, tables::Type},
    write::copy::{Copier, Pointer, Region},
};
use hpvm_format::WORD;

/// No page ends inside so many aligned bytes.
const PIECE: usize = 256;

/// The pointer as one into all the constant characters that it may stand for: its string, and the range
/// that it makes with a pointer or a length beside it. More than it needs does no harm. `known` has been
/// copied, and holds the target or ends there.
pub fn constant_range(
    copier: &mut Copier,
    pointer: &Pointer,
    known: Option<Region>,
    ty: Type,
) -> Result<Option<Pointer>> {
    let (target, size) = (pointer.target, ty.size());
    let Some(room) = literals::room_from(target) else { return Ok(None) };
    let (field, limit) = (Field::of(pointer.link.site)?, target + room);
    let (mut start, mut last) = (target, target);
    let follows_zero = |at: Address| {
        copier.memory().bytes(Address(at.0 - size), size).iter().all(|&byte| byte == 0)
    };
    // It may be the end of those characters as well as the start of others.
    if let Some(known) = known.filter(|own| own.end() == target && own.len >= size)
        && (field.hint == Hint::End || !follows_zero(target))
    {
        start = known.from;
    }
    // Whichever of a range's pointers comes first finds the other's address still in its slot.
    for &(distance, hint) in &field.kin {
        let other = Address(copier.out.load_beside(pointer.link, distance, WORD));
        let (low, high, name) =
            if other < target { (other, target, field.hint) } else { (target, other, hint) };
        let is_range = matches!(name, Hint::End | Hint::Last)
            && low < high
            && high < limit
            && (high - low).is_multiple_of(size)
            && literals::room_from(low) == Some(limit - low);
        // `first` and `last` may as well be two names.
        if is_range && (name == Hint::End || !follows_zero(high)) {
            (start, last) = (start.min(low), last.max(high));
        }
    }
    let count = field
        .length
        .map_or(0, |(distance, size)| copier.out.load_beside(pointer.link, distance, size));
    let counted = count.checked_mul(size).filter(|&len| len <= room).map(|len| target + len);
    let terminated = copier.terminated_len(last, ty, limit - last).map(|len| last + len * size);
    let end = terminated.max(counted.filter(|&end| end > target));
    Ok(end.map(|end| pointer.widened(start, end - start)))
}

/// The pointer as one into all of a C string, if `known` is only a part of one.
pub fn rest_of_string(pointer: &Pointer, known: &Region, ty: Type) -> Option<Pointer> {
    let (mut at, size, mut piece) = (Address(known.end().0 - ty.size()), ty.size(), [0; PIECE]);
    debug_assert!(ty.is(abi::HPVM_DC_TEXT));
    loop {
        // Nothing says that the memory goes on.
        let piece = &mut piece[..(PIECE - at.0 % PIECE).next_multiple_of(size)];
        peek(at, piece).then_some(())?;
        for unit in piece.chunks(size) {
            at = at + size;
            let code = unit.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
            if code == 0 {
                return (at > known.end()).then(|| pointer.widened(known.from, at - known.from));
            }
            let is_text = |own: char| !own.is_ascii_control() || own.is_ascii_whitespace();
            // Half of a pair in UTF-16 is no `char`.
            (at <= known.end() || size == 2 || char::from_u32(code).is_some_and(is_text))
                .then_some(())?;
        }
    }
}
