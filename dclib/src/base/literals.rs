//! String literals: the program's own, and restored ones. Nothing frees a literal, so each restored
//! text is kept once for the process.
#![forbid(unsafe_code)]

use crate::base::{
    address::Address,
    error::{Result, TryGrow},
    os::{
        lock::{ForkLock, Lock},
        modules,
    },
};
use hpvm_format::WORD;
use std::collections::{BTreeMap, BTreeSet};

struct Restored {
    /// In words, so that wide characters are aligned.
    texts: BTreeSet<Vec<u64>>,
    lengths: BTreeMap<Address, usize>,
}

static RESTORED: Lock<Restored> =
    Lock::new(Restored { texts: BTreeSet::new(), lengths: BTreeMap::new() });
pub static LOCK: &dyn ForkLock = &RESTORED;

pub fn intern(text: &[u8]) -> Result<Address> {
    let mut words = Vec::new();
    words.try_grow_to(text.len() / WORD + 1, 0)?;
    bytemuck::cast_slice_mut(&mut words)[..text.len()].copy_from_slice(text);
    Ok(RESTORED.with(|restored| {
        let address = Address::of(restored.texts.get(&words).unwrap_or(&words).as_ptr());
        restored.lengths.insert(address, words.len() * WORD);
        // An equal text stays as it is.
        restored.texts.insert(words);
        address
    }))
}

/// How many constant bytes lie from `address` on, if it is among any.
pub fn room_from(address: Address) -> Option<usize> {
    modules::read_only_bytes_from(address).or_else(|| {
        RESTORED.with(|restored| {
            let (&start, len) = restored.lengths.range(..=address).next_back()?;
            len.checked_sub(address - start).filter(|&room| room > 0)
        })
    })
}
