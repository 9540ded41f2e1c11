//! Safe views of the constant tables that hetero-dc generates.
#![allow(unsafe_code)]

use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
        os::lock::{Lock, survive_forks},
    },
    heap::{Tag, TagId},
};
use hpvm_format::schema::Library;
use std::{
    borrow::Cow,
    collections::BTreeMap,
    ffi::{CStr, c_char},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// A small process-wide number, the same for every file's description of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeNumber(pub u32);

impl TypeNumber {
    pub const BITS: u32 = 20;
}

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

/// What a type has at some offset, as far as an object of another type is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    SomethingElse,
    /// An array of bytes, in which the program may have built anything.
    Bytes,
    That,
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
    unsafe fn from_raw(raw: *const abi::hpvm_dc_type) -> Self {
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

    pub fn members(self) -> impl Iterator<Item = Member> {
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

    /// Of a container.
    pub fn library(self) -> Library {
        if self.is(abi::HPVM_DC_LIBCXX) { Library::Llvm } else { Library::Gnu }
    }

    /// The set or map that has this type's core at `core`.
    pub fn container(self, core: Address) -> Address {
        Address(core.0 - self.count())
    }

    /// It has nothing in it unless the type's file calls `restore`.
    pub fn revival(self) -> abi::hpvm_dc_revival {
        let file = self.0.file;
        // SAFETY: the file has one for each entry of its table, or none.
        unsafe {
            let index = std::ptr::from_ref(self.0).offset_from((*file).types);
            if (*file).revivals.is_null() {
                Default::default()
            } else {
                *(*file).revivals.offset(index)
            }
        }
    }

    /// What `hpvm_new` labels its blocks with, if generated code can name it.
    pub fn tag(self) -> Option<TagId> {
        let tag = self.binding().map(|binding| binding.tag).filter(|tag| !tag.is_null());
        // SAFETY: it is the header's tag of this type.
        tag.map(|tag| unsafe { tag_id(tag) })
    }

    /// Whether a vtable pointer lies in it by value.
    pub fn has_vtable(self) -> bool {
        let element = self.element().filter(|_| self.kind() == abi::HPVM_DC_ARRAY);
        self.kind() == abi::HPVM_DC_VTABLE_POINTER
            || self.members().map(|member| member.ty).chain(element).any(Self::has_vtable)
    }

    /// Whether blocks with this tag hold this type.
    #[inline]
    pub fn has_tag(self, id: TagId) -> bool {
        self.binding().is_some_and(|binding| {
            if binding.tag.is_null() {
                self.resembles(binding, id)
            } else {
                // SAFETY: it is the header's tag of this type.
                id == unsafe { tag_id(binding.tag) }
            }
        })
    }

    /// A type that generated code cannot name is matched by its size and its unqualified name.
    #[cold]
    fn resembles(self, binding: &abi::hpvm_dc_binding, id: TagId) -> bool {
        let Some(tag) = id.tag().filter(|_| !binding.local_name.is_null()) else { return false };
        let name = tag.name.replace(" *", "*");
        let untemplated = name.strip_suffix('>').and_then(|name| name.split('<').next());
        let last = untemplated.unwrap_or(&name).rsplit([':', ' ']).next();
        (tag.size, tag.align) == (self.size(), self.align())
            && last == text(binding.local_name).to_str().ok()
    }

    #[inline]
    pub fn number(self) -> Result<TypeNumber> {
        // SAFETY: the state is static, and only used atomically.
        let cached = unsafe { AtomicU32::from_ptr(&raw mut (*self.0.state).number) };
        if cached.load(Relaxed) == 0 {
            cached.store(assign_number(self.0.fingerprint)?, Relaxed);
        }
        Ok(TypeNumber(cached.load(Relaxed)))
    }

    /// True the first time it is asked for each `reason`, a number below 32.
    pub fn first_report(self, reason: u32) -> bool {
        // SAFETY: the state is static, and only used atomically.
        let reported = unsafe { AtomicU32::from_ptr(&raw mut (*self.0.state).reported) };
        reported.fetch_or(1 << reason, Relaxed) & 1 << reason == 0
    }

    /// Recurses on how types nest, not on data.
    pub fn holds(self, offset: usize, wanted: Self) -> Holds {
        if offset == 0 && self == wanted {
            return Holds::That;
        }
        if self.kind() == abi::HPVM_DC_BYTE
            || (self.is(abi::HPVM_DC_RAW) && offset + wanted.size() <= self.size())
        {
            return Holds::Bytes;
        }
        if let (abi::HPVM_DC_ARRAY, Some(element)) = (self.kind(), self.element()) {
            let found = element.holds(offset % element.size().max(1), wanted);
            let fits = offset + wanted.size() <= self.size();
            return if found == Holds::Bytes && !fits { Holds::SomethingElse } else { found };
        }
        self.members()
            .filter(|member| offset.wrapping_sub(member.offset) < member.ty.size())
            .filter(|member| member.ty.kind() != abi::HPVM_DC_BYTE || member.ty == wanted)
            .map(|member| member.ty.holds(offset - member.offset, wanted))
            .max()
            .unwrap_or(Holds::SomethingElse)
    }

    /// The offset of its first word that may point to a string's or a vector's elements.
    pub fn first_owner(self) -> Option<usize> {
        match self.kind() {
            abi::HPVM_DC_STRING if self.is(abi::HPVM_DC_LIBCXX) => Some(16),
            abi::HPVM_DC_STRING | abi::HPVM_DC_VECTOR => Some(0),
            _ => self.members().find_map(|member| Some(member.offset + member.ty.first_owner()?)),
        }
    }

    /// How deeply members nest in it. A type is higher than any that it holds.
    pub fn height(self) -> usize {
        let element = self.element().filter(|_| self.kind() == abi::HPVM_DC_ARRAY);
        let parts = self.members().map(|member| member.ty).chain(element);
        parts.map(|part| part.height() + 1).max().unwrap_or(0)
    }

    /// Whether this type's last bytes are an array of `wanted`.
    pub fn ends_with_array_of(self, wanted: Self) -> bool {
        match (self.kind(), self.element()) {
            (abi::HPVM_DC_ARRAY, Some(element)) => {
                element == wanted
                    || (element.kind() == abi::HPVM_DC_BYTE && wanted.kind() == abi::HPVM_DC_BYTE)
                    || element.ends_with_array_of(wanted)
            }
            _ => self.members().any(|member| {
                member.offset + member.ty.size() == self.size()
                    && member.ty.ends_with_array_of(wanted)
            }),
        }
    }
}

/// By fingerprint.
static NUMBERS: Lock<BTreeMap<u64, u32>> = Lock::new(BTreeMap::new());

survive_forks!(NUMBERS);

#[cold]
fn assign_number(fingerprint: u64) -> Result<u32> {
    let number = NUMBERS.with(|numbers| {
        let next = numbers.len() as u32 + 1;
        *numbers.entry(fingerprint).or_insert(next)
    });
    if number >> TypeNumber::BITS != 0 {
        return Err(Error::new(Code::BadObject, "more than a million types are being pointed to"));
    }
    Ok(number)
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
        TagId::of(Tag { name: name.strip_suffix(']').unwrap_or(name), size, align, plain })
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
    pub fn ty(self) -> Type {
        // SAFETY: it is an entry of the root's table.
        unsafe { Type::from_raw(self.0.type_) }
    }

    pub fn fingerprint(self) -> u64 {
        self.0.fingerprint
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
        let file = self.ty().0.file;
        // SAFETY: the file's table has this many entries.
        unsafe { std::slice::from_raw_parts((*file).types, (*file).type_count as usize) }
            .iter()
            .map(Type)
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
