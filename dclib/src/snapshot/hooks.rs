//! Runs a user's hook.
//!
//! The hook's `dst_obj` is a real object outside the buffer, so its address holds while the buffer
//! grows. `copy` and `copy_array` write straight into the buffer. Whatever else the hook has stored
//! in the object is snapshotted when it returns, so no pointer that it sets is lost.
#![allow(unsafe_code)]

use super::{
    Pass,
    calls::copy_values,
    containers,
    identity::Counted,
    output::{Link, Task},
};
use crate::{
    abi,
    error::{Code, Error, Result, TryGrow},
    schema::Type,
    units::{Address, Offset},
};
use rustc_hash::FxHashMap;
use std::ops::Range;

const FRAME_MAGIC: [u8; 8] = *b"HPVMhook";
/// A copy from outside the original ends before the hook returns, so such copies nest.
const MAX_NESTING: usize = 200;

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
    /// The parts that `copy` and `copy_array` have written.
    copied: Vec<Range<usize>>,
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
    fn error(&self, problem: &str) -> Error {
        Error::new(Code::Hook, format!("the hook of `{}` {problem}", self.ty.name()))
    }

    /// Notes that the hook is filling `member`. Gives its offset, and its type as a field.
    fn take_member(&mut self, member: Address, ty: Type) -> Result<(usize, Type)> {
        let offset = member - self.stand_in;
        if offset.checked_add(ty.size()).is_none_or(|end| end > self.ty.size()) {
            return Err(self.error(
                "copies into something that is not a part of *dst_obj; the first argument of \
                 buf.copy and buf.copy_array is the member to fill, such as dst_obj->data",
            ));
        }
        self.copied.try_push(offset..offset + ty.size())?;
        Ok((
            offset,
            self.ty
                .members()
                .find_map(|unhooked| field_type(unhooked.ty, offset, ty))
                .unwrap_or(ty),
        ))
    }

    fn is_copied(&self, part: Range<usize>) -> bool {
        self.copied.iter().any(|copied| copied.start <= part.start && part.end <= copied.end)
    }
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
        let mut room = Vec::new();
        room.try_grow_to(ty.size() + ty.align(), 0u8)?;
        let stand_in = Address((room.as_mut_ptr() as usize).next_multiple_of(ty.align()));
        // SAFETY: both hold a `ty`.
        unsafe {
            copy_values(ty, stand_in, original);
            containers::make_empty(ty, stand_in, original);
        }
        let mut frame = Frame {
            buf: abi::HpvmBuf {
                detail: abi::hpvm_dc_header { magic: FRAME_MAGIC, ..Default::default() },
            },
            pass: self,
            call: Call { ty, at, original, stand_in, copied: Vec::new() },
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
        self.with_temporary(call, |pass| pass.copy_the_rest(call, ty, 0))
    }

    pub fn hook_copy(
        &mut self,
        call: &mut Call,
        member: Address,
        from: Address,
        ty: Type,
    ) -> Result {
        let (offset, ty) = call.take_member(member, ty)?;
        let object = Task { ty, at: call.at + offset, from, count: 1 };
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, self.out.address(object.at), from) };
        if from - call.original < call.ty.size() {
            self.fix_up(object)?;
        } else {
            self.with_temporary(call, |pass| pass.fix_up(object))?;
        }
        // The hook may go on to read or change the plain data.
        // SAFETY: both hold a `ty`.
        unsafe { copy_values(ty, member, self.out.address(object.at)) };
        Ok(())
    }

    /// `pointer` is the type of a pointer to the elements.
    pub fn hook_copy_array(
        &mut self,
        call: &mut Call,
        member: Address,
        (from, count): (Address, usize),
        pointer: Type,
    ) -> Result {
        let (offset, site) = call.take_member(member, pointer)?;
        let (slot, ty) = (call.at + offset, pointer.required_element()?);
        if count == 0 || from.is_null() {
            return self.out.point(slot, Offset::NULL);
        }
        if count > isize::MAX as usize {
            return Err(call.error("passes a negative count to buf.copy_array"));
        }
        // An array that the original points to outlives the snapshot, and may be shared.
        // SAFETY: the original is alive, and each word lies within it.
        let points_there = |offset| unsafe { (call.original + offset).read::<Address>() } == from;
        let step = call.ty.align().min(size_of::<Address>());
        let mut words =
            (0..(call.ty.size() + 1).saturating_sub(size_of::<Address>())).step_by(step);
        let is_held = (offset + size_of::<Address>() <= call.ty.size() && points_there(offset))
            || words.any(points_there);
        if is_held && self.temporaries.depth == 0 {
            self.out.point(slot, Offset(from.0))?;
            return self
                .identity
                .waiting
                .counted
                .try_push(Counted { link: Link { site, slot }, count });
        }
        self.check_count(site, from, count)?;
        let copy = |pass: &mut Self| {
            pass.copy_temporary_array(slot, Task { ty, at: Offset::NULL, from, count })
        };
        if is_held { copy(self) } else { self.with_temporary(call, copy) }
    }

    fn copy_temporary_array(&mut self, slot: Offset, mut array: Task) -> Result {
        let key = (array.from, array.count, array.ty.raw().fingerprint);
        if let Some(&at) = self.temporaries.arrays.get(&key) {
            return self.out.point(slot, at);
        }
        array.at = self.out.reserve(array.count, array.ty.size(), array.ty.align())?;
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

    /// Snapshots the parts of the stand-in that the hook did not copy into.
    fn copy_the_rest(&mut self, call: &Call, ty: Type, offset: usize) -> Result {
        if !ty.needs_fixup() || call.is_copied(offset..offset + ty.size()) {
            return Ok(());
        }
        let part = Task { ty, at: call.at + offset, from: call.stand_in + offset, count: 1 };
        match (ty.kind(), ty.element()) {
            (abi::HPVM_DC_RECORD, _) => ty
                .members()
                .try_for_each(|member| self.copy_the_rest(call, member.ty, offset + member.offset)),
            (abi::HPVM_DC_ARRAY, Some(element)) => (0..ty.count()).try_for_each(|index| {
                self.copy_the_rest(call, element, offset + index * element.size())
            }),
            (abi::HPVM_DC_UNKNOWN, _) => {
                for byte in
                    (offset..offset + ty.size()).filter(|&byte| !call.is_copied(byte..byte + 1))
                {
                    self.copy_bytes(call.at + byte, call.stand_in + byte, 1);
                }
                Ok(())
            }
            (abi::HPVM_DC_POINTER, _) => {
                // SAFETY: the pointer lies in the stand-in.
                unsafe {
                    let inside = part.from.read::<Address>() - call.stand_in;
                    if inside <= call.ty.size() {
                        part.from.pointer::<Address>().write_unaligned(call.original + inside);
                    }
                }
                self.fix_up(part)
            }
            _ => self.fix_up(part),
        }
    }
}
