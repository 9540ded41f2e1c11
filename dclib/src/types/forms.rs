//! The `stored_as` of each type, as each file's generated code has registered it.
#![allow(unsafe_code)]

use super::{
    graph::Graph,
    stored::StoredSchema,
    tables::{Root, Type},
};
use crate::base::{
    abi,
    address::Address,
    error::{Code, Error, Result},
    os::lock::{ForkLock, Lock},
    program::{ProgramMemory, ProgramMemoryMut},
};
use hpvm_format::{
    image::Image,
    schema::{Closeness, TypeId, likeness, printable},
    validate::Trust,
};
use std::{
    ffi::{CStr, c_char, c_void},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// One that comes straight from C is the promise that it is an entry of generated code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Form(&'static abi::hpvm_dc_form);

// SAFETY: the table is constant.
unsafe impl Send for Form {}
// SAFETY: likewise.
unsafe impl Sync for Form {}

/// Owns a stored form on the program's heap.
pub struct Stored(Form, Address);

/// What the program's function has said of its failure.
pub type Outcome<T> = std::result::Result<T, String>;

static REGISTRY: Lock<Vec<Form>> = Lock::new(Vec::new());
pub static LOCK: &dyn ForkLock = &REGISTRY;
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// # Safety
/// `table` is a generated one of `count` entries, and stays loaded until its file is unregistered.
pub unsafe fn register(table: *const abi::hpvm_dc_form, count: usize) {
    // SAFETY: the caller's promise.
    let all = unsafe { std::slice::from_raw_parts(table, count) };
    REGISTRY.with(|registry| registry.extend(all.iter().map(Form).filter(|own| own.is_usable())));
    CHANGES.fetch_add(1, Relaxed);
}

pub fn unregister(file: Address) {
    REGISTRY.with(|registry| registry.retain(|form| form.ty().schema_entry().0 != file));
    CHANGES.fetch_add(1, Relaxed);
}

/// The program's for a `Rebuilt` type of the snapshot. The one in the `reader`'s own file is preferred.
pub fn of_stored(stored: &StoredSchema, id: TypeId, reader: Root) -> Result<Form> {
    let (file, schema) = (reader.ty().schema_entry().0, stored.checker.schema());
    let key = (id, file, CHANGES.load(Relaxed));
    if let Some(&form) = stored.forms.borrow().get(&key) {
        return Ok(Form(form));
    }
    let mut best: Option<((Closeness, bool), Form)> = None;
    for form in REGISTRY.with(|registry| registry.clone()) {
        let Some(found) = likeness((schema, id), form.ty().in_schema()?) else { continue };
        let fit = (found.closeness, form.ty().schema_entry().0 == file);
        best = best.filter(|&(known, _)| known >= fit).or(Some((fit, form)));
    }
    let (_, form) = best.ok_or_else(|| {
        Error::new(
            Code::UnknownClass,
            format!(
                "the snapshot has a `{}`, and this program has no stored_as that gives it the same \
                 stored type; include the specialization in the file that reads the snapshot",
                schema.name(id)
            ),
        )
    })?;
    stored.forms.borrow_mut().insert(key, form.0);
    Ok(form)
}

/// The way from the root to the object at `room`, for a message.
#[cold]
pub fn field_at(image: &Image, room: usize) -> Result<String> {
    let checker = &StoredSchema::of(image)?.checker;
    Ok(checker.path_to(image, &checker.survey(image, Trust::Own)?, room))
}

/// For a call that cannot serve rebuilt objects. `problem` goes on from the mention of one.
#[inline]
pub fn refuse_any(image: &Image, problem: &str) -> Result {
    if !image.has_forms() {
        return Ok(());
    }
    let checker = &StoredSchema::of(image)?.checker;
    let Some(first) = checker.stored_forms(image).next() else { return Ok(()) };
    let (field, name) = (field_at(image, first.room)?, checker.schema().name(first.ty));
    Err(Error::new(
        Code::Unsupported,
        format!("`{field}` is a `{name}`, which is rebuilt from a stored form, {problem}"),
    ))
}

/// Gives `call` the room for a cause, and takes `None` for a failure.
pub(super) fn with_cause<T>(call: impl FnOnce(*mut c_char) -> Option<T>) -> Outcome<T> {
    let mut why = [0_u8; abi::HPVM_DC_CAUSE_SIZE as usize];
    call(why.as_mut_ptr().cast()).ok_or_else(|| {
        printable(&CStr::from_bytes_until_nul(&why).unwrap_or_default().to_string_lossy())
    })
}

impl Form {
    fn root(self) -> Root {
        // SAFETY: it is a part of the entry.
        unsafe { Root::from_raw(&self.0.root) }
    }

    /// Whether its file has given it functions.
    pub fn is_usable(self) -> bool {
        self.0.store.is_some()
    }

    /// This one, or else another file's for the same type.
    pub fn usable(self) -> Option<Self> {
        let same = |all: &mut Vec<Self>| all.iter().copied().find(|own| own.ty() == self.ty());
        if self.is_usable() { Some(self) } else { REGISTRY.with(same) }
    }

    /// Of the rebuilt objects.
    pub fn ty(self) -> Type {
        self.root().ty()
    }

    /// The objects that its `rebuild` may look at have a lower one, unless they lead back to its own.
    pub fn rank(self) -> u32 {
        self.0.rank
    }

    /// For copying what lies at `object`, with this type as the start of any message.
    pub fn graph(self, _: ProgramMemory, object: Address) -> Graph {
        // SAFETY: the token vouches for the object.
        unsafe { Graph::new(object, self.root()) }
    }

    /// Without an `object`, the stored value is empty.
    pub fn store(self, _: ProgramMemory, object: Option<Address>) -> Outcome<Stored> {
        with_cause(|why| {
            // SAFETY: the token vouches for the object.
            let form = unsafe { self.0.store?(object.unwrap_or_default().pointer(), why) };
            (!form.is_null()).then(|| Stored(self, Address::of(form)))
        })
    }

    pub fn rebuild(self, _: &mut ProgramMemoryMut, room: Address, form: Address) -> Outcome<()> {
        // SAFETY: the token vouches for the form, and for room that holds no object.
        with_cause(|why| unsafe {
            (self.0.rebuild?(room.pointer(), form.pointer(), why) != 0).then_some(())
        })
    }

    pub fn destroy(self, _: &mut ProgramMemoryMut, object: Address) {
        // SAFETY: the token vouches for the object.
        self.0.destroy.inspect(|destroy| unsafe { destroy(object.pointer()) });
    }

    /// Whether the objects are containers whose elements `each_element` gives.
    pub fn has_elements(self) -> bool {
        self.0.each_element.is_some()
    }

    /// Whether those are laid out like the elements of the vector that is stored.
    pub fn has_stored_elements(self) -> bool {
        self.0.has_stored_elements != 0
    }

    /// `visit` must not panic.
    pub fn each_element<F: FnMut(Address)>(self, _: ProgramMemory, object: Address, mut visit: F) {
        unsafe extern "C" fn call<F: FnMut(Address)>(visit: *mut c_void, element: *const c_void) {
            // SAFETY: it is the closure below, which nothing else uses meanwhile.
            unsafe { (*visit.cast::<F>())(Address::of(element)) }
        }
        if let Some(each) = self.0.each_element {
            // SAFETY: the token vouches for the object.
            unsafe { each(object.pointer(), Some(call::<F>), (&raw mut visit).cast()) }
        }
    }

    /// For a form that is from `new`, and that nothing else has.
    pub fn release(self, _: &mut ProgramMemoryMut, form: Address) {
        drop(Stored(self, form));
    }
}

impl Stored {
    pub fn address(&self) -> Address {
        self.1
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        // SAFETY: it owns the form.
        self.0.0.release.inspect(|release| unsafe { release(self.1.pointer()) });
    }
}
