//! Fills in and clears the slots that the table of symbols lists.
//!
//! A use may point a named slot elsewhere, and that must outlast it. So a named class keeps the address
//! that its slots were given, by which a change shows without any of the program's types.

use crate::{
    Refusal, Result, WORD, header,
    image::{Class, Symbol},
};

/// The word at the offset `at` of a snapshot, if that lies among its objects.
#[inline]
pub fn slot(objects: &mut [u8], at: usize) -> Option<&mut [u8; WORD]> {
    objects.get_mut(at.wrapping_sub(header::SIZE)..)?.first_chunk_mut()
}

pub fn damaged_vtable() -> Refusal {
    Refusal::damaged("it has a vtable id that is not its class's")
}

/// `objects` start after the header. `groups` are addresses. Without them, each slot becomes null.
pub fn set(
    objects: &mut [u8],
    symbols: &mut [[u64; 2]],
    classes: &mut [[u64; 2]],
    groups: Option<&[usize]>,
) -> Result {
    if classes.iter().any(|&words| Class::from_words(words).is_named()) {
        keep_changes(objects, symbols, classes)?;
        for (index, words) in classes.iter_mut().enumerate() {
            let (class, group) = (Class::from_words(*words), groups.and_then(|all| all.get(index)));
            let id = group.map_or(0, |&group| group as u64);
            if class.is_named() && class.id != id {
                *words = Class { id, ..class }.words();
            }
        }
    }
    let all = symbols.iter().copied().map(Symbol::from_words);
    for symbol in all.filter(|symbol| symbol.distance != Symbol::DETACHED) {
        let vtable = groups.map_or(Some(0), |groups| {
            let group = *groups.get(symbol.class as usize)?;
            Some(if group == 0 { 0 } else { group.wrapping_add(symbol.distance as usize) })
        });
        let value = vtable.ok_or_else(damaged_vtable)?.to_ne_bytes();
        let slot = slot(objects, symbol.slot).ok_or_else(damaged_vtable)?;
        // Another thread may be reading one that is right already.
        if *slot != value {
            *slot = value;
        }
    }
    Ok(())
}

/// Gives each named slot that has been changed the name of its new target, or else none.
#[cold]
fn keep_changes(objects: &mut [u8], symbols: &mut [[u64; 2]], classes: &[[u64; 2]]) -> Result {
    let class = |index: usize| classes.get(index).map(|&words| Class::from_words(words));
    for words in symbols {
        let symbol = Symbol::from_words(*words);
        let Some(own) = class(symbol.class as usize).filter(|own| own.is_named()) else { continue };
        let word = usize::from_ne_bytes(*slot(objects, symbol.slot).ok_or_else(damaged_vtable)?);
        if own.accounts_for(symbol, word) {
            continue;
        }
        let is_target = |other: Class| other.is_named() && other.id == word as u64;
        let mut indexes = 0..if word == 0 { 0 } else { classes.len() };
        let changed = match indexes.find(|&index| class(index).is_some_and(is_target)) {
            Some(index) => Symbol { class: index as u32, distance: 0, ..symbol },
            None => Symbol { distance: Symbol::DETACHED, ..symbol },
        };
        if changed != symbol {
            *words = changed.words();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::UsedType;

    #[test]
    fn a_named_slot_that_a_use_has_changed_keeps_its_new_target() {
        let named = |name| Class { name: UsedType(name), ..Class::new(0, UsedType::BYTES) }.words();
        let symbol =
            |index: usize| Symbol { slot: header::SIZE + 8 * index, class: 0, distance: 0 }.words();
        let (mut classes, mut symbols) = ([named(2), named(3)], [0, 1, 2, 3].map(symbol));
        let mut words = [0_usize; 4];
        let mut set = |words: &mut [usize], groups| {
            set(bytemuck::cast_slice_mut(words), &mut symbols, &mut classes, groups).unwrap()
        };
        set(&mut words, Some(&[100, 200]));
        assert_eq!(words, [100; 4]);
        words = [100, 200, 300, 0];
        set(&mut words, None);
        assert_eq!(words, [0, 0, 300, 0]);
        set(&mut words, Some(&[1000, 2000]));
        assert_eq!(words, [1000, 2000, 300, 0]);
    }
}
