//! The table and the functions that hetero-dc would generate for the tests' types.

use super::types::{ForType, Form, Name};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    types::tables::{Root, Type},
    write::{callbacks::*, raw::ALL_STORAGE},
};
use hpvm_format::{
    WORD,
    containers::vector,
    schema::{self as stored, Allocator, Hashes, Kind, Library, Relation, Role, Shape, TypeId},
};
use std::{
    ffi::{CString, c_char, c_void},
    sync::{LazyLock, atomic::AtomicPtr, atomic::Ordering::Relaxed},
};

/// One for each type, by which all the tables stay reachable.
static ROOTS: LazyLock<AtomicPtr<abi::hpvm_dc_root>> = LazyLock::new(|| AtomicPtr::new(build()));

impl Name {
    pub fn root(self) -> Root {
        // SAFETY: a `Root` is a reference to such an entry.
        unsafe { std::mem::transmute(&*ROOTS.load(Relaxed).add(self as usize)) }
    }

    pub fn ty(self) -> Type {
        self.root().ty()
    }

    /// Whether it has a raw pointer or a hook, in itself or in what it owns.
    fn needs_resolving(self) -> bool {
        match self.form() {
            Form::Pointer(_) | Form::Counted(_) | Form::Hooked => true,
            Form::Container(Shape::Vector, _, element) => element.needs_resolving(),
            _ => self.members().iter().any(|(_, _, member)| member.needs_resolving()),
        }
    }

    fn kind_and_flags(self) -> (abi::hpvm_dc_kind, abi::hpvm_dc_flag) {
        match self.form() {
            Form::Number => (abi::HPVM_DC_SCALAR, 0),
            Form::Char => (abi::HPVM_DC_BYTE, abi::HPVM_DC_TEXT),
            Form::Pointer(_) | Form::Counted(_) => (abi::HPVM_DC_POINTER, 0),
            Form::CodePointer => (abi::HPVM_DC_CODE_POINTER, 0),
            Form::Record(_) if self == Self::Tree => (abi::HPVM_DC_RECORD, abi::HPVM_DC_DEFERRED),
            Form::Record(_) => (abi::HPVM_DC_RECORD, 0),
            Form::Hooked => (abi::HPVM_DC_MANAGED, 0),
            Form::Control { is_weak: false } => (abi::HPVM_DC_SHARED_COUNT, 0),
            Form::Control { is_weak: true } => (abi::HPVM_DC_WEAK_COUNT, 0),
            Form::Container(shape, library, _) => {
                let (kind, flags) = match shape {
                    Shape::Unique => (abi::HPVM_DC_UNIQUE, 0),
                    Shape::Vector => (abi::HPVM_DC_VECTOR, 0),
                    Shape::Range => (abi::HPVM_DC_RANGE, 0),
                    Shape::BitVector => (abi::HPVM_DC_BIT_VECTOR, 0),
                    Shape::Deque => (abi::HPVM_DC_DEQUE, 0),
                    Shape::List => (abi::HPVM_DC_LIST, 0),
                    Shape::ForwardList => (abi::HPVM_DC_FORWARD_LIST, 0),
                    Shape::Tree { .. } => (abi::HPVM_DC_TREE, 0),
                    Shape::Hash { hashes: Hashes::Key { .. }, .. } => {
                        (abi::HPVM_DC_HASH, abi::HPVM_DC_INTEGER_HASH)
                    }
                    _ => unimplemented!("no test type has this shape"),
                };
                (kind, flags | if library == Library::Llvm { abi::HPVM_DC_LIBCXX } else { 0 })
            }
        }
    }

    fn stored(self) -> stored::Type {
        let id = |name: Self| TypeId(name as u32);
        let member = |(name, offset, member): (&str, usize, Self)| stored::Member {
            name: name.into(),
            offset,
            ty: id(member),
            relation: Relation::Field,
            count: None,
            when: None,
        };
        let kind = match self.form() {
            Form::Number => Kind::Integer { is_signed: false },
            Form::Char => Kind::Byte { is_signed: true },
            Form::Pointer(to) | Form::Counted(to) => {
                Kind::Pointer { target: Some(id(to)), role: Role::End }
            }
            Form::CodePointer => Kind::CodePointer,
            Form::Control { .. } => Kind::Opaque,
            Form::Record(_) | Form::Hooked => Kind::Record(stored::Record {
                members: self.members().into_iter().map(member).collect(),
                ..Default::default()
            }),
            Form::Container(shape, library, element) => {
                let (element, allocator) = (id(element), Allocator::New);
                Kind::Container(stored::Container { shape, library, element, allocator })
            }
        };
        let size = self.size();
        stored::Type { name: format!("{self:?}"), size, align: size.min(WORD), kind, notes: vec![] }
    }
}

fn leak<T>(items: impl IntoIterator<Item = T>) -> *mut T {
    items.into_iter().collect::<Vec<_>>().leak().as_mut_ptr()
}

fn text(text: impl Into<Vec<u8>>) -> *const c_char {
    CString::new(text).unwrap().into_raw()
}

fn build() -> *mut abi::hpvm_dc_root {
    let types = leak(Name::ALL.iter().map(|_| abi::hpvm_dc_type::default()));
    let entry = |name: Name| types.wrapping_add(name as usize);
    let schema = stored::Schema { types: Name::ALL.iter().map(|name| name.stored()).collect() };
    let schema = schema.encode();
    let file = leak([abi::hpvm_dc_file {
        schema_size: schema.len() as u64,
        schema: leak(schema).cast(),
        types,
        type_count: Name::ALL.len() as u64,
        ..Default::default()
    }]);
    leak(Name::ALL.iter().map(|&name| {
        let member = |(name, offset, member): (&str, usize, Name)| abi::hpvm_dc_member {
            name: text(name),
            offset: offset as u64,
            type_: entry(member),
        };
        let ((kind, flags), members) = (name.kind_and_flags(), name.members());
        // Far from any that another test's table may have.
        let fingerprint = (0x7e57 << 48) + name as u64;
        let mut own = abi::hpvm_dc_type {
            name: text(format!("{name:?}")),
            fingerprint,
            size: name.size() as u64,
            align: name.size().min(WORD) as u32,
            kind,
            flags,
            element: name.element().map_or(std::ptr::null(), |element| entry(element)),
            count: members.len() as u64,
            state: leak([Default::default()]),
            file,
            schema_index: name as u32,
            ..Default::default()
        };
        if !members.is_empty() {
            own.members = leak(members.into_iter().map(member));
        }
        if !matches!(name.form(), Form::Number | Form::Char) {
            name.instance::<Functions>()(&mut own);
        }
        if matches!(name.form(), Form::Hooked) {
            own.binding = leak([abi::hpvm_dc_binding { hook: Some(double), ..Default::default() }]);
        }
        // SAFETY: the table has an entry for each type.
        unsafe { entry(name).write(own) };
        let aliased = if name.needs_resolving() { ALL_STORAGE } else { 0 };
        abi::hpvm_dc_root { type_: entry(name), fingerprint, aliased, align: 1 }
    }))
}

struct Functions;

impl ForType for Functions {
    type Output = fn(&mut abi::hpvm_dc_type);

    fn instance<const INDEX: usize>() -> Self::Output {
        |entry| {
            entry.snapshot = Some(snapshot::<INDEX>);
            entry.fixup = Some(fixup::<INDEX>);
            if matches!(Name::ALL[INDEX], Name::Span | Name::Doubled) {
                entry.values = Some(span_values);
            }
        }
    }
}

unsafe extern "C" fn snapshot<const INDEX: usize>(
    writer: *mut abi::hpvm_dc_writer,
    at: u64,
    from: *const c_char,
    count: u64,
) {
    for offset in (0..count as usize).map(|index| index * Name::ALL[INDEX].size()) {
        // SAFETY: the caller's promise.
        unsafe { fixup::<INDEX>(writer, at + offset as u64, from.add(offset)) };
    }
}

/// It writes the plain members too, which does no harm.
unsafe extern "C" fn fixup<const INDEX: usize>(
    writer: *mut abi::hpvm_dc_writer,
    at: u64,
    from: *const c_char,
) {
    // SAFETY: generated code is given a copier.
    let copier = unsafe { &mut *writer.cast::<Copier>() };
    copier
        .callback(|copier| write(copier, Name::ALL[INDEX], Offset(at as usize), Address::of(from)));
}

unsafe extern "C" fn span_values(to: *mut c_char, from: *const c_char) {
    // SAFETY: both are a pointer and a count.
    unsafe { to.add(WORD).copy_from_nonoverlapping(from.add(WORD), WORD) };
}

/// What `detail/writer.h` does.
fn write(copier: &mut Copier, name: Name, at: Offset, from: Address) -> Result {
    let (memory, ty) = (copier.memory(), name.ty());
    let (link, target) = (Link { site: ty, slot: at }, memory.read::<Address>(from));
    match name.form() {
        Form::Number | Form::Char => copier.run(Task::one(ty, at, from)),
        Form::Pointer(_) => {
            copier.out.point(at, Offset(target.0))?;
            if target.is_null() { Ok(()) } else { copier.out.push_link(link) }
        }
        Form::Counted(_) => add_counted(copier, link, target, memory.read(from + WORD)),
        Form::CodePointer => copy_code_pointer(copier, link, from),
        Form::Record(_) => (name.members().into_iter())
            .try_for_each(|(_, offset, member)| write(copier, member, at + offset, from + offset)),
        Form::Hooked => hooks::run_hook(copier, Task::one(ty, at, from)),
        Form::Container(Shape::Unique, ..) if target.is_null() => {
            copier.out.point(at, Offset::NULL)
        }
        Form::Container(Shape::Unique, _, element) if copier.out.is_noted(element.ty()) => {
            copy_unique(copier, at, target, element.ty())
        }
        Form::Container(Shape::Unique, _, element) => {
            let copy = copier.out.reserve(1, element.size(), WORD)?;
            copier.out.point(at, copy)?;
            copier.out.push_task(Task::one(element.ty(), copy, target))
        }
        Form::Container(Shape::Vector, _, element) => {
            let (first, len) = vector::elements(&memory, from);
            let copy = copier.out.reserve_unless_empty(len, 1, WORD)?;
            for (index, target) in [copy, copy + len, copy + len].into_iter().enumerate() {
                point_inline(copier, at + index * WORD, target);
            }
            let count = len / element.size();
            copier.copy_elements(Task { ty: element.ty(), at: copy, from: first, count })
        }
        Form::Container(..) | Form::Control { .. } => {
            copy_container(copier, Task::one(ty, at, from))
        }
    }
}

/// Marks through the cursor, which alone is right in an output that borrows another's room.
fn point_inline(copier: &mut Copier, slot: Offset, target: Offset) {
    copier.out.store(slot, target.0);
    let cursor = std::ptr::from_mut(copier).cast::<abi::hpvm_dc_writer>();
    // SAFETY: a copier starts with its cursor, which has a mark for each reserved word.
    unsafe { *(*cursor).bitmap.wrapping_add(slot.0 / WORD / 64) |= 1 << (slot.0 / WORD % 64) };
}

/// The hook of `Doubled`. It throws if there are no numbers.
unsafe extern "C" fn double(buf: *mut abi::HpvmBuf, copy: *mut c_void, original: *mut c_void) {
    // SAFETY: a hook is given a frame.
    let frame = unsafe { HookFrame::<State>::from_buf(buf) }.unwrap();
    let (copier, call) = frame.parts();
    let memory = copier.memory();
    let [Address(first), Address(count)] = memory.read(Address::of(original));
    if count == 0 {
        return frame.threw();
    }
    let number = |index| memory.read::<usize>(Address(first) + index * WORD);
    let mut doubled: Vec<_> = (0..count).map(|index| 2 * number(index)).collect();
    let array = (Address::of(doubled.as_ptr()), count);
    copier
        .callback(|own| hooks::copy_array(own, call, Address::of(copy), array, Name::Data.root()));
    std::hint::black_box(&mut doubled).fill(0);
}
