//! The containers whose copying is not inlined. Each `Core` here is a layout that hetero-dc has
//! checked against the user's standard library.
//!
//! A `Task` handed to these modules names one live container, which is the user's promise.
#![allow(unsafe_code)]

mod chain;
mod deque;
mod hash;
mod keys;
mod nodes;
mod path;
mod sequence;
mod sparse;
mod tree;

pub use keys::Keyed;

use super::{Pass, output::Task};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result},
    },
    types::{schemas::MAX_STORAGE_ALIGN, tables::Type},
};

impl Pass {
    pub fn copy_container(&mut self, container: Task) -> Result {
        match container.ty.kind() {
            abi::HPVM_DC_BIT_VECTOR => self.copy_bit_vector(container),
            abi::HPVM_DC_RANGE => self.copy_range(container),
            abi::HPVM_DC_PATH => self.copy_path(container),
            abi::HPVM_DC_SHARED_COUNT | abi::HPVM_DC_WEAK_COUNT => self.copy_control(container),
            abi::HPVM_DC_DEQUE => self.copy_deque(container),
            abi::HPVM_DC_LIST => self.copy_list(container),
            abi::HPVM_DC_FORWARD_LIST => self.copy_forward_list(container),
            abi::HPVM_DC_TREE => self.copy_tree(container),
            abi::HPVM_DC_HASH => self.copy_hash_table(container),
            _ => Err(Error::new(
                Code::BadObject,
                format!(
                    "the graph holds {}, a `{}`, which cannot be copied; mark it HPVM_SKIP",
                    self.path_to(container.ty),
                    container.ty.name()
                ),
            )),
        }
    }

    /// Copies the `count` elements that the pointer `storage` owns. Numbers are aligned for the
    /// widest vector instructions, so that the layout does not depend on compiler flags.
    pub fn copy_storage(&mut self, storage: Task, count: i64) -> Result {
        let ty = storage.ty.required_element()?;
        let count = usize::try_from(count).map_err(|_| self.broken(storage.ty))?;
        // SAFETY: see the top of the file.
        let from: Address = unsafe { storage.from.read() };
        let len = count.saturating_mul(ty.size());
        let mut elements = Task { ty, at: Offset::NULL, from, count };
        if len > 0 {
            self.out.align = self.out.align.max(ty.align());
            let align = (1 << len.ilog2()).clamp(16, MAX_STORAGE_ALIGN).max(ty.align());
            self.out.add_fence()?;
            elements.at = self.out.reserve_at_multiple(count, ty.size(), align)?;
        }
        self.out.point(storage.at, elements.at)?;
        if from.is_null() {
            // A hook's empty sparse matrix has no index, and its copy needs one.
            self.out.bytes(elements.at, len).fill(0);
            return Ok(());
        }
        self.copy_elements(elements)
    }

    fn copy_elements(&mut self, elements: Task) -> Result {
        if self.out.is_aliased(elements.ty) {
            self.claim(elements)?;
        }
        if elements.count > 0 { self.fill(elements) } else { Ok(()) }
    }

    fn broken(&self, container: Type) -> Error {
        Error::new(
            Code::BadObject,
            format!(
                "{} is not a valid container: it is uninitialized, destroyed, or being changed by \
                 another thread; snapshot only live objects that hold still",
                self.path_to(container)
            ),
        )
    }
}

/// Turns the zeros where `ty` has containers into empty containers, and gives it its vtables.
///
/// # Safety
/// `to` is writable room for a `ty`, and `original` is one.
pub unsafe fn make_empty(ty: Type, to: Address, original: Address) {
    if !ty.needs_fixup() {
        return;
    }
    // SAFETY: the caller's promise; each offset lies within its kind's core.
    unsafe {
        let set = |offset: usize, value: Address| {
            (to + offset).pointer::<Address>().write_unaligned(value)
        };
        match (ty.kind(), ty.element()) {
            (abi::HPVM_DC_VTABLE_POINTER, _) => set(0, original.read()),
            (abi::HPVM_DC_LIST, _) => [0, 8].into_iter().for_each(|link| set(link, to)),
            (abi::HPVM_DC_TREE, _) if ty.is(abi::HPVM_DC_LIBCXX) => set(0, to + 8),
            // libc++'s other containers are empty when they are zero.
            _ if ty.is(abi::HPVM_DC_LIBCXX) => {}
            (abi::HPVM_DC_STRING, _) => set(0, to + 16),
            (abi::HPVM_DC_PATH, _) => {
                set(0, to + 16);
                set(path::COMPONENTS, path::FILENAME);
            }
            (abi::HPVM_DC_TREE, _) => [16, 24].into_iter().for_each(|link| set(link, to)),
            (abi::HPVM_DC_HASH, _) => hash::make_gnu_empty(to),
            (abi::HPVM_DC_ARRAY, Some(element)) => {
                for offset in (0..ty.count()).map(|index| index * element.size()) {
                    make_empty(element, to + offset, original + offset);
                }
            }
            _ => {
                // Of members that share their room, a zero discriminant selects the first.
                let mut previous = None;
                for member in ty.members() {
                    let is_alternative = previous.replace(member.offset) == Some(member.offset);
                    if ty.kind() != abi::HPVM_DC_MANAGED || !is_alternative {
                        make_empty(member.ty, to + member.offset, original + member.offset);
                    }
                }
            }
        }
    }
}
