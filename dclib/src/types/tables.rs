//! Safe views of the constant tables that hetero-dc generates, and of the functions in them.
//!
//! A `Root` comes straight from C as an argument, and a `Class` from `Class::table`. Either is the promise
//! that it is an entry of generated code that stays loaded. All else is reached from those.
#![allow(unsafe_code)]

use super::numbers::{self, TypeNumber};
use crate::{
    base::{
        abi,
        address::Address,
        error::{Error, Result},
        program::ProgramMemory,
    },
    heap::{Tag, TagId},
};
use hpvm_format::schema::{ControlLibrary, Hashes, Library, Schema, Shape, TypeId, fingerprint};
use std::{
    borrow::Cow,
    collections::HashMap,
    ffi::{CStr, c_char, c_void},
    sync::atomic::{
        AtomicPtr, AtomicU32, AtomicU64,
        Ordering::{self, Relaxed},
    },
};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Type(&'static abi::hpvm_dc_type);

#[derive(Clone, Copy)]
pub struct Member {
    pub offset: usize,
    pub ty: Type,
    raw: &'static abi::hpvm_dc_member,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Root(&'static abi::hpvm_dc_root);

#[derive(Clone, Copy)]
pub struct Class(&'static abi::hpvm_dc_class);

// SAFETY: the tables are constant, but for atomics.
unsafe impl Send for Class {}

/// A file's schema. The lists are empty unless other files' have been joined to it.
struct Decoded {
    schema: Schema,
    /// By the id that was generated.
    ids: Vec<TypeId>,
    /// By type, or zero until it is asked for.
    fingerprints: Vec<AtomicU64>,
}

/// What follows from a root's type alone.
pub struct RootInfo {
    /// What a snapshot of it says, unless its tables name other types too.
    pub description: Vec<u8>,
    /// A root on the tracked heap is restored there. Any other root is restored by `new`, so that
    /// its snapshot is the same wherever it lies, and a sender has no say in how it is freed.
    pub keeps_origin: bool,
    /// A pointer may lead to something that the root lies in.
    pub may_be_a_part: bool,
    /// If it owns all that it reaches, and copying that needs nothing but the buffer: the largest
    /// alignment that any part of it is given there.
    pub piece_align: Option<usize>,
}

fn text(pointer: *const c_char) -> &'static CStr {
    // SAFETY: the tables' strings are literals.
    unsafe { CStr::from_ptr(pointer) }
}

impl Member {
    pub fn name(&self) -> Cow<'static, str> {
        text(self.raw.name).to_string_lossy()
    }
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.fingerprint == other.0.fingerprint
    }
}

impl Type {
    /// # Safety
    /// `raw` is an entry of a generated table.
    #[inline]
    pub unsafe fn from_raw(raw: *const abi::hpvm_dc_type) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { &*raw })
    }

    #[inline]
    pub fn raw(self) -> &'static abi::hpvm_dc_type {
        self.0
    }

    /// Tells apart entries that describe one type, such as the pointers of two fields.
    pub fn entry(self) -> Address {
        Address::of(self.0)
    }

    pub fn name(self) -> Cow<'static, str> {
        text(self.0.name).to_string_lossy()
    }

    #[inline]
    pub fn size(self) -> usize {
        self.0.size as usize
    }

    #[inline]
    pub fn align(self) -> usize {
        self.0.align as usize
    }

    #[inline]
    pub fn kind(self) -> abi::hpvm_dc_kind {
        self.0.kind
    }

    #[inline]
    pub fn is(self, flag: abi::hpvm_dc_flag) -> bool {
        self.0.flags & flag != 0
    }

    pub fn is_scalar(self) -> bool {
        matches!(self.kind(), abi::HPVM_DC_SCALAR | abi::HPVM_DC_BYTE)
    }

    #[inline]
    pub fn count(self) -> usize {
        self.0.count as usize
    }

    #[inline]
    pub fn fingerprint(self) -> u64 {
        self.0.fingerprint
    }

    /// Whether copying its bytes is all that a snapshot does with it.
    #[inline]
    pub fn is_memcpy(self) -> bool {
        self.0.snapshot.is_none()
    }

    /// Whether it has plain data that a function of its own copies.
    #[inline]
    pub fn has_values(self) -> bool {
        self.0.values.is_some()
    }

    #[inline]
    pub fn needs_fixup(self) -> bool {
        self.0.fixup.is_some()
    }

    #[inline]
    pub fn element(self) -> Option<Self> {
        // SAFETY: it is null or another entry.
        unsafe { self.0.element.as_ref() }.map(Self)
    }

    pub fn required_element(self) -> Result<Self> {
        self.element().ok_or_else(|| Error::internal("a container has no element type"))
    }

    pub fn members(self) -> impl DoubleEndedIterator<Item = Member> {
        let members = if self.0.members.is_null() {
            &[]
        } else {
            // SAFETY: a type with members has `count` of them.
            unsafe { std::slice::from_raw_parts(self.0.members, self.count()) }
        };
        members.iter().map(|raw| Member {
            offset: raw.offset as usize,
            // SAFETY: each member's type is another entry.
            ty: unsafe { Self::from_raw(raw.type_) },
            raw,
        })
    }

    #[inline]
    pub fn binding(self) -> Option<&'static abi::hpvm_dc_binding> {
        // SAFETY: it is null or a constant.
        unsafe { self.0.binding.as_ref() }
    }

    #[inline]
    pub fn has_hook(self) -> bool {
        self.binding().is_some_and(|binding| binding.hook.is_some())
    }

    #[inline]
    pub fn has_hash(self) -> bool {
        self.binding().is_some_and(|binding| binding.hash.is_some())
    }

    pub fn has_tag_of_its_own(self) -> bool {
        self.binding().is_some_and(|binding| !binding.tag.is_null())
    }

    /// What the user's function gives for an element of the table whose header lies at `header`. There
    /// is a function only if the keys hold pointers.
    #[inline]
    pub fn hash(self, _: ProgramMemory, header: Address, element: Address) -> Option<u64> {
        let hash = self.binding()?.hash?;
        // SAFETY: the token vouches for the table and its element.
        Some(unsafe { hash(self.container(header).pointer(), element.pointer()) })
    }

    /// The same for a tree's comparison of two elements.
    #[inline]
    pub fn less(self, _: ProgramMemory, header: Address, a: Address, b: Address) -> Option<bool> {
        let less = self.binding()?.less?;
        // SAFETY: the token vouches for the tree and its elements.
        Some(unsafe { less(self.container(header).pointer(), a.pointer(), b.pointer()) } != 0)
    }

    /// The size of `object` with its flexible array, if this type has one. It is negative if the array's
    /// count is, or is unknown.
    #[inline]
    pub fn extent(self, _: ProgramMemory, object: Address) -> Option<i64> {
        let extent = self.binding()?.extent?;
        // SAFETY: the token vouches for the object.
        Some(unsafe { extent(object.pointer()) })
    }

    /// Which container it is the header of. The shape's own fields are not filled in.
    pub fn shape(self) -> Option<Shape> {
        Some(match self.kind() {
            abi::HPVM_DC_UNIQUE => Shape::Unique,
            abi::HPVM_DC_VECTOR => Shape::Vector,
            abi::HPVM_DC_RANGE => Shape::Range,
            abi::HPVM_DC_BIT_VECTOR => Shape::BitVector,
            abi::HPVM_DC_STRING => Shape::String,
            abi::HPVM_DC_DEQUE => Shape::Deque,
            abi::HPVM_DC_LIST => Shape::List,
            abi::HPVM_DC_FORWARD_LIST => Shape::ForwardList,
            abi::HPVM_DC_TREE => Shape::Tree { key_size: 0 },
            abi::HPVM_DC_HASH => {
                Shape::Hash { key_size: 0, hashes: Hashes::Unknown, has_runs: false }
            }
            abi::HPVM_DC_PATH => Shape::Path,
            abi::HPVM_DC_RING => Shape::Ring,
            _ => return None,
        })
    }

    /// Of a container.
    pub fn library(self) -> Library {
        if self.is(abi::HPVM_DC_LIBCXX) { Library::Llvm } else { Library::Gnu }
    }

    /// Of the pointer to a control block.
    #[inline(always)]
    pub fn control_library(self) -> ControlLibrary {
        if self.count() == 0 { self.library().into() } else { ControlLibrary::Boost }
    }

    /// The set or map that has this type's header at `header`.
    pub fn container(self, header: Address) -> Address {
        Address(header.0 - self.count())
    }

    /// What `hpvm_new` labels its blocks with, if generated code can name it.
    #[inline]
    pub fn tag(self) -> Option<TagId> {
        let tag = self.binding().map(|binding| binding.tag).filter(|tag| !tag.is_null());
        // SAFETY: it is the header's tag of this type.
        tag.map(|tag| unsafe { tag_id(tag) })
    }

    /// Its unqualified name, if generated code cannot name it and so it has no tag.
    pub fn local_name(self) -> Option<&'static CStr> {
        self.binding().map(|binding| binding.local_name).filter(|name| !name.is_null()).map(text)
    }

    /// Its file's schema, and its place there.
    pub fn in_schema(self) -> Result<(&'static Schema, TypeId)> {
        let (Decoded { schema, ids, .. }, id) = (self.decoded()?, TypeId(self.0.schema_index));
        Ok((schema, ids.get(id.index()).copied().unwrap_or(id)))
    }

    fn decoded(self) -> Result<&'static Decoded> {
        // SAFETY: each entry points to its file, and this is the field's only use.
        unsafe { once(&raw mut (*self.0.file).decoded, || self.joined_schema()) }
    }

    /// Its file's schema, as that was generated.
    fn generated_schema(self) -> Result<Schema> {
        let file = self.0.file;
        // SAFETY: each entry points to its file, whose schema is a literal of this size.
        let bytes = unsafe { Address::of((*file).schema).bytes((*file).schema_size as usize) };
        Schema::decode(bytes).map_err(|_| Error::internal("a generated schema cannot be read"))
    }

    /// With the classes that other files define.
    #[cold]
    fn joined_schema(self) -> Result<Decoded> {
        let own = self.generated_schema()?;
        if !own.has_elsewhere() {
            return Ok(Decoded { schema: own, ids: Vec::new(), fingerprints: Vec::new() });
        }
        let (files, mut all, mut ranges) = (self.with_definers(), Schema::default(), Vec::new());
        for file in &files {
            let start = all.append(&file.generated_schema()?) as usize;
            ranges.push(start..all.types.len());
        }
        for (file, range) in files.iter().zip(&ranges) {
            let id_of = |class: Self| {
                let index = files.iter().position(|own| own.0.file == class.0.file)?;
                let id = TypeId(ranges[index].start as u32 + class.0.schema_index);
                Some((all[id].name.clone(), id))
            };
            let classes: HashMap<_, _> = file.defined_elsewhere().filter_map(id_of).collect();
            all.complete(range.clone(), |name| classes.get(name).copied());
        }
        let (schema, ids) = all.minimized();
        Ok(Decoded { fingerprints: schema.ids().map(|_| AtomicU64::new(0)).collect(), schema, ids })
    }

    /// The classes that its file points to and only declares, as the linker has found them.
    fn defined_elsewhere(self) -> impl Iterator<Item = Self> {
        let targets = self.file_types().filter_map(Self::element);
        targets.filter(move |target| target.0.file != self.0.file)
    }

    /// Itself, and an entry of each other file that defines such a class for its file or for one of these.
    pub fn with_definers(self) -> Vec<Self> {
        let (mut files, mut next) = (vec![self], 0);
        while let Some(&file) = files.get(next) {
            for class in file.defined_elsewhere() {
                if files.iter().all(|known| known.0.file != class.0.file) {
                    files.push(class);
                }
            }
            next += 1;
        }
        files
    }

    /// All the entries of its file.
    pub fn file_types(self) -> impl Iterator<Item = Self> {
        let file = self.0.file;
        // SAFETY: the file's table has this many entries.
        unsafe { std::slice::from_raw_parts((*file).types, (*file).type_count as usize) }
            .iter()
            .map(Self)
    }

    /// The same for all of a file's entries for one type.
    pub fn schema_entry(self) -> (Address, TypeId) {
        (Address::of(self.0.file), TypeId(self.0.schema_index))
    }

    /// Of the schema that it is the root of. The file keeps it.
    fn cached_fingerprint(self) -> Result<u64> {
        let (schema, id) = self.in_schema()?;
        let known = self.decoded()?.fingerprints.get(id.index());
        let known = known.ok_or_else(|| Error::internal("a root has no fingerprint"))?;
        if known.load(Relaxed) == 0 {
            known.store(fingerprint(schema, id), Relaxed);
        }
        Ok(known.load(Relaxed))
    }

    /// What `make` has given the first time that it succeeded.
    #[inline(always)]
    pub(super) fn cached_root_info(
        self,
        make: impl FnOnce() -> Result<RootInfo>,
    ) -> Result<&'static RootInfo> {
        // SAFETY: the state is static, and this is the field's only use.
        unsafe { once(&raw mut (*self.0.state).described, make) }
    }

    #[inline]
    pub fn number(self) -> Result<TypeNumber> {
        // SAFETY: the state is static, and only used atomically.
        let cached = unsafe { AtomicU32::from_ptr(&raw mut (*self.0.state).number) };
        let mut number = cached.load(Relaxed);
        if number == 0 {
            number = numbers::assign(self.0.fingerprint)?;
            cached.store(number, Relaxed);
        }
        Ok(TypeNumber(number))
    }

    /// True the first time it is asked for each `reason`, a number below 32.
    pub fn first_report(self, reason: u32) -> bool {
        // SAFETY: the state is static, and only used atomically.
        let reported = unsafe { AtomicU32::from_ptr(&raw mut (*self.0.state).reported) };
        reported.fetch_or(1 << reason, Relaxed) & 1 << reason == 0
    }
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

/// # Safety
/// `tag` is an instance of the header's `tag` template.
#[inline]
pub unsafe fn tag_id(tag: *mut abi::hpvm_dc_tag) -> TagId {
    #[cold]
    unsafe fn register(tag: *mut abi::hpvm_dc_tag) -> TagId {
        // SAFETY: the caller's promise; only `id` ever changes.
        let (signature, size, align, plain) = unsafe {
            let signature = (*tag).signature.map_or(c"", |get| text(get()));
            (signature, (*tag).size as usize, (*tag).align as usize, (*tag).plain != 0)
        };
        let signature = signature.to_string_lossy();
        let name = signature.split_once("T = ").map_or("", |(_, rest)| rest);
        TagId::of(
            Tag { name: name.strip_suffix(']').unwrap_or(name), size, align, plain },
            tag.addr(),
        )
    }
    // SAFETY: the caller's promise; `id` is only used atomically.
    unsafe {
        let cached = AtomicU32::from_ptr(&raw mut (*tag).id);
        if cached.load(Relaxed) == 0 {
            cached.store(register(tag).0.into(), Relaxed);
        }
        TagId(cached.load(Relaxed) as u16)
    }
}

impl Root {
    /// # Safety
    /// It is a part of generated code.
    pub unsafe fn from_raw(raw: &'static abi::hpvm_dc_root) -> Self {
        Self(raw)
    }

    pub fn ty(self) -> Type {
        // SAFETY: it is an entry of the root's table.
        unsafe { Type::from_raw(self.0.type_) }
    }

    #[inline]
    pub fn fingerprint(self) -> u64 {
        if self.0.fingerprint != 0 { self.0.fingerprint } else { self.joined_fingerprint() }
    }

    /// A schema that cannot be read fails the call at a later step.
    #[cold]
    fn joined_fingerprint(self) -> u64 {
        self.ty().cached_fingerprint().unwrap_or(0)
    }

    pub fn aliased(self) -> u64 {
        self.0.aliased
    }

    pub fn align(self) -> usize {
        self.0.align.max(1) as usize
    }

    pub fn shares_file_with(self, other: Self) -> bool {
        self.ty().0.file == other.ty().0.file
    }

    /// All of its file's.
    pub fn types(self) -> impl Iterator<Item = Type> {
        self.ty().file_types()
    }
}

impl Class {
    /// # Safety
    /// `table` is a generated one of `count` classes.
    pub unsafe fn table(
        table: *const abi::hpvm_dc_class,
        count: usize,
    ) -> impl Iterator<Item = Self> {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(table, count) }.iter().map(Self)
    }

    pub fn entry(self) -> Address {
        Address::of(self.0)
    }

    pub fn root(self) -> Root {
        Root(&self.0.root)
    }

    pub fn vtables(self) -> Address {
        Address::of(self.0.vtables)
    }

    pub fn address_point(self) -> usize {
        self.0.address_point as usize
    }

    pub fn is_exact(self) -> bool {
        self.0.is_exact != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::layout::Holds;

    /// Its fingerprint is its size.
    fn entry(kind: abi::hpvm_dc_kind, size: u64, rest: abi::hpvm_dc_type) -> Type {
        let state = Box::into_raw(Box::default());
        Type(Box::leak(Box::new(abi::hpvm_dc_type {
            kind,
            size,
            fingerprint: size,
            state,
            ..rest
        })))
    }

    #[test]
    fn a_record_shows_its_members_and_what_lies_in_them() {
        let number = entry(abi::HPVM_DC_SCALAR, 4, Default::default());
        let array = abi::hpvm_dc_type { element: number.raw(), count: 3, ..Default::default() };
        let array = entry(abi::HPVM_DC_ARRAY, 12, array);
        let members =
            [abi::hpvm_dc_member { name: c"values".as_ptr(), offset: 8, type_: array.raw() }];
        let record =
            abi::hpvm_dc_type { members: members.as_ptr(), count: 1, ..Default::default() };
        let record = entry(abi::HPVM_DC_RECORD, 20, record);

        let found: Vec<_> = record.members().map(|own| (own.name(), own.offset)).collect();
        assert_eq!(found, [("values".into(), 8)]);
        assert_eq!(array.members().count(), 0);
        assert_eq!([0, 12].map(|at| record.holds(at, number)), [Holds::SomethingElse, Holds::That]);
    }

    #[test]
    fn entries_for_one_type_share_a_number_and_report_apart() {
        let [first, second, other] =
            [101, 101, 102].map(|size| entry(abi::HPVM_DC_RECORD, size, Default::default()));
        assert_eq!(first.number().unwrap(), second.number().unwrap());
        assert_ne!(first.number().unwrap(), other.number().unwrap());
        assert_eq!([first, first, second].map(|ty| ty.first_report(3)), [true, false, true]);
    }
}
