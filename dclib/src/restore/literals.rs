//! Restored string literals. Nothing frees a literal, so each text is kept once for the process.

use crate::{
    error::{Result, TryGrow},
    os::lock::{Lock, survive_forks},
    units::Address,
};
use hpvm_format::WORD;
use std::collections::BTreeSet;

/// In words, so that wide characters are aligned.
static TEXTS: Lock<BTreeSet<Vec<u64>>> = Lock::new(BTreeSet::new());

survive_forks!(TEXTS);

pub fn keep(text: &[u8]) -> Result<Address> {
    let mut words = Vec::new();
    words.try_grow_to(text.len() / WORD + 1, 0)?;
    bytemuck::cast_slice_mut(&mut words)[..text.len()].copy_from_slice(text);
    Ok(TEXTS.with(|texts| {
        let address = Address::of(texts.get(&words).unwrap_or(&words).as_ptr());
        // An equal text stays as it is.
        texts.insert(words);
        address
    }))
}
