//! One run of a hook, and what it has asked for so far.

use super::{
    parts::{each_part, field_type},
    scratch::Scratch,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result, TryGrow},
        program::ProgramMemory,
    },
    types::tables::Type,
    write::copy::locals::Locals,
    write::raw::Task,
};
use std::ops::Range;

pub struct Call {
    pub(super) object: Task,
    pub(super) scratch: Scratch,
    pub(super) requests: Vec<Request>,
    pub(super) locals: Locals,
}

/// One call of `copy` or `copy_array`.
#[derive(Clone)]
pub(super) struct Request {
    pub part: Range<usize>,
    pub ty: Type,
    pub filling: Filling,
    /// The part's bytes just afterwards.
    left: Vec<u8>,
}

/// What a part is to be filled from.
#[derive(Clone, Copy)]
pub(super) enum Filling {
    Object(Address),
    Array(Address, usize),
    /// It could not wait for the hook to return.
    Written,
}

impl Request {
    pub fn overlaps(&self, part: &Range<usize>) -> bool {
        self.part.start < part.end && part.start < self.part.end
    }

    pub fn is_written(&self) -> bool {
        matches!(self.filling, Filling::Written)
    }
}

impl Call {
    /// With a scratch copy that has nothing but empty containers in it.
    pub(super) fn new(memory: ProgramMemory, object: Task) -> Result<Self> {
        let scratch = Scratch::blank(memory, object.ty, object.from)?;
        Ok(Self { object, scratch, requests: Vec::new(), locals: Locals::of(object) })
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        Error::new(Code::Hook, format!("the hook of `{}` {problem}", self.object.ty.name()))
    }

    pub(super) fn filled_twice(&self) -> Error {
        self.error(
            "changes a part of something that is copied as a whole; fill each member once, and \
             copy a container, an annotated struct or a type with its own hook in one call",
        )
    }

    /// Where `member` lies in the scratch copy, and its type as a field.
    pub(super) fn locate(&self, member: Address, ty: Type) -> Result<(Range<usize>, Type)> {
        let (offset, whole) = (member - self.scratch.address(), self.object.ty);
        if offset.checked_add(ty.size()).is_none_or(|end| end > whole.size()) {
            return Err(self.error(
                "copies into something that is not a part of *dst_obj; the first argument of \
                 buf.copy and buf.copy_array is the member to fill, such as dst_obj->data",
            ));
        }
        let part = offset..offset + ty.size();
        if self.requests.iter().any(|earlier| earlier.is_written() && earlier.overlaps(&part)) {
            return Err(self.filled_twice());
        }
        let field = whole.members().find_map(|unhooked| field_type(unhooked.ty, offset, ty));
        Ok((part, field.unwrap_or(ty)))
    }

    pub(super) fn record(&mut self, part: Range<usize>, ty: Type, filling: Filling) -> Result {
        if !ty.needs_fixup() {
            return Ok(());
        }
        let mut left = Vec::new();
        left.try_reserve_exact(part.len())?;
        left.extend_from_slice(&self.scratch.bytes()[part.clone()]);
        self.requests.try_push(Request { part, ty, filling, left })
    }

    /// Whether nothing that the hook did later has taken the place of this one of its requests.
    pub(super) fn is_current(&self, index: usize) -> bool {
        let own = &self.requests[index];
        let is_replaced = self.requests[index + 1..].iter().any(|later| later.overlaps(&own.part));
        own.is_written() || !(is_replaced || self.is_reassigned(own, own.ty, own.part.start))
    }

    /// Whether the hook has assigned to a pointer or container of the `ty` at `offset` since `request`.
    pub(super) fn is_reassigned(&self, request: &Request, ty: Type, offset: usize) -> bool {
        let mut found = false;
        if ty.needs_fixup()
            && !each_part(ty, offset, |part, at| found |= self.is_reassigned(request, part, at))
        {
            let is_annotated = ty.has_values();
            found = !is_annotated
                && self.scratch.bytes()[offset..][..ty.size()]
                    != request.left[offset - request.part.start..][..ty.size()];
        }
        found
    }
}
