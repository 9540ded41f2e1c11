//! The schemas that snapshots carry, cut from the generated files' own when first needed.
#![allow(unsafe_code)]

use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
    },
    types::tables::Type,
};
use hpvm_format::{
    WORD,
    header::MAX_SCHEMA_SIZE,
    schema::{self as stored, Description, Kind, Record, Rule, Schema, TypeId},
};
use std::{
    collections::HashSet,
    ffi::c_void,
    sync::atomic::{AtomicPtr, Ordering},
};

/// What the widest vector instructions need of an array of numbers.
pub const MAX_STORAGE_ALIGN: usize = 64;

/// The same for all of one file's entries for a type, and different for the types of a library that is loaded anew.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity(Address, TypeId);

/// What follows from a root's type alone.
pub struct Described {
    /// What a snapshot of it says, unless its tables name other types too.
    pub bytes: Vec<u8>,
    /// A root on the tracked heap is restored there. Any other root is restored by `new`, so that
    /// its snapshot is the same wherever it lies, and a sender has no say in how it is freed.
    pub keeps_origin: bool,
    /// A pointer may lead to something that the root lies in.
    pub may_be_a_part: bool,
    /// If it owns all that it reaches, and copying that needs nothing but the buffer: the largest
    /// alignment that any part of it is given there.
    pub piece_align: Option<usize>,
}

/// Gives what `slot` points to, which `make` fills in once and for good.
///
/// # Safety
/// `slot` is static, starts as null, and is only used here, with one `T`.
#[inline(always)]
unsafe fn once<T>(slot: *mut *mut c_void, make: impl FnOnce() -> Result<T>) -> Result<&'static T> {
    // SAFETY: the caller's promise.
    unsafe {
        let slot = AtomicPtr::from_ptr(slot);
        slot.load(Ordering::Acquire).cast::<T>().as_ref().map_or_else(|| fill(slot, make), Ok)
    }
}

/// # Safety
/// As for `once`.
#[cold]
#[inline(never)]
unsafe fn fill<T>(
    slot: &AtomicPtr<c_void>,
    make: impl FnOnce() -> Result<T>,
) -> Result<&'static T> {
    // SAFETY: the caller's promise. The loser of a race frees its own copy, which nothing has seen.
    unsafe {
        let made = Box::into_raw(Box::new(make()?));
        Ok(
            match slot.compare_exchange(
                std::ptr::null_mut(),
                made.cast(),
                Ordering::AcqRel,
                Ordering::Acquire,
            ) {
                Ok(_) => &*made,
                Err(other) => {
                    drop(Box::from_raw(made));
                    &*other.cast()
                }
            },
        )
    }
}

impl Type {
    /// Its file's schema, and its place there.
    pub fn in_schema(self) -> Result<(&'static Schema, TypeId)> {
        let file = self.raw().file;
        // SAFETY: each entry points to its file, whose schema is a literal of this size.
        let schema = unsafe {
            once(&raw mut (*file).decoded, || {
                let bytes = Address::of((*file).schema).bytes((*file).schema_size as usize);
                Schema::decode(bytes)
                    .map_err(|_| Error::internal("a generated schema cannot be read"))
            })
        };
        Ok((schema?, TypeId(self.raw().schema_index)))
    }

    pub fn stored(self) -> Result<&'static stored::Type> {
        self.in_schema().map(|(schema, id)| &schema[id])
    }

    pub fn identity(self) -> Result<Identity> {
        self.in_schema().map(|(schema, id)| Identity(Address::of(schema), id))
    }

    /// As a root.
    #[inline(always)]
    pub fn described(self) -> Result<&'static Described> {
        let make = move || {
            let (file, id) = self.in_schema()?;
            let own = file.extract(&[id]).description.schema;
            Ok(Described {
                bytes: describe(&[self])?,
                piece_align: piece_align(self),
                keeps_origin: own.root_is_known_by_allocation(),
                may_be_a_part: own
                    .types
                    .iter()
                    .any(|ty| matches!(ty.kind, Kind::Pointer { .. } | Kind::Shared { .. }))
                    && own.types.iter().any(|ty| {
                        matches!(ty.kind, Kind::Pointer { target: None, .. })
                            || ty.links().contains(&&TypeId::ROOT)
                    }),
            })
        };
        // SAFETY: the state is static.
        unsafe { once(&raw mut (*self.raw().state).described, make) }
    }
}

fn piece_align(root: Type) -> Option<usize> {
    let (mut pending, mut seen, mut align) = (vec![root], HashSet::new(), WORD);
    while let Some(ty) = pending.pop() {
        align = align.max(match ty.kind() {
            abi::HPVM_DC_POINTER
            | abi::HPVM_DC_CODE_POINTER
            | abi::HPVM_DC_VTABLE_POINTER
            | abi::HPVM_DC_UNKNOWN
            | abi::HPVM_DC_PATH
            | abi::HPVM_DC_SHARED_COUNT
            | abi::HPVM_DC_WEAK_COUNT => return None,
            abi::HPVM_DC_STORAGE => MAX_STORAGE_ALIGN,
            _ => ty.align(),
        });
        let calls_back = ty.binding().is_some_and(|own| {
            own.hook.is_some() || own.less.is_some() || own.hash.is_some() || own.extent.is_some()
        });
        let is_packed = ty.members().any(|member| {
            member.ty.needs_fixup() && (member.offset % WORD != 0 || ty.size() % WORD != 0)
        });
        // Its gaps are cleared as soon as its arrays have been met.
        let is_sparse = matches!(
            ty.stored().ok()?.kind,
            Kind::Record(Record { rule: Some(Rule::Sparse(_)), .. })
        );
        if calls_back || is_packed || is_sparse {
            return None;
        }
        let parts = ty.members().map(|member| member.ty).chain(ty.element());
        pending.extend(parts.filter(|part| seen.insert(part.entry())));
    }
    Some(align)
}

/// The encoded description of these types, which may come from several files.
#[cold]
pub fn describe(used: &[Type]) -> Result<Vec<u8>> {
    let used = used.iter().map(|ty| ty.in_schema()).collect::<Result<Vec<_>>>()?;
    let description = match used.first() {
        Some(&(file, _)) if used.iter().all(|&(other, _)| std::ptr::eq(file, other)) => {
            file.extract(&used.iter().map(|&(_, id)| id).collect::<Vec<_>>()).description
        }
        _ => merge(&used),
    };
    let bytes = description.encode();
    if bytes.len() > MAX_SCHEMA_SIZE {
        return Err(Error::new(
            Code::TooLarge,
            "the description of the graph's types would pass the limit of 16 MiB; snapshot a part of it",
        ));
    }
    Ok(bytes)
}

fn merge(used: &[(&'static Schema, TypeId)]) -> Description {
    let (mut all, mut shifts) = (Schema::default(), Vec::<(&Schema, u32)>::new());
    let mut starts = Vec::new();
    for &(file, id) in used {
        let known =
            shifts.iter().find(|&&(other, _)| std::ptr::eq(file, other)).map(|&(_, shift)| shift);
        let shift = known.unwrap_or_else(|| all.append(file));
        shifts.extend(known.is_none().then_some((file, shift)));
        starts.push((shift + id.0) as usize);
    }
    let (merged, ids) = all.minimized();
    merged.extract(&starts.into_iter().map(|start| ids[start]).collect::<Vec<_>>()).description
}
