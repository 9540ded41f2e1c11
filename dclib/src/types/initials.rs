//! The default member initializers and default constructors that each file's generated code has registered.
#![allow(unsafe_code)]

use super::{
    forms::{Outcome, with_cause},
    graph::Graph,
    tables::{Root, Type},
};
use crate::base::{
    abi,
    address::Address,
    os::lock::{ForkLock, Lock},
};
use std::{
    ffi::{CStr, c_char, c_void},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

#[derive(Clone, Copy)]
pub struct Initializer(&'static abi::hpvm_dc_initial);

// SAFETY: the table is constant.
unsafe impl Send for Initializer {}

static REGISTRY: Lock<Vec<Initializer>> = Lock::new(Vec::new());
pub static LOCK: &dyn ForkLock = &REGISTRY;
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// # Safety
/// `table` is a generated one of `count` entries, and stays loaded until its file is unregistered.
pub unsafe fn register(table: *const abi::hpvm_dc_initial, count: usize) {
    // SAFETY: the caller's promise.
    let all = unsafe { std::slice::from_raw_parts(table, count) };
    REGISTRY.with(|registry| registry.extend(all.iter().map(Initializer)));
    CHANGES.fetch_add(1, Relaxed);
}

pub fn unregister(file: Address) {
    REGISTRY.with(|registry| registry.retain(|own| own.record().schema_entry().0 != file));
    CHANGES.fetch_add(1, Relaxed);
}

pub fn all() -> Vec<Initializer> {
    REGISTRY.with(|registry| registry.clone())
}

/// How often the list has changed.
pub fn changes() -> u64 {
    CHANGES.load(Relaxed)
}

fn text(pointer: *const c_char) -> Option<&'static str> {
    // SAFETY: the table's strings are literals.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str().unwrap_or_default())
}

impl Initializer {
    pub fn record(self) -> Type {
        // SAFETY: it is an entry of its file's table.
        unsafe { Type::from_raw(self.0.record) }
    }

    /// `None` for the default constructor.
    pub fn field(self) -> Option<&'static str> {
        text(self.0.field)
    }

    /// Why it cannot be run, if that is so.
    pub fn excuse(self) -> Option<&'static str> {
        text(self.0.excuse).filter(|_| self.0.lend.is_none())
    }

    pub fn reads(self, other: &str) -> bool {
        text(self.0.reads).is_some_and(|all| all.split_whitespace().any(|own| own == other))
    }

    /// A class may turn out to have no default constructor, which is no fault.
    pub fn is_absent(self) -> bool {
        self.0.lend.is_none() && self.0.excuse.is_null() && self.0.field.is_null()
    }

    /// Has the program make its object, and gives that to `work`, which must not panic.
    pub fn with_object<T, F: FnOnce(Graph) -> T>(self, work: F) -> Outcome<T> {
        type Call<T, F> = (Root, Option<F>, Option<T>);
        unsafe extern "C" fn show<T, F: FnOnce(Graph) -> T>(
            call: *mut c_void,
            object: *const c_void,
        ) {
            // SAFETY: `with_object` passes its `Call`, and generated code a live object of the root's type.
            let ((_, work, result), graph) = unsafe {
                let call = &mut *call.cast::<Call<T, F>>();
                let graph = Graph::new(Address::of(object), call.0);
                (call, graph)
            };
            *result = work.take().map(|work| work(graph));
        }
        // SAFETY: it is a part of the entry.
        let mut call: Call<T, F> = (unsafe { Root::from_raw(&self.0.made) }, Some(work), None);
        with_cause(|why| {
            let context = (&raw mut call).cast();
            // SAFETY: the function only passes the context on. Without one, the entry has the object.
            unsafe {
                match self.0.lend {
                    Some(lend) => _ = lend(Some(show::<T, F>), context, why),
                    None => show::<T, F>(context, (&raw const self.0.number).cast()),
                }
            }
            call.2
        })
    }
}
