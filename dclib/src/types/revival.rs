//! The program's own functions that `restore` allocates, constructs and destroys objects with.
#![allow(unsafe_code)]

use super::tables::Type;
use crate::base::{
    abi,
    address::Address,
    program::{ProgramMemory, ProgramMemoryMut},
};
use std::ffi::c_void;

/// Allocates and frees as some `new` or allocator does. It comes from a generated table, or straight from
/// C as an argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MemoryFunction(
    pub(super) unsafe extern "C" fn(*mut c_void, usize, usize) -> *mut c_void,
);

/// What generated code has of those for one type.
#[derive(Clone, Copy, Default)]
pub struct Revival(abi::hpvm_dc_revival);

/// Two addresses may be the same function, which only costs a second plan.
impl PartialEq for MemoryFunction {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Eq for MemoryFunction {}

impl MemoryFunction {
    /// Null if memory has run out.
    #[inline]
    pub fn allocate(self, size: usize, align: usize) -> Address {
        // SAFETY: given no block, it only allocates.
        Address::of(unsafe { self.0(std::ptr::null_mut(), size, align) })
    }

    /// # Safety
    /// `block` came from `allocate` with this size and alignment, and nothing uses it afterwards.
    #[inline]
    pub unsafe fn free(self, block: Address, size: usize, align: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0(block.pointer(), size, align) };
    }
}

impl Revival {
    /// It has nothing in it unless the type's file calls `restore`.
    pub fn of(ty: Type) -> Self {
        let file = ty.raw().file;
        // SAFETY: the file has one for each entry of its table, or none.
        unsafe {
            if (*file).revivals.is_null() {
                return Self::default();
            }
            Self(*(*file).revivals.offset(std::ptr::from_ref(ty.raw()).offset_from((*file).types)))
        }
    }

    /// Takes what it lacks from `more`, which is for the same type.
    pub fn or(self, Self(more): Self) -> Self {
        let known = self.0;
        Self(abi::hpvm_dc_revival {
            memory: known.memory.or(more.memory),
            array_memory: known.array_memory.or(more.array_memory),
            destroy: known.destroy.or(more.destroy),
            hash: known.hash.or(more.hash),
            make_control: known.make_control.or(more.make_control),
            construct: known.construct.or(more.construct),
            destruction: known.destruction.max(more.destruction),
        })
    }

    /// Of a container's storage, or of an object from `new`.
    pub fn memory(self) -> Option<MemoryFunction> {
        self.0.memory.map(MemoryFunction)
    }

    /// Of a class that has its own `new[]`.
    pub fn array_memory(self) -> Option<MemoryFunction> {
        self.0.array_memory.map(MemoryFunction)
    }

    /// `None` if generated code cannot name the type.
    pub fn has_destructor(self) -> Option<bool> {
        (self.0.destruction != abi::HPVM_DC_UNNAMED)
            .then_some(self.0.destruction == abi::HPVM_DC_NONTRIVIAL)
    }

    /// Of an element's key, in the hash table `table`.
    pub fn hash(self, _: ProgramMemory) -> Option<impl Fn(Address, Address) -> usize> {
        let hash = self.0.hash?;
        // SAFETY: the token vouches for the table and its element.
        Some(move |table: Address, element: Address| unsafe {
            hash(table.pointer(), element.pointer())
        } as usize)
    }

    /// Constructs an object in the room at `at`. `None` if generated code has no constructor.
    pub fn construct(self, _: &mut ProgramMemoryMut, at: Address) -> Option<()> {
        // SAFETY: the token vouches for the room.
        self.0.construct.map(|construct| unsafe { construct(at.pointer()) })
    }

    /// For the functions that take an object, whose caller vouches for that.
    pub fn raw(self) -> abi::hpvm_dc_revival {
        self.0
    }
}
