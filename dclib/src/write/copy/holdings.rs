//! What each class of control block holds for each field. It is kept from one snapshot to the next.

use crate::{
    base::{address::Address, error::Result},
    types::{controls::Holding, tables::Type},
};
use rustc_hash::FxHashMap;

/// A block's vtable pointer, and the entry of the pointer that has the block.
type Key = (Address, Address);

#[derive(Default)]
pub struct Holdings {
    /// By the entry of the root that they were found for, whose file has their types.
    known: FxHashMap<(Address, Key), Holding>,
    by_fingerprint: FxHashMap<(Address, u64), Option<Type>>,
    /// `None` until this traversal has confirmed what is known.
    root: Option<Address>,
    /// How many modules had been unloaded, after which an address may be another's.
    unloads: u64,
}

impl Holdings {
    #[inline]
    pub fn restart(&mut self) {
        self.root = None;
    }

    pub fn confirm(&mut self, loads_and_unloads: fn() -> (u64, u64), root: Address) {
        if self.root.replace(root).is_none() {
            let (_, unloads) = loads_and_unloads();
            if std::mem::replace(&mut self.unloads, unloads) != unloads {
                self.known.clear();
                self.by_fingerprint.clear();
            }
        }
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<Holding> {
        self.known.get(&(self.root?, key)).copied()
    }

    pub fn set(&mut self, key: Key, holding: Holding) -> Result {
        self.known.try_reserve(1)?;
        self.known.insert((self.root.unwrap_or_default(), key), holding);
        Ok(())
    }

    pub fn type_with(
        &mut self,
        fingerprint: u64,
        find: impl FnOnce() -> Option<Type>,
    ) -> Result<Option<Type>> {
        self.by_fingerprint.try_reserve(1)?;
        Ok(*self
            .by_fingerprint
            .entry((self.root.unwrap_or_default(), fingerprint))
            .or_insert_with(find))
    }
}
