//! The tables by which a reader fills in vtable pointers, which are zero at rest.

use super::holdings::Holdings;
use crate::{
    base::{
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    types::{classes::ClassId, tables::Class},
};
use hpvm_format::image::{self, Symbol, UsedType};
use rustc_hash::FxHashMap;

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

/// The copy of a `shared_ptr`'s control block.
#[derive(Clone, Copy)]
pub struct Control {
    pub at: Offset,
    /// Until one is met, the block counts an owner that is not in the snapshot.
    pub has_owner: bool,
}

#[derive(Default)]
pub struct Classes {
    pub(super) holdings: Holdings,
    vtables: FxHashMap<Address, Vtable>,
    indexes: FxHashMap<ClassId, u32>,
    controls: FxHashMap<Address, Control>,
    symbols: Vec<[u64; 2]>,
    entries: Vec<[u64; 2]>,
}

impl Classes {
    #[inline]
    pub(super) fn restart(&mut self) {
        if !self.vtables.is_empty() || !self.symbols.is_empty() {
            self.vtables.clear();
            self.indexes.clear();
            self.controls.clear();
            self.symbols.clear();
            self.entries.clear();
        }
        self.holdings.restart();
    }

    pub(super) fn vtable(&self, address: Address) -> Option<Vtable> {
        self.vtables.get(&address).copied()
    }

    pub(super) fn set_vtable(&mut self, vtable: Vtable) -> Result {
        self.vtables.try_reserve(1)?;
        self.vtables.insert(vtable.address, vtable);
        Ok(())
    }

    /// By the original's address.
    pub fn control(&self, original: Address) -> Option<Control> {
        self.controls.get(&original).copied()
    }

    pub fn set_control(&mut self, original: Address, control: Control) -> Result {
        self.controls.try_reserve(1)?;
        self.controls.insert(original, control);
        Ok(())
    }

    /// The original has been freed.
    pub(super) fn forget_control(&mut self, original: Address) {
        self.controls.remove(&original);
    }

    /// The class's place in the table, which it joins if it is new.
    pub fn index_of(&mut self, id: ClassId, ty: UsedType) -> Result<u32> {
        let next = self.indexes.len() as u32;
        self.indexes.try_reserve(1)?;
        let index = *self.indexes.entry(id).or_insert(next);
        if index == next {
            self.entries.try_push(image::Class { id: id.0, ty }.words())?;
        }
        Ok(index)
    }

    /// `slot` is to point `distance` bytes into the vtable group of the class with this index.
    pub fn add_symbol(&mut self, slot: Offset, class: u32, distance: u32) -> Result {
        self.symbols.try_push(Symbol { slot: slot.0, class, distance }.words())
    }

    /// Gives the symbols and the classes.
    #[inline]
    pub(super) fn finish(&mut self) -> (&[[u64; 2]], &[[u64; 2]]) {
        // A class and its primary virtual base both write the slot that they share.
        if !self.symbols.is_empty() {
            self.symbols.sort_unstable();
            self.symbols.dedup();
        }
        (&self.symbols, &self.entries)
    }
}
