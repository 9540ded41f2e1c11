//! Finds how much a smart pointer owns, where that is more than one object of its type.

use super::{copier::Copier, extent::add_counted, pointer::Pointer};
use crate::{
    base::{
        abi,
        address::Address,
        error::{Result, TryGrow},
        os::{imports, memory::peek, modules},
        program::ProgramMemory,
        snapshot_ranges,
    },
    heap::{Block, Contents, new_arrays},
    types::{
        controls::{self, Deleter, Holding, Position, READ_RESTORED, Restored, Sequence},
        layout::Holds,
        tables::Type,
    },
    write::raw::Link,
};
use hpvm_format::{WORD, containers::shared, schema::ControlLibrary};

/// The largest deleter or allocator that is looked past.
const MAX_STATE: usize = 64;

const STATE_COUNT: &str = "state how many objects there are with HPVM_COUNT";

/// A `shared_ptr` or a `weak_ptr` that is not null.
#[derive(Clone, Copy)]
struct Owner {
    pointer: Pointer,
    control: Address,
    library: ControlLibrary,
}

#[inline(always)]
fn holding(
    copier: &mut Copier,
    site: Type,
    library: ControlLibrary,
    control: Address,
) -> Result<Holding> {
    let key = (copier.memory().read(control), site.entry());
    copier.classes().holdings.get(key).map_or_else(|| learn(copier, site, library, key), Ok)
}

/// Whether the class of `control` shows that a pointer of this type leads to no more than its type says.
#[inline(always)]
pub fn holds_no_more(
    copier: &mut Copier,
    site: Type,
    library: ControlLibrary,
    control: Address,
) -> Result<bool> {
    Ok(matches!(holding(copier, site, library, control)?, Holding::Nothing))
}

/// `link` is the newest, and has this control block. If it leads to more than its type says, it becomes
/// a pointer with that extent instead.
#[inline(never)]
pub fn is_taken_over(
    copier: &mut Copier,
    link: Link,
    library: ControlLibrary,
    control: Address,
) -> Result<bool> {
    let holding = holding(copier, link.site, library, control)?;
    if matches!(holding, Holding::Nothing) {
        return Ok(false);
    }
    let (links, pointer) = (copier.out.links().len(), Pointer::raw(link, copier.out.target(link)));
    examine(copier, Owner { pointer, control, library }, holding)?;
    Ok(copier.out.links().len() < links)
}

#[inline(never)]
fn learn(
    copier: &mut Copier,
    site: Type,
    library: ControlLibrary,
    key: (Address, Address),
) -> Result<Holding> {
    let root = copier.root();
    let holdings = &mut copier.classes().holdings;
    holdings.confirm(imports::loads_and_unloads, root.ty().entry());
    if let Some(known) = holdings.get(key) {
        return Ok(known);
    }
    let holding = controls::holding(root, site, library, key.0)?;
    holdings.set(key, holding).map(|()| holding)
}

fn examine(copier: &mut Copier, owner: Owner, holding: Holding) -> Result {
    let (memory, Pointer { link, target, pointee, .. }) = (copier.memory(), owner.pointer);
    let block = Block::containing(target);
    if block.is_some_and(|block| matches!(block.contents, Contents::Objects(_))) {
        return Ok(());
    }
    let starts_at_target = |position, ty: Type| {
        owner.find_start(memory, position, ty, |start| start == target).is_some()
    };
    // A derived class may be more aligned than its base, or have another base first.
    let may_be_inside = |position, ty: Type| {
        let is_near = |start: Address| target - start <= MAX_STATE;
        ty.is(abi::HPVM_DC_EXTENDED) && owner.find_start(memory, position, ty, is_near).is_some()
    };
    match (holding, pointee) {
        (Holding::Whole(ty, position), _) => examine_whole(copier, owner, ty, position),
        (Holding::Unknown(position), Some(ty))
            if starts_at_target(position, ty) || may_be_inside(position, ty) =>
        {
            let vtable = memory.read(owner.control);
            copier.suspect(link.site, || {
                undescribed(&format!("a `{}`", controls::owned_name(vtable)), ty)
            })
        }
        (Holding::Deleted(deleter, position), Some(ty)) if starts_at_target(position, ty) => {
            examine_deleted(copier, owner, ty, deleter)
        }
        (Holding::Array(len), Some(ty)) => owner
            .array_len(memory, ty, len)
            .map_or(Ok(()), |len| take_array(copier, owner.pointer, len / ty.size())),
        (Holding::Elements(sequence, position), Some(ty))
            if owner.starts_several(memory, sequence, position, ty) =>
        {
            let next =
                Pointer { target: target + ty.size(), exact: Some(ty.size()), ..owner.pointer };
            copier.leftovers().after_aliases.try_push(next)
        }
        (Holding::Restored, _) => examine_restored(copier, owner),
        (Holding::Unnamed, Some(ty)) => examine_unnamed(copier, owner, ty),
        _ => Ok(()),
    }
}

impl Owner {
    fn body(self) -> Address {
        self.control + shared::header_size(self.library)
    }

    /// Where an object of this alignment lies, at `Position::AfterFlag`.
    fn after_flag(self, align: usize) -> Address {
        Address((self.body() + WORD).0.next_multiple_of(align) + align)
    }

    /// The first place where the block may have its object, of type `ty`, that `fits`.
    fn find_start(
        self,
        memory: ProgramMemory,
        position: Position,
        ty: Type,
        mut fits: impl FnMut(Address) -> bool,
    ) -> Option<Address> {
        let first = Address(self.body().0.next_multiple_of(ty.align()));
        let mut later = (0..=MAX_STATE).step_by(WORD);
        // All but the first word may lie past the block's end.
        let word = |offset: usize| {
            let mut bytes = [0; WORD];
            match offset {
                0 => Some(memory.read(self.body())),
                _ => peek(self.body() + offset, &mut bytes)
                    .then(|| Address(usize::from_ne_bytes(bytes))),
            }
        };
        match position {
            Position::Pointer(offset) => {
                Some(memory.read(self.control + offset)).filter(|&own| fits(own))
            }
            Position::LaterPointer => {
                later.find_map(|offset| word(offset).filter(|&own| fits(own)))
            }
            Position::Inside => Some(first).filter(|&own| fits(own)),
            Position::AfterFlag => Some(self.after_flag(ty.align())).filter(|&own| fits(own)),
            Position::LaterInside => (0..=MAX_STATE)
                .step_by(ty.align())
                .map(|offset| first + offset)
                .find(|&own| fits(own)),
        }
    }

    /// Whether the pointer leads to the first of several elements. One to a later element stands for that.
    fn starts_several(
        self,
        memory: ProgramMemory,
        sequence: Sequence,
        position: Position,
        ty: Type,
    ) -> bool {
        let target = self.pointer.target;
        let vector = match (sequence, position) {
            (Sequence::String, _) => {
                return memory.bytes(target, ty.size()).iter().any(|&own| own != 0);
            }
            (Sequence::Array, _) => {
                return self.find_start(memory, position, ty, |own| own == target).is_some();
            }
            (_, Position::Inside) => self.body(),
            (_, Position::AfterFlag) => self.after_flag(WORD),
            (_, Position::Pointer(offset)) => memory.read(self.control + offset),
            _ => return false,
        };
        let ends = (!vector.is_null()).then(|| memory.read::<[Address; 2]>(vector));
        ends.is_some_and(|[first, end]| first == target && end - first > ty.size())
    }

    /// The bytes of the array from `make_shared`, if the pointer leads to its start.
    fn array_len(self, memory: ProgramMemory, ty: Type, fixed: Option<usize>) -> Option<usize> {
        let (target, count) = (self.pointer.target, || memory.read::<usize>(self.body()));
        let starts_after = |at: Address| target.0 == at.0.next_multiple_of(ty.align());
        match (self.library, fixed) {
            (_, Some(len)) => starts_after(self.body()).then_some(len),
            (ControlLibrary::Llvm, _) => {
                starts_after(self.body() + WORD).then(|| count() * ty.size())
            }
            _ => Some(count() * controls::innermost(ty).size())
                .filter(|len| target + len.next_multiple_of(WORD) == self.control),
        }
    }

    /// Of a block whose deleter is a function: that, and the pointer that it is given.
    fn function_and_pointer(self, memory: ProgramMemory) -> (Address, Address) {
        shared::function_and_pointer(self.library).map(|at| memory.read(self.control + at)).into()
    }
}

fn undescribed(whole: &str, part: Type) -> String {
    format!(
        "points into {whole}, which this file has no description of, or none for certain, so only its `{}` \
         is copied; include that class's definition here and make all its fields copyable, or mark \
         the field HPVM_COUNT(1) if that part is all that is needed",
        part.name()
    )
}

fn take_array(copier: &mut Copier, pointer: Pointer, count: usize) -> Result {
    copier.out.pop_link();
    add_counted(copier, pointer.link, pointer.target, count as i64)
}

fn take_whole(copier: &mut Copier, pointer: Pointer, start: Address, ty: Type) -> Result {
    copier.out.pop_link();
    let whole = Pointer { pointee: Some(ty), ..pointer.widened(start, ty.size()) };
    copier.leftovers().counted.try_push(whole)
}

/// Whether the pointer stands for all of a `ty` at `start`, and is no alias of a field.
fn stands_for(pointer: &Pointer, start: Address, ty: Type) -> bool {
    let offset = pointer.target - start;
    pointer.pointee.map_or(offset == 0, |base| {
        offset < ty.size() && controls::has_base(ty, base, Some(offset))
    })
}

fn examine_whole(copier: &mut Copier, owner: Owner, ty: Type, position: Position) -> Result {
    let (memory, pointer) = (copier.memory(), owner.pointer);
    let Some(start) = owner.find_start(memory, position, ty, |own| stands_for(&pointer, own, ty))
    else {
        return Ok(());
    };
    let may_be_field = |other: Address| {
        let offset = pointer.target - other;
        let holds = |base| offset < ty.size() && ty.holds(offset, base) == Holds::That;
        other != start && pointer.pointee.map_or(offset < ty.size(), holds)
    };
    if position == Position::LaterInside
        && owner.find_start(memory, position, ty, may_be_field).is_some()
    {
        return copier.suspect(pointer.link.site, || {
            format!(
                "points into a `{}` from allocate_shared, and nothing says whether to its base or \
                 to a field; use make_shared, or mark the field HPVM_COUNT(1) to copy only that part",
                ty.name()
            )
        });
    }
    take_whole(copier, pointer, start, ty)
}

/// The length of the array of `ty` from `new[]` that starts at `target`, off the tracked heap.
fn recorded_count(memory: ProgramMemory, target: Address, ty: Type) -> Option<usize> {
    let cookie = ty.align().max(WORD);
    let after_cookie = || {
        let len = new_arrays::allocated_len(Address(target.0.checked_sub(cookie)?))?
            .checked_sub(cookie)?;
        let count = memory.read::<usize>(Address(target.0 - WORD));
        (count.checked_mul(ty.size()) == Some(len)).then_some(count)
    };
    let may_be_part = ty.is(abi::HPVM_DC_EXTENDED | abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED)
        || (ty.is(abi::HPVM_DC_PREFIX) && !ty.is_scalar());
    let whole =
        if may_be_part { new_arrays::len_at(target) } else { new_arrays::allocated_len(target) };
    let whole = whole.filter(|len| len.is_multiple_of(ty.size()));
    whole.map(|len| len / ty.size()).or_else(after_cookie)
}

/// Whether a block that `recorded_count` does not know is no array from `new[]`.
fn are_arrays_known() -> bool {
    new_arrays::is_complete() || modules::has_address_sanitizer()
}

fn examine_deleted(copier: &mut Copier, owner: Owner, ty: Type, deleter: Deleter) -> Result {
    let (memory, Pointer { link: Link { site, .. }, target, .. }) =
        (copier.memory(), owner.pointer);
    if let Some(block) = Block::containing(target) {
        let is_object = matches!(block.contents, Contents::New { is_array: false, .. });
        let is_larger = is_object && block.size > ty.size() && ty.is(abi::HPVM_DC_EXTENDED);
        return if is_larger { suspect_heir(copier, site, ty) } else { Ok(()) };
    }
    if let Some(count) = recorded_count(memory, target, ty) {
        let is_array = deleter == Deleter::Array || !site.is(abi::HPVM_DC_SINGLE);
        let takes = is_array || is_safe_to_take(copier, site, ty, count)?;
        return if takes { take_array(copier, owner.pointer, count) } else { Ok(()) };
    }
    // A `shared_ptr<T[]>` is then reported as untracked.
    if !site.is(abi::HPVM_DC_SINGLE) || ty.is(abi::HPVM_DC_DYNAMIC) && deleter != Deleter::Array {
        return Ok(());
    }
    let frees = deleter == Deleter::Function
        && owner.function_and_pointer(memory).0 == Address::of(modules::symbol(c"free"));
    let is_unsure = frees || copier.is_audit() || !are_arrays_known();
    if deleter == Deleter::Array
        || (frees && has_room(memory, target, ty))
        || (ty.is_scalar() && is_unsure)
    {
        return suspect_array(copier, site);
    }
    check_for_heir(copier, site, ty)
}

/// Whether a block from `malloc` has room for a second `ty`, which no rounding explains.
fn has_room(memory: ProgramMemory, block: Address, ty: Type) -> bool {
    memory.malloc_len(block) >= ty.size().saturating_mul(2).max(ty.size() + 4 * WORD)
}

/// A deleter may as well return the first element to a pool, whose other elements hold stale pointers.
fn is_safe_to_take(copier: &mut Copier, site: Type, ty: Type, count: usize) -> Result<bool> {
    if count <= 1 || !ty.needs_fixup() || ty.root_info()?.piece_align.is_some() {
        return Ok(true);
    }
    suspect_array(copier, site).map(|()| false)
}

fn suspect_array(copier: &mut Copier, site: Type) -> Result {
    copier.suspect(site, || {
        format!("has a deleter that may be for an array, of which only the first element is copied; {STATE_COUNT}")
    })
}

/// Off the tracked heap, nothing but the types shows whether the object is larger. Many a type is
/// some struct's first field, so only an audit takes that for a sign.
fn check_for_heir(copier: &mut Copier, site: Type, ty: Type) -> Result {
    let may_be_part =
        ty.is(abi::HPVM_DC_EXTENDED) || (copier.is_audit() && ty.is(abi::HPVM_DC_PREFIX));
    if may_be_part { suspect_heir(copier, site, ty) } else { Ok(()) }
}

fn suspect_heir(copier: &mut Copier, site: Type, ty: Type) -> Result {
    copier.suspect(site, || {
        format!(
            "has a deleter of its own, so its `{}` may be the start of a larger object, whose other \
             fields are not copied; allocate that with hpvm_new, or give the base a virtual \
             destructor, or mark the field HPVM_COUNT(1) if there is no more",
            ty.name()
        )
    })
}

fn examine_restored(copier: &mut Copier, owner: Owner) -> Result {
    let (memory, pointer) = (copier.memory(), owner.pointer);
    let (deleter, payload) = owner.function_and_pointer(memory);
    let restored = READ_RESTORED.get().and_then(|read| read(memory, deleter, payload));
    let Some(Restored { start, len, fingerprint }) = restored else {
        // It was given a `void*`, as from `malloc`.
        let ty = pointer.pointee.filter(|_| payload == pointer.target);
        return ty.map_or(Ok(()), |ty| examine_deleted(copier, owner, ty, Deleter::Function));
    };
    if start.is_null() {
        return Ok(());
    }
    let is_first = start == pointer.target;
    match pointer.pointee {
        Some(ty) if ty.is(abi::HPVM_DC_OPEN_ENDED) => return Ok(()),
        Some(ty) if ty.fingerprint() == fingerprint => {
            let is_array = len != ty.size() || !pointer.link.site.is(abi::HPVM_DC_SINGLE);
            return if is_first && is_array {
                take_array(copier, pointer, len / ty.size())
            } else {
                Ok(())
            };
        }
        Some(ty)
            if ty.is(abi::HPVM_DC_DYNAMIC)
                || (fingerprint != 0 && !ty.is(abi::HPVM_DC_EXTENDED)) =>
        {
            return Ok(());
        }
        _ => {}
    }
    let root = copier.root();
    let find = || controls::only_type(root, |ty| ty.fingerprint() == fingerprint);
    match (copier.classes().holdings.type_with(fingerprint, find)?, pointer.pointee) {
        (Some(ty), _) if len == ty.size() && stands_for(&pointer, start, ty) => {
            take_whole(copier, pointer, start, ty)
        }
        (None, Some(ty)) if is_first && len > ty.size() => {
            copier.suspect(pointer.link.site, || undescribed("a larger object", ty))
        }
        _ => Ok(()),
    }
}

fn examine_unnamed(copier: &mut Copier, owner: Owner, ty: Type) -> Result {
    let (memory, Pointer { link: Link { site, .. }, target, .. }) =
        (copier.memory(), owner.pointer);
    let is_inside = target - owner.body() <= MAX_STATE;
    let is_owned =
        || owner.find_start(memory, Position::LaterPointer, ty, |own| own == target).is_some();
    let is_open = !site.is(abi::HPVM_DC_SINGLE);
    let count =
        recorded_count(memory, target, ty).filter(|&count| (count != 1 || is_open) && is_owned());
    let may_be_more = count.is_some()
        || ty.is(abi::HPVM_DC_EXTENDED)
        || (ty.is_scalar() && !is_inside && !are_arrays_known());
    // The array may be of another type that starts with this one, so only plain data is safe to take.
    match count {
        Some(count) if ty.is_memcpy() => take_array(copier, owner.pointer, count),
        _ if may_be_more && !is_open => copier.suspect(site, || {
            format!(
                "may own more than one `{}`, and under -fno-rtti its control block does not say; \
                     build the code that makes it with RTTI, or {STATE_COUNT}",
                ty.name()
            )
        }),
        _ => Ok(()),
    }
}

/// Whether a smart pointer leads to the start of a tracked block that may be one larger object. It is
/// then like a raw pointer, which brings all of the block.
pub fn starts_larger_block(pointer: &Pointer, ty: Type) -> bool {
    let is_larger = |block: Block| {
        let is_object = match block.contents {
            Contents::Untyped { .. } => true,
            Contents::New { is_array, .. } => {
                !is_array && pointer.link.site.is(abi::HPVM_DC_OWN_DELETER)
            }
            _ => false,
        };
        is_object && block.start == pointer.target && block.size > ty.size()
    };
    ty.is(abi::HPVM_DC_PREFIX)
        && !ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED)
        && Block::containing(pointer.target).is_some_and(is_larger)
}

/// For a `unique_ptr` with a deleter of its own, off the tracked heap: its array, if it has one.
pub fn examine_unique(copier: &mut Copier, pointer: Pointer, ty: Type) -> Result<Option<Pointer>> {
    let site = pointer.link.site;
    let Some(count) = recorded_count(copier.memory(), pointer.target, ty) else {
        // A snapshot in the user's own memory is no block of `malloc`'s.
        let is_array = site.is(abi::HPVM_DC_FROM_MALLOC)
            && !ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED | abi::HPVM_DC_EXTENDED)
            && !snapshot_ranges::has_unlisted()
            && has_room(copier.memory(), pointer.target, ty);
        let checked =
            if is_array { suspect_array(copier, site) } else { check_for_heir(copier, site, ty) };
        return checked.map(|()| None);
    };
    let array = Pointer { exact: Some(count * ty.size()), ..pointer };
    Ok(is_safe_to_take(copier, site, ty, count)?.then_some(array))
}
