//! Stores a pointer to a function or a global as a symbol.

use super::copier::Copier;
use crate::{
    base::{
        address::Address,
        error::{Result, TryGrow},
    },
    types::named::{self, Nameless},
    write::raw::Link,
};
use hpvm_format::WORD;

/// One that has no name keeps its bits, and is left to `report`.
pub fn copy_code_pointer(copier: &mut Copier, link: Link, from: Address) -> Result {
    let (memory, Link { site, slot }) = (copier.memory(), link);
    let is_member = site.size() > WORD;
    let words: [usize; 2] = if is_member { memory.read(from) } else { [memory.read(from), 0] };
    copier.out.bytes(slot, site.size()).fill(0);
    // On ARM, the adjustment's low bit marks a virtual function, whose first word may be zero.
    if words[0] == 0 && words[1].is_multiple_of(2) {
        return Ok(());
    }
    if is_member {
        copier.out.store(slot + WORD, words[1]);
    }
    let known = copier.classes().named_values.get(&(site.entry(), words)).copied();
    let (class, distance) = match known {
        Some(known) => known,
        None => {
            let found = named::find(&site.stored()?.name, words);
            // A pointer that HPVM_BY_NAME marks is asked for by name whatever the options.
            let is_omitted = copier.state.omits_names && site.count() == 0;
            let (target, distance) =
                match found.and_then(|own| (!is_omitted).then_some(own).ok_or(Nameless::Unknown)) {
                    Ok(found) => found,
                    Err(why) => {
                        copier.out.store(slot, words[0]);
                        return copier.leftovers().code_pointers.try_push((link, why));
                    }
                };
            let found = (copier.classes().index_of_name(target)?, distance);
            copier.classes().named_values.try_reserve(1)?;
            copier.classes().named_values.insert((site.entry(), words), found);
            found
        }
    };
    copier.classes().add_symbol(slot, class, distance)
}
