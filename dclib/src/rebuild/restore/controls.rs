//! Control blocks, made by the program's own library, that destroy and free restored objects.
#![allow(unsafe_code)]

use super::deleters::{self, Kind, OF_OWNED, Owned};
use crate::{
    base::{
        address::Address,
        error::{Error, Result, TryGrow},
        program::ProgramMemoryMut,
    },
    types::{
        controls::READ_RESTORED,
        revival::{MemoryFunction, Revival},
    },
};
use hpvm_format::{
    containers::shared::{self, Counts},
    schema::ControlLibrary,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Owns control blocks, and frees them unless they are handed over.
pub struct Controls {
    /// By number; null for one that is not needed.
    made: Vec<Address>,
    /// The references that those have.
    references: Vec<Arc<Owned>>,
    /// By the start of its objects: each that several control blocks may have.
    joint: FxHashMap<Address, Arc<Owned>>,
    /// What frees a control block.
    operator_new: Option<MemoryFunction>,
}

/// The objects in one of the new graph's blocks.
#[derive(Clone, Copy)]
pub struct Objects {
    pub start: Address,
    pub kind: Kind,
    /// Whether several control blocks have them.
    pub is_joint: bool,
}

impl Controls {
    pub fn new(count: usize, operator_new: Option<MemoryFunction>) -> Result<Self> {
        let (mut made, references, joint): (Vec<_>, _, _) = Default::default();
        made.try_grow_to(count, Address::NULL)?;
        READ_RESTORED.get_or_init(|| deleters::read);
        Ok(Self { made, references, joint, operator_new })
    }

    #[inline(always)]
    pub fn address(&self, number: usize) -> Address {
        self.made[number]
    }

    /// `pointer` is for a `shared_ptr` of `library`.
    #[inline]
    pub fn make(
        &mut self,
        number: usize,
        (pointer, library): (Revival, ControlLibrary),
        counts: Counts,
        objects: Option<Objects>,
    ) -> Result {
        let make = pointer.raw().make_control;
        let make = make.ok_or_else(|| Error::internal("no control block can be made"))?;
        let direct = objects.filter(|own| !own.is_joint && own.kind.count == 1);
        let (deleter, given) = match (objects, direct.and_then(|own| own.kind.deleter())) {
            (Some(objects), Some(deleter)) => (deleter, objects.start),
            (Some(objects), None) => (OF_OWNED, self.add_reference(objects)?),
            (None, _) => (OF_OWNED, Address::NULL),
        };
        // SAFETY: if it fails it calls the deleter, so that gets its pointer only afterwards.
        let control = Address::of(unsafe { make(std::ptr::null_mut(), Some(deleter)) });
        if control.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        self.made[number] = control;
        // SAFETY: it is a control block of that library, which nothing else has yet.
        let mut memory = unsafe { ProgramMemoryMut::new() };
        memory.write(control + shared::function_and_pointer(library)[1], given);
        counts.write(&mut memory, library, control);
        Ok(())
    }

    fn add_reference(&mut self, Objects { start, kind, is_joint }: Objects) -> Result<Address> {
        self.joint.try_reserve(1)?;
        let new = || Owned::new(start, kind);
        let owned =
            if is_joint { self.joint.entry(start).or_insert_with(new).clone() } else { new() };
        let address = Address::of(Arc::as_ptr(&owned));
        self.references.try_push(owned).map(|()| address)
    }

    /// The program owns the control blocks from now on, and they own their objects. Those are whole,
    /// and their `Allocations` are handed over next.
    pub fn hand_over(mut self) {
        self.made.clear();
        for owned in self.references.drain(..) {
            owned.take_over();
            std::mem::forget(owned);
        }
    }
}

impl Drop for Controls {
    fn drop(&mut self) {
        for &control in self.made.iter().filter(|control| !control.is_null()) {
            // SAFETY: no pointer has been handed over. The block is from `new`, and holds two words.
            self.operator_new.inspect(|memory| unsafe { memory.free(control, 0, 1) });
        }
    }
}
