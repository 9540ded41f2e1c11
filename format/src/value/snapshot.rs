//! Finds the parts of an object as the schema declares them.

use super::object::{Array, Object};
use crate::{
    image::Image,
    schema::{Expr, Kind, Member, Schema, Sum},
    validate::Checker,
};
use std::cell::Cell;

/// A snapshot's bytes, and the types to read them by. The bytes need not be valid.
pub struct Snapshot<'a> {
    image: Image<'a>,
    checker: &'a Checker,
    /// Working memory for expressions.
    stack: Cell<Vec<i64>>,
}

impl<'a> Snapshot<'a> {
    /// Reads nothing and allocates nothing.
    pub fn new(image: &Image<'a>, checker: &'a Checker) -> Self {
        Self { image: image.clone(), checker, stack: Cell::default() }
    }

    #[inline]
    pub fn image(&self) -> &Image<'a> {
        &self.image
    }

    #[inline]
    pub fn checker(&self) -> &'a Checker {
        self.checker
    }

    #[inline]
    pub fn schema(&self) -> &'a Schema {
        self.checker.schema()
    }

    /// Whether a member of `record` exists, as only one of a tagged union's does.
    #[inline]
    pub fn has_member(&self, record: Object, member: &Member) -> bool {
        member.when.as_ref().is_none_or(|condition| self.evaluate(condition, record) != 0)
    }

    /// How many elements `record` says that its member has. For a null pointer it may be any number.
    #[inline]
    pub fn count(&self, record: Object, member: &Member) -> Option<i64> {
        member.count.as_ref().map(|count| self.evaluate(count, record))
    }

    /// A member of a record, a union or a sum. A negative count is taken for zero.
    #[inline]
    pub fn member(&self, record: Object, member: &Member) -> Object {
        let count = self.count(record, member).map(|count| usize::try_from(count).unwrap_or(0));
        Object { count, ..record.part(member.ty, member.offset) }
    }

    /// The index of the active one among the alternatives of `object`, whose kind is `sum`.
    #[inline]
    pub fn tag(&self, object: Object, sum: &Sum) -> usize {
        let at = self.readable(object.at).saturating_add(sum.tag_offset);
        self.image.integer(at, sum.tag_size, false) as usize
    }

    /// `None` if the active alternative has no value, or the tag selects none.
    #[inline]
    pub fn alternative<'s>(&self, object: Object, sum: &'s Sum) -> Option<&'s Member> {
        sum.alternatives.get(self.tag(object, sum))?.as_ref()
    }

    /// The live elements of `object`, if it is an array. They end where its room does.
    #[inline]
    pub fn array(&self, object: Object) -> Option<Array> {
        let (element, len) = match self.schema()[object.ty].kind {
            Kind::Array { element, count } => (element, count),
            Kind::Elements { element, capacity } => {
                let size = self.schema()[element].size.max(1);
                let room = match capacity {
                    0 => object.room_end.saturating_sub(object.at) / size,
                    _ => capacity,
                };
                (element, object.count.unwrap_or(0).min(room))
            }
            _ => return None,
        };
        Some(Array { first: object.part(element, 0), len })
    }

    /// `index` is below the array's length.
    #[inline]
    pub fn element(&self, Array { first, .. }: Array, index: usize) -> Object {
        first.part(first.ty, index.saturating_mul(self.schema()[first.ty].size))
    }

    /// `None` unless all of them lie among the objects.
    #[inline]
    pub fn bytes(&self, at: usize, len: usize) -> Option<&'a [u8]> {
        self.image.bytes[..self.image.objects_end()].get(at..at.checked_add(len)?)
    }

    /// The elements as they are stored, without a copy. For numbers, and for records of them, that
    /// is what a C array of them holds.
    #[inline]
    pub fn bytes_of(&self, Array { first, len }: Array) -> Option<&'a [u8]> {
        self.bytes(first.at, len.checked_mul(self.schema()[first.ty].size)?)
    }

    fn evaluate(&self, expr: &Expr, record: Object) -> i64 {
        let mut stack = self.stack.take();
        let value =
            expr.evaluate(&self.image, self.readable(record.at), record.room_end, &mut stack);
        self.stack.set(stack);
        value
    }

    /// The image reads zeros past its end, but its sums must not overflow.
    #[inline]
    fn readable(&self, at: usize) -> usize {
        at.min(self.image.bytes.len())
    }
}
