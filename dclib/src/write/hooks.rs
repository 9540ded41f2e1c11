//! Runs a user's hook.
//!
//! The hook's `dst_obj` is a stand-in outside the buffer, so its address holds while the buffer grows.
//! When the hook returns, each part is written from what was last done to it: a `copy`, a
//! `copy_array`, an assignment, or nothing.
#![allow(unsafe_code)]

use super::{
    Pass,
    calls::copy_values,
    containers,
    output::{Link, Task},
    regions::{Origin, Region},
    report::Doubt,
    targets::each_raw_pointer,
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result, TryGrow},
        os::memory::is_mapped,
    },
    types::{layout::Holds, tables::Type},
};
use hpvm_format::WORD;
use rustc_hash::FxHashMap;
use std::ops::Range;

const FRAME_MAGIC: [u8; 8] = *b"HPVMhook";
/// A copy from outside the original ends before the hook returns, so such copies nest.
const MAX_NESTING: usize = 200;

/// What a copied pointer holds in the stand-in, so that setting it to null shows. It is never mapped.
const COPIED: Address = Address(0x100);

/// The state of copies from objects that may not outlive their hook.
#[derive(Default)]
pub struct Temporaries {
    depth: usize,
    arrays: FxHashMap<(Address, usize, u64), Offset>,
}

/// What a hook's `buf` refers to.
#[repr(C)]
pub struct Frame {
    buf: abi::HpvmBuf,
    pass: *mut Pass,
    call: Call,
    threw: bool,
}

pub struct Call {
    ty: Type,
    at: Offset,
    original: Address,
    stand_in: Address,
    /// Holds the stand-in.
    _room: Vec<u8>,
    copies: Vec<Request>,
}

/// One call of `copy` or `copy_array`.
#[derive(Clone)]
struct Request {
    part: Range<usize>,
    ty: Type,
    source: Source,
    /// The part's bytes just afterwards.
    left: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Source {
    Object(Address),
    Array(Address, usize),
    /// It could not wait for the hook to return.
    Written,
}

impl Frame {
    /// # Safety
    /// `buf` is a header, and nothing else refers to it.
    pub unsafe fn from_buf<'a>(buf: *mut abi::HpvmBuf) -> Option<&'a mut Self> {
        // SAFETY: only the header of a live frame has this magic.
        unsafe { ((*buf).detail.magic == FRAME_MAGIC).then(|| &mut *buf.cast()) }
    }

    pub fn parts(&mut self) -> (&mut Pass, &mut Call) {
        // SAFETY: the pass is suspended in `run_hook` for as long as the frame lives.
        (unsafe { &mut *self.pass }, &mut self.call)
    }

    pub fn threw(&mut self) {
        self.threw = true;
    }
}

impl Call {
    /// With a stand-in that has nothing but empty containers in it.
    fn new(Task { ty, at, from: original, .. }: Task) -> Result<Self> {
        let mut room = Vec::new();
        room.try_grow_to(ty.size() + ty.align(), 0u8)?;
        let stand_in = Address((room.as_mut_ptr() as usize).next_multiple_of(ty.align()));
        // SAFETY: both hold a `ty`.
        unsafe { containers::make_empty(ty, stand_in, original) };
        Ok(Self { ty, at, original, stand_in, _room: room, copies: Vec::new() })
    }

    fn error(&self, problem: &str) -> Error {
        Error::new(Code::Hook, format!("the hook of `{}` {problem}", self.ty.name()))
    }

    fn bytes(&self, part: &Range<usize>) -> &[u8] {
        // SAFETY: each part lies in the stand-in.
        unsafe { (self.stand_in + part.start).bytes(part.len()) }
    }

    /// Where `member` lies in the stand-in, and its type as a field.
    fn locate(&self, member: Address, ty: Type) -> Result<(Range<usize>, Type)> {
        let offset = member - self.stand_in;
        if offset.checked_add(ty.size()).is_none_or(|end| end > self.ty.size()) {
            return Err(self.error(
                "copies into something that is not a part of *dst_obj; the first argument of \
                 buf.copy and buf.copy_array is the member to fill, such as dst_obj->data",
            ));
        }
        let part = offset..offset + ty.size();
        if self
            .copies
            .iter()
            .any(|copy| matches!(copy.source, Source::Written) && overlap(&copy.part, &part))
        {
            return Err(self.filled_twice());
        }
        Ok((
            part,
            self.ty
                .members()
                .find_map(|unhooked| field_type(unhooked.ty, offset, ty))
                .unwrap_or(ty),
        ))
    }

    fn filled_twice(&self) -> Error {
        self.error(
            "changes a part of something that is copied as a whole; fill each member once, and \
             copy a container, an annotated struct or a type with its own hook in one call",
        )
    }

    fn record(&mut self, part: Range<usize>, ty: Type, source: Source) -> Result {
        let mut left = Vec::new();
        if ty.needs_fixup() {
            left.try_reserve_exact(part.len())?;
            left.extend_from_slice(self.bytes(&part));
            self.copies.try_push(Request { part, ty, source, left })?;
        }
        Ok(())
    }

    /// Whether the hook has assigned to a pointer or container of the `ty` at `offset` since `copy`.
    fn is_reassigned(&self, copy: &Request, ty: Type, offset: usize) -> bool {
        let mut found = false;
        if ty.needs_fixup()
            && !each_part(ty, offset, |part, at| found |= self.is_reassigned(copy, part, at))
        {
            let is_annotated = ty.raw().values.is_some();
            found = !is_annotated
                && *self.bytes(&(offset..offset + ty.size()))
                    != copy.left[offset - copy.part.start..][..ty.size()];
        }
        found
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Visits a record's members or an array's elements. False for a type that is copied as a whole.
fn each_part(ty: Type, offset: usize, mut visit: impl FnMut(Type, usize)) -> bool {
    match (ty.kind(), ty.element()) {
        (abi::HPVM_DC_RECORD, _) => {
            ty.members().for_each(|member| visit(member.ty, offset + member.offset))
        }
        (abi::HPVM_DC_ARRAY, Some(element)) => {
            (0..ty.count()).for_each(|index| visit(element, offset + index * element.size()))
        }
        _ => return false,
    }
    true
}

/// `outer`'s own entry for the `wanted` at `offset`, which lets a report name the field.
fn field_type(outer: Type, offset: usize, wanted: Type) -> Option<Type> {
    if offset == 0 && outer == wanted {
        return Some(outer);
    }
    match (outer.kind(), outer.element()) {
        (abi::HPVM_DC_ARRAY, Some(element)) => {
            field_type(element, offset.checked_rem(element.size())?, wanted)
        }
        _ => outer.members().find_map(|member| {
            let inner = offset.checked_sub(member.offset).filter(|&inner| inner < member.ty.size());
            field_type(member.ty, inner?, wanted)
        }),
    }
}

impl Pass {
    pub fn run_hook(&mut self, ty: Type, at: Offset, original: Address) -> Result {
        let hook = ty.binding().and_then(|binding| binding.hook);
        let hook = hook.ok_or_else(|| Error::internal("a hooked type has no hook"))?;
        let call = Call::new(Task { ty, at, from: original, count: 1 })?;
        let stand_in = call.stand_in;
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, stand_in, original) };
        let mut frame = Frame {
            buf: abi::HpvmBuf {
                detail: abi::hpvm_dc_header { magic: FRAME_MAGIC, ..Default::default() },
            },
            pass: self,
            call,
            threw: false,
        };
        // SAFETY: the generated function casts both objects back to `ty`, and catches exceptions.
        unsafe { hook((&raw mut frame).cast(), stand_in.pointer(), original.pointer()) };
        self.callbacks_result()?;
        let call = &frame.call;
        if frame.threw {
            return Err(call.error("threw an exception; catch it inside the hook"));
        }
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, self.out.address(at), stand_in) };
        ty.members().try_for_each(|unhooked| self.write_part(call, unhooked.ty, 0))
    }

    /// Writes a member that is marked to be left out.
    pub fn skip(&mut self, member: Task) -> Result {
        let call = Call::new(member)?;
        member.ty.members().try_for_each(|inner| self.write_part(&call, inner.ty, 0))
    }

    /// Writes an object that has null pointers and empty containers.
    pub(super) fn write_blank(&mut self, object: Task) -> Result {
        self.write_part(&Call::new(object)?, object.ty, 0)
    }

    pub fn hook_copy(
        &mut self,
        call: &mut Call,
        member: Address,
        from: Address,
        ty: Type,
    ) -> Result {
        let (part, ty) = call.locate(member, ty)?;
        if from == member {
            return Ok(());
        }
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, member, from) };
        each_raw_pointer(ty, 0, &mut |offset| {
            // SAFETY: both have a pointer there.
            unsafe {
                let is_null = (from + offset).read::<Address>().is_null();
                (member + offset).pointer::<Address>().write_unaligned(if is_null {
                    Address::NULL
                } else {
                    COPIED
                });
            }
            Ok(())
        })?;
        // A hook inside the member must run now, so that this one can go on to change its results.
        let is_lasting = from - call.original < call.ty.size();
        if is_lasting && !has_hook(ty) {
            return call.record(part, ty, Source::Object(from));
        }
        let object = Task { ty, at: call.at + part.start, from, count: 1 };
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, self.out.address(object.at), from) };
        if is_lasting {
            self.fix_up(object)
        } else {
            self.with_temporary(call, |pass| pass.fix_up(object))
        }?;
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, member, self.out.address(object.at)) };
        call.record(part, ty, Source::Written)
    }

    /// `pointer` is the type of a pointer to the elements.
    pub fn hook_copy_array(
        &mut self,
        call: &mut Call,
        member: Address,
        (from, count): (Address, usize),
        pointer: Type,
    ) -> Result {
        let (part, site) = call.locate(member, pointer)?;
        let (slot, ty) = (call.at + part.start, pointer.required_element()?);
        if count > isize::MAX as usize {
            return Err(call.error("passes a negative count to buf.copy_array"));
        }
        // SAFETY: the member is a pointer in the stand-in.
        unsafe {
            member.pointer::<Address>().write_unaligned(if from.is_null() { from } else { COPIED })
        };
        // An array that the original points to outlives the snapshot, and may be shared.
        // SAFETY: the original is alive, and each word lies within it.
        let points_there = |offset| unsafe { (call.original + offset).read::<Address>() } == from;
        let mut words =
            (0..(call.ty.size() + 1).saturating_sub(WORD)).step_by(call.ty.align().min(WORD));
        let is_held = points_there(part.start) || words.any(points_there);
        if from.is_null() || count == 0 || (is_held && self.temporaries.depth == 0) {
            return call.record(part, site, Source::Array(from, count));
        }
        self.checked_len(site, from, count)?;
        let copy = |pass: &mut Self| {
            pass.copy_temporary_array(slot, Task { ty, at: Offset::NULL, from, count })
        };
        if is_held { copy(self) } else { self.with_temporary(call, copy) }?;
        call.record(part, site, Source::Written)
    }

    fn copy_temporary_array(&mut self, slot: Offset, mut array: Task) -> Result {
        let key = (array.from, array.count, array.ty.raw().fingerprint);
        if let Some(&at) = self.temporaries.arrays.get(&key) {
            return self.out.point(slot, at);
        }
        let (len, origin) = (
            array.count.saturating_mul(array.ty.size()),
            Region::of(Task { count: 0, ..array }, Origin::Loose, true).allocation(),
        );
        array.at = self.reserve_listed(len, Some(array.ty), origin, array.ty.align())?;
        self.temporaries.arrays.try_reserve(1)?;
        self.temporaries.arrays.insert(key, array.at);
        self.out.point(slot, array.at)?;
        self.fill(array)
    }

    /// Runs `copy` and all the tasks that it makes. Their addresses are not recorded, since other
    /// objects may come to lie there.
    fn with_temporary(&mut self, call: &Call, copy: impl FnOnce(&mut Self) -> Result) -> Result {
        if self.temporaries.depth == MAX_NESTING {
            return Err(call.error(&format!(
                "is nested more than {MAX_NESTING} deep in copies of objects outside \
                 *original_obj; pass members of *original_obj itself to buf.copy"
            )));
        }
        let (aliased, floor) = (self.out.aliased(), self.out.task_count());
        let arrays = std::mem::take(&mut self.temporaries.arrays);
        self.out.set_aliased(0);
        self.temporaries.depth += 1;
        let result = copy(self).and_then(|()| self.run_tasks(floor));
        self.temporaries.depth -= 1;
        self.temporaries.arrays = arrays;
        self.out.set_aliased(aliased);
        result
    }

    /// Writes the pointers and containers of the `ty` at `offset`.
    fn write_part(&mut self, call: &Call, ty: Type, offset: usize) -> Result {
        if !ty.needs_fixup() {
            return Ok(());
        }
        let part = offset..offset + ty.size();
        let last = call.copies.iter().rfind(|copy| overlap(&copy.part, &part));
        // A union's member may be as large as the union, and is still only a part of it.
        let covers = |copy: &&Request| {
            copy.part.start <= part.start
                && part.end <= copy.part.end
                && copy.ty.holds(offset - copy.part.start, ty) == Holds::That
        };
        let covering = last.filter(covers);
        match covering.map(|copy| (copy, call.is_reassigned(copy, ty, offset))) {
            Some((copy, false)) => return self.write_copy(call, copy, ty, offset),
            Some((Request { source: Source::Written, .. }, true)) => {
                return Err(call.filled_twice());
            }
            _ => {}
        }
        let mut result = Ok(());
        let is_split = each_part(ty, offset, |inner, at| {
            if result.is_ok() {
                result = self.write_part(call, inner, at);
            }
        });
        let assigned = Task { ty, at: call.at + offset, from: call.stand_in + offset, count: 1 };
        match ty.kind() {
            _ if is_split => result,
            abi::HPVM_DC_UNKNOWN => self.write_unknown(call, ty, part),
            _ if last.is_some() && covering.is_none() => Err(call.filled_twice()),
            abi::HPVM_DC_VTABLE_POINTER => {
                self.fix_up(Task { from: call.original + offset, ..assigned })
            }
            abi::HPVM_DC_POINTER => {
                // SAFETY: the pointer lies in the stand-in.
                unsafe {
                    let inside = assigned.from.read::<Address>() - call.stand_in;
                    if inside <= call.ty.size() {
                        assigned.from.pointer::<Address>().write_unaligned(call.original + inside);
                    }
                }
                self.fix_up(assigned)
            }
            _ => self.with_temporary(call, |pass| pass.fix_up(assigned)),
        }
    }

    /// Writes the `ty` at `offset`, which is all or a part of what `copy` names.
    fn write_copy(&mut self, call: &Call, copy: &Request, ty: Type, offset: usize) -> Result {
        let at = call.at + offset;
        match copy.source {
            Source::Object(from) => {
                self.fix_up(Task { ty, at, from: from + (offset - copy.part.start), count: 1 })
            }
            Source::Array(from, count) => {
                self.add_counted(Link { site: copy.ty, slot: at }, from, count as i64)
            }
            Source::Written => Ok(()),
        }
    }

    /// Of a union, say: what was copied into it, and the rest as the hook has left its bytes.
    fn write_unknown(&mut self, call: &Call, ty: Type, part: Range<usize>) -> Result {
        let inside = call.copies.iter().enumerate().filter(|(_, copy)| overlap(&copy.part, &part));
        let is_current = |&(index, copy): &(usize, &Request)| {
            let is_replaced =
                call.copies[index + 1..].iter().any(|later| overlap(&later.part, &copy.part));
            matches!(copy.source, Source::Written)
                || !(is_replaced || call.is_reassigned(copy, copy.ty, copy.part.start))
        };
        let copies: Vec<_> = inside.filter(is_current).map(|(_, copy)| copy).collect();
        let is_free = |byte: &usize| !copies.iter().any(|copy| copy.part.contains(byte));
        for byte in part.clone().filter(is_free) {
            self.copy_bytes(call.at + byte, call.stand_in + byte, 1);
        }
        for copy in &copies {
            // SAFETY: both hold the copy's type.
            unsafe {
                copy_values(
                    copy.ty,
                    self.out.address(call.at + copy.part.start),
                    call.stand_in + copy.part.start,
                )
            };
            self.write_copy(call, copy, copy.ty, copy.part.start)?;
            self.blocks.add_overlay(call.at + copy.part.start, copy.part.len(), copy.ty, None)?;
        }
        let mut words =
            part.clone().step_by(WORD).filter(|word| word + WORD <= part.end).filter(is_free);
        let is_address = |word| {
            // SAFETY: the word lies in the stand-in.
            let value: Address = unsafe { (call.stand_in + word).read() };
            !value.is_null() && is_mapped(value)
        };
        if words.any(is_address) { self.doubt(ty, Doubt::HookedAddress) } else { Ok(()) }
    }
}

/// Whether a hook runs for it, or for something that lies in it by value.
fn has_hook(ty: Type) -> bool {
    let element = ty.element().filter(|_| ty.kind() == abi::HPVM_DC_ARRAY);
    ty.binding().is_some_and(|binding| binding.hook.is_some())
        || ty
            .members()
            .map(|member| member.ty)
            .chain(element)
            .any(|part| part.is(abi::HPVM_DC_DEFERRED) && has_hook(part))
}
