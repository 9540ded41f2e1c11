//! Pointers to the end of an array's spare room. A snapshot has no such room, so they lead to the end of
//! the elements that were copied.

use crate::{
    base::error::Result,
    types::fields::Field,
    write::{
        copy::{Copier, Region},
        raw::Link,
    },
};
use hpvm_format::WORD;

/// The copied array of a counted pointer beside the link, if the link's target lies past its end.
pub fn array_before(copier: &mut Copier, link: Link, field: &Field) -> Result<Option<Region>> {
    let target = copier.out.target(link);
    let mut nearest: Option<Region> = None;
    for &distance in &field.arrays {
        let first = copier.out.load_beside(link, distance, WORD);
        let is_it = |own: &&Region| {
            !own.at.is_null() && first.wrapping_sub(own.at.0) < own.len && own.end() < target
        };
        let found = copier.copies().preceding(target)?.find(is_it).copied();
        nearest = nearest.into_iter().chain(found).max_by_key(Region::end);
    }
    Ok(nearest)
}

/// False if the link lies past no array beside it.
pub fn end_at_array(copier: &mut Copier, link: Link, field: &Field) -> Result<bool> {
    let Some(array) = array_before(copier, link, field)? else { return Ok(false) };
    copier.out.store(link.slot, array.copy_of(array.end()).0);
    copier.blocks().mark(link.slot, true).map(|()| true)
}
