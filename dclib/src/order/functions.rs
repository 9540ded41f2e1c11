//! The hashes and comparisons of the whole process, as each file's generated code has registered them.

use crate::{
    base::{
        abi,
        address::Address,
        os::lock::{ForkLock, Lock},
        program::ProgramMemory,
    },
    types::tables::Type,
};
use std::{
    ffi::c_void,
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

/// One type of container.
#[derive(Clone, Copy)]
pub struct Keys(&'static abi::hpvm_dc_keys);

// SAFETY: the table is constant.
unsafe impl Send for Keys {}

/// A copy of one container's hash or comparison.
pub struct Function {
    functions: abi::hpvm_dc_key_functions,
    held: *mut c_void,
}

static REGISTRY: Lock<Vec<Keys>> = Lock::new(Vec::new());
pub static LOCK: &dyn ForkLock = &REGISTRY;
static CHANGES: AtomicU64 = AtomicU64::new(0);
static CONCERNS_WRITER: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `table` is a generated one of `count` entries, and stays loaded until its file is unregistered.
pub unsafe fn register(table: *const abi::hpvm_dc_keys, count: usize) {
    // SAFETY: the caller's promise.
    let all = unsafe { std::slice::from_raw_parts(table, count) };
    let usable = all.iter().filter(|keys| keys.functions.call.is_some()).map(Keys);
    REGISTRY.with(|registry| {
        registry.extend(usable.clone());
        CONCERNS_WRITER.store(registry.iter().any(|keys| keys.concerns_writer()), Relaxed);
        CHANGES.fetch_add(usable.filter(|keys| !keys.is_for_migration()).count() as u64, Relaxed);
    });
}

pub fn unregister(file: Address) {
    REGISTRY.with(|registry| {
        let gone = registry.extract_if(.., |keys| keys.file() == file);
        CHANGES.fetch_add(gone.filter(|keys| !keys.is_for_migration()).count() as u64, Relaxed);
    });
}

pub fn all() -> Vec<Keys> {
    REGISTRY.with(|registry| registry.clone())
}

/// How often the list has changed, but for what only migration needs. It is zero in a program that has
/// no other such container.
#[inline(always)]
pub fn changes() -> u64 {
    CHANGES.load(Relaxed)
}

#[inline(always)]
pub fn any_concerns_writer() -> bool {
    CONCERNS_WRITER.load(Relaxed)
}

impl Keys {
    pub fn ty(self) -> Type {
        // SAFETY: it is an entry of its file's table.
        unsafe { Type::from_raw(self.0.type_) }
    }

    pub fn file(self) -> Address {
        self.ty().schema_entry().0
    }

    pub fn is(self, flag: abi::hpvm_dc_key_flag) -> bool {
        self.0.flags & flag != 0
    }

    pub fn is_for_migration(self) -> bool {
        self.is(abi::HPVM_DC_KEYS_FOR_MIGRATION)
    }

    pub fn concerns_writer(self) -> bool {
        self.is(abi::HPVM_DC_KEYS_FLAT_ADDRESSES)
    }

    /// The offsets of its headers, the keys' first.
    pub fn headers(self) -> impl Iterator<Item = usize> {
        self.0.headers.iter().take(self.0.header_count as usize).map(|&offset| offset as usize)
    }

    /// Of a flat container whose elements only start with their keys.
    pub fn key_size(self) -> Option<usize> {
        Some(self.0.headers[1] as usize).filter(|&size| self.0.header_count == 1 && size > 0)
    }

    /// The bytes of the container that its function has.
    pub fn state(self) -> Range<usize> {
        self.0.state_offset as usize..(self.0.state_offset + self.0.state_size) as usize
    }

    /// `None` if copying it has thrown.
    pub fn function(self, _: ProgramMemory, container: Address) -> Option<Function> {
        let functions = self.0.functions;
        // SAFETY: the token vouches for the container.
        let held = unsafe { functions.hold?(container.pointer(), std::ptr::null_mut()) };
        (!held.is_null()).then(|| Function { functions, held })
    }
}

impl Function {
    /// The hash of `left`, or 1 if that comes before `right`. `None` if it has thrown.
    #[inline]
    pub fn call(&self, _: ProgramMemory, left: Address, right: Address) -> Option<usize> {
        let (call, mut result) = (self.functions.call?, 0);
        // SAFETY: the token vouches for the keys.
        let is_done = unsafe { call(self.held, left.pointer(), right.pointer(), &raw mut result) };
        (is_done != 0).then_some(result as usize)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: the same function has made the copy.
        let _ = self.functions.hold.map(|hold| unsafe { hold(std::ptr::null(), self.held) });
    }
}
