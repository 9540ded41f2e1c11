//! The tables by which a reader fills in vtable pointers, which are zero at rest.

use super::holdings::Holdings;
use crate::{
    base::{
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    types::{classes::ClassId, named::Target, tables::Class},
};
use hpvm_format::image::{self, Symbol, UsedType};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// What a vtable pointer tells of its object.
#[derive(Clone, Copy)]
pub struct Vtable {
    pub address: Address,
    pub class: Class,
    /// Of the subobject in the whole.
    pub offset: usize,
    /// Of the class in the table; `None` until this pointer is first written.
    pub index: Option<u32>,
}

/// How far back a symbol is moved to keep them in order. A class writes its own bases in any order.
const NEARBY: usize = 8;

#[derive(Default)]
pub struct Classes {
    pub(super) holdings: Holdings,
    vtables: FxHashMap<Address, Vtable>,
    indexes: FxHashMap<ClassId, u32>,
    symbols: Vec<[u64; 2]>,
    is_unsorted: bool,
    entries: Vec<[u64; 2]>,
    /// What the named entries stand for, in their order.
    pub(super) names: Vec<Arc<Target>>,
    /// Their indexes, by the address of each `Target`.
    name_indexes: FxHashMap<Address, u32>,
    /// The index and the distance for a pointer's field and value.
    pub(super) named_values: FxHashMap<(Address, [usize; 2]), (u32, u32)>,
}

impl Classes {
    #[inline]
    pub(super) fn restart(&mut self) {
        if !self.vtables.is_empty() || !self.entries.is_empty() {
            self.vtables.clear();
            self.names.clear();
            self.name_indexes.clear();
            self.named_values.clear();
            self.indexes.clear();
            self.is_unsorted = false;
            self.symbols.clear();
            self.entries.clear();
        }
        self.holdings.restart();
    }

    #[inline(always)]
    pub(super) fn vtable(&self, address: Address) -> Option<Vtable> {
        self.vtables.get(&address).copied()
    }

    pub(super) fn set_vtable(&mut self, vtable: Vtable) -> Result {
        self.vtables.try_reserve(1)?;
        self.vtables.insert(vtable.address, vtable);
        Ok(())
    }

    /// The class's place in the table, which it joins if it is new.
    pub fn index_of(&mut self, id: ClassId, ty: UsedType) -> Result<u32> {
        let next = self.entries.len() as u32;
        self.indexes.try_reserve(1)?;
        let index = *self.indexes.entry(id).or_insert(next);
        if index == next {
            self.entries.try_push(image::Class::new(id.0, ty).words())?;
        }
        Ok(index)
    }

    /// The same for a function or a global.
    pub fn index_of_name(&mut self, target: Arc<Target>) -> Result<u32> {
        let next = self.entries.len() as u32;
        self.name_indexes.try_reserve(1)?;
        let index = *self.name_indexes.entry(Address::of(Arc::as_ptr(&target))).or_insert(next);
        if index == next {
            self.names.try_push(target)?;
            let name = UsedType(self.names.len() as u32);
            self.entries
                .try_push(image::Class { name, ..image::Class::new(0, UsedType::BYTES) }.words())?;
        }
        Ok(index)
    }

    /// Numbers the names after so many types, as the description lists them.
    pub(super) fn put_names_after(&mut self, types: usize) {
        for words in &mut self.entries {
            let class = image::Class::from_words(*words);
            if class.is_named() {
                *words =
                    image::Class { name: UsedType(class.name.0 + types as u32), ..class }.words();
            }
        }
    }

    /// `slot` is to point `distance` bytes into the vtable group of the class with this index.
    #[inline(always)]
    pub fn add_symbol(&mut self, slot: Offset, class: u32, distance: u32) -> Result {
        let symbol = Symbol { slot: slot.0, class, distance }.words();
        match self.symbols.last() {
            Some(last) if last[0] >= symbol[0] => self.insert_symbol(symbol),
            _ => self.symbols.try_push(symbol),
        }
    }

    /// A class and its primary virtual base both write the slot that they share.
    #[inline(never)]
    fn insert_symbol(&mut self, symbol: [u64; 2]) -> Result {
        self.symbols.try_reserve(1)?;
        match self.symbols.iter().rev().take(NEARBY).position(|&other| other <= symbol) {
            Some(later) if self.symbols[self.symbols.len() - 1 - later] == symbol => {}
            Some(later) => self.symbols.insert(self.symbols.len() - later, symbol),
            None => {
                self.is_unsorted = true;
                self.symbols.push(symbol);
            }
        }
        Ok(())
    }

    /// Visits all that the tables say so far.
    pub fn each_word(&self, visit: impl FnMut(u64)) {
        let addresses = self.names.iter().map(|target| target.address.0 as u64);
        self.symbols
            .iter()
            .chain(&self.entries)
            .flatten()
            .copied()
            .chain(addresses)
            .for_each(visit);
    }

    /// Gives the symbols and the classes.
    #[inline]
    pub(super) fn finish(&mut self) -> (&[[u64; 2]], &[[u64; 2]]) {
        if self.is_unsorted {
            self.symbols.sort_unstable();
            self.symbols.dedup();
        }
        (&self.symbols, &self.entries)
    }
}
