//! Looks for addresses in the plain data of fields that hetero-dc has marked, and in untyped blocks.
//!
//! That waits until all pointers are resolved, since a pointer or a hook may yet show that an address
//! belongs to an object in those bytes.

use super::{
    copier::Copier,
    noted::{Copied, Distance},
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        own_addresses::{Likeness, OwnAddresses, possible_likeness},
    },
    types::tables::Type,
};
use hpvm_format::WORD;
use std::{ffi::CStr, ops::Range};

const IN_INTEGER: &str = "holds an address, which means nothing to another process; keep it in a pointer \
                          with any tag beside it, or mark the field HPVM_PLAIN if it is only a number";
const IN_BYTES: &str = "holds an address in plain bytes, so an object that is built there would arrive broken; \
                        say what it holds with HPVM_AS and HPVM_WHEN or HPVM_COUNT, copy that in a hook, \
                        or mark the field HPVM_PLAIN if its bytes are enough";
const IN_BUFFER: &str = "has an address among its bytes, so an object that is built there would arrive broken; \
                         keep such objects in a container of their own type, have a pointer of that type lead to each, \
                         or mark the field HPVM_PLAIN if its bytes are enough";
const BEHIND_POINTER: &str = "leads to untyped bytes that hold an address; state their type with HPVM_AS, \
                              allocate the object with hpvm_new, or mark the field HPVM_PLAIN if the bytes are enough";
const DISTANCE: &str = "is a distance to something that is not copied in one piece with it; use an ordinary \
                        pointer or an index, or mark the field HPVM_PLAIN if it is only a number";

/// `len` bytes of the field `site` have been copied to `at`.
pub fn note_plain(
    copier: &mut Copier,
    site: Type,
    at: Offset,
    len: usize,
    is_sure: bool,
) -> Result {
    let copied =
        Copied { site, at, len, least: if is_sure { Likeness::Faint } else { Likeness::Clear } };
    if copied.words().any(|(at, least)| possible_likeness(copier.out.load(at)) >= least) {
        copier.state.noted.copied.try_push(copied)?;
    }
    Ok(())
}

/// For the bit-field of `record` that has these `bits` of the bytes at `from`.
pub fn check_bits(
    copier: &mut Copier,
    (record, name): (Type, &CStr),
    from: Address,
    bits: Range<u32>,
) -> Result {
    let (memory, len, mut bytes) = (copier.memory(), bits.end.div_ceil(8) as usize, [0; 2 * WORD]);
    bytes[..len].copy_from_slice(memory.bytes(from, len));
    let value = (u128::from_le_bytes(bytes) & ((1 << bits.end) - 1)) >> bits.start;
    // The bits that an aligned address does not need may have been shifted out.
    let mut readings = [value, value << bits.start].into_iter();
    let is_address =
        |word| OwnAddresses::default().likeness(word as usize, Likeness::Faint) != Likeness::None;
    if !copier.is_suspect(record) && readings.any(is_address) {
        let name = name.to_string_lossy();
        copier.suspect(record, || format!("has a bit-field `{name}` that {IN_INTEGER}"))?;
    }
    Ok(())
}

/// The integer at `from` counts bytes from there, or from the record in which it lies at `offset`.
pub fn note_distance(copier: &mut Copier, site: Type, from: Address, offset: usize) -> Result {
    let (memory, size, mut bytes) = (copier.memory(), site.size().clamp(1, WORD), [0; WORD]);
    bytes[WORD - size..].copy_from_slice(memory.bytes(from, size));
    let distance = isize::from_le_bytes(bytes) >> (8 * (WORD - size));
    // Nothing can lie there, so these stand for null.
    if (-1..=1).contains(&distance) {
        return Ok(());
    }
    let target = from.0.wrapping_add_signed(distance);
    let targets = [target, target.wrapping_sub(offset)].map(Address);
    copier.state.noted.distances.try_push(Distance { site, from, targets })
}

/// The pointer `site` has had the block at `start` copied as bytes.
pub fn note_untyped_block(copier: &mut Copier, site: Type, start: Address) -> Result {
    let may_hide = site.element().is_none_or(|ty| !ty.is_scalar() || ty.is(abi::HPVM_DC_HIDING));
    if may_hide && !site.is(abi::HPVM_DC_PLAIN) {
        copier.state.noted.untyped_blocks.try_push((site, start))?;
    }
    Ok(())
}

/// Makes a suspect of each field that has been noted and does lead out of the snapshot.
#[cold]
pub fn check(copier: &mut Copier) -> Result {
    let mut addresses = OwnAddresses::default();
    let mut check_copied = |copier: &mut Copier, copied: Copied, problem: &str| {
        let is_address = |(at, least): (Offset, Likeness)| {
            addresses.likeness(copier.out.load(at), least) != Likeness::None
                && !(at.0.is_multiple_of(WORD) && copier.out.is_marked(at))
        };
        if copied.words().any(is_address) {
            copier.suspect(copied.site, || problem.into())
        } else {
            Ok(())
        }
    };
    while let Some(copied) = copier.state.noted.copied.pop() {
        if !copier.is_suspect(copied.site) {
            let problem = match copied.site.size() {
                1 => IN_BUFFER,
                _ if copied.is_numbers() => IN_INTEGER,
                _ => IN_BYTES,
            };
            check_copied(copier, copied, problem)?;
        }
    }
    while let Some((site, start)) = copier.state.noted.untyped_blocks.pop() {
        let Some(block) = copier.copies().region_around(start)?.filter(|own| own.ty.is_none())
        else {
            continue;
        };
        // The objects that pointers have found there have padding, which may hold anything.
        let mut known =
            site.element().filter(|ty| !ty.is_scalar()).map_or(0, Type::size).min(block.len);
        while let Some(object) =
            copier.copies().placed()?.near(start + known).find(|own| start + known < own.end())
        {
            known = (object.end() - start).min(block.len);
            if known == block.len {
                break;
            }
        }
        let known = known.next_multiple_of(WORD).min(block.len);
        let copied =
            Copied { site, at: block.at + known, len: block.len - known, least: Likeness::Clear };
        check_copied(copier, copied, BEHIND_POINTER)?;
    }
    while let Some(Distance { site, from, targets }) = copier.state.noted.distances.pop() {
        let region = copier.copies().region_around(from)?;
        if region.is_none_or(|own| targets.iter().all(|&target| target - own.from > own.len)) {
            copier.suspect(site, || DISTANCE.into())?;
        }
    }
    Ok(())
}
