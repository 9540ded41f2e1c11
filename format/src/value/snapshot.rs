//! Finds an object's parts as the schema declares them, and the objects that pointers lead to.

use super::object::{Array, Object};
use crate::{
    Refusal, Result,
    image::{Class, Image, Symbol},
    schema::{self, Description, Expr, Kind, Member, Role, Schema, Sum, TypeId},
    validate::{Checker, stored_value},
};
use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
};

/// The types that a snapshot describes, once they are known to be possible.
pub fn types_of(image: &Image) -> Result<Checker> {
    let description = Description::decode(image.schema())?;
    if image.header.fingerprint != schema::fingerprint(&description.schema, TypeId::ROOT) {
        return Err(Refusal::damaged("its fingerprint does not match its schema"));
    }
    Checker::new(description)
}

/// Where a pointer leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    Null,
    /// Out of the snapshot. These are the pointer's bits.
    Untracked(usize),
    /// To this offset among the objects, or at their end.
    At(usize),
}

/// A snapshot's bytes, and the types to read them by. The bytes need not be valid.
pub struct Snapshot<'a> {
    image: Image<'a>,
    checker: &'a Checker,
    /// Working memory for expressions.
    stack: Cell<Vec<i64>>,
    /// Where a class has a vtable pointer, by the class and the distance in that pointer's symbol.
    vtable_offsets: RefCell<BTreeMap<(u32, u32), usize>>,
    /// The offset of each stored form, by that of its object.
    forms: OnceCell<BTreeMap<usize, usize>>,
}

impl<'a> Snapshot<'a> {
    /// Reads nothing and allocates nothing.
    pub fn new(image: &Image<'a>, checker: &'a Checker) -> Self {
        Self {
            image: image.clone(),
            checker,
            stack: Cell::default(),
            vtable_offsets: RefCell::default(),
            forms: OnceCell::new(),
        }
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

    /// By its dynamic type.
    pub fn root(&self) -> Object {
        self.object_at(TypeId::ROOT, self.image.header.root as usize)
    }

    /// What a `Rebuilt` object is built from. It lies after the object, so a chain of them ends.
    pub fn stored_value(&self, object: Object) -> Option<Object> {
        let all = || self.checker.stored_forms(&self.image).map(|own| (own.room, own.at)).collect();
        let form = *self.forms.get_or_init(all).get(&object.at).filter(|&&at| at > object.at)?;
        let value = stored_value(self.schema(), object.ty)?;
        Some(Object::new(value.ty, form.saturating_add(value.offset), 0))
    }

    /// The name of what the `CodePointer` in `slot` leads to, and its index if that is an array.
    pub fn name_at(&self, slot: usize) -> Option<(&'a str, Option<usize>)> {
        let (_, symbol) = self.image.symbol_at(slot)?;
        let is_its = |class: &Class| class.accounts_for(symbol, self.image.word(slot));
        let (name, named) = self.checker.named(self.image.class(symbol.class).filter(is_its)?)?;
        Some((name, (symbol.distance as usize).checked_div(named.step)))
    }

    pub fn pointee(&self, slot: usize, role: Role) -> Pointee {
        let slot = self.readable(slot);
        let is_tracked = || matches!(role, Role::Relative { .. }) || self.image.is_relocated(slot);
        match role.target(&self.image, slot) {
            0 => Pointee::Null,
            at if is_tracked() && at <= self.image.objects_end() => Pointee::At(at),
            _ => Pointee::Untracked(self.image.word(slot)),
        }
    }

    /// The object that a pointer to a `ty` at `at` leads to. If `ty` is polymorphic, that is the
    /// whole object with its dynamic type.
    pub fn object_at(&self, ty: TypeId, at: usize) -> Object {
        let (ty, at) = self.whole_object(ty, at).unwrap_or((ty, at));
        let block = self.image.placed_at(at).or_else(|| self.image.block_around(at));
        Object::new(ty, at, block.map_or(at, |block| block.at + block.len))
    }

    /// The class and the start of the object that has a `ty` at `at`, if `ty` is polymorphic.
    pub(super) fn whole_object(&self, ty: TypeId, at: usize) -> Option<(TypeId, usize)> {
        // A struct whose first field is polymorphic starts with a vtable pointer too.
        self.checker.is_polymorphic(ty).then_some(())?;
        let (index, Symbol { class, distance, .. }) = self.image.symbol_at(at)?;
        let used = (self.image.class(class)?.ty.0 as usize).checked_sub(1)?;
        let ty = *self.checker.description().used.get(used)?;
        let mut offsets = self.vtable_offsets.borrow_mut();
        let offset = offsets.entry((class, distance)).or_insert_with(|| {
            // An object starts with the pointer to the first of its class's vtables.
            let earlier = (0..=index).rev().map_while(|index| self.image.symbol(index));
            let own = earlier
                .take_while(|symbol| at.wrapping_sub(symbol.slot) < self.schema()[ty].size)
                .filter(|symbol| symbol.class == class);
            own.min_by_key(|symbol| symbol.distance).map_or(0, |first| at - first.slot)
        });
        Some((ty, at.checked_sub(*offset)?))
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

    #[cold]
    pub(super) fn out_of_bounds(&self, Object { ty, at, .. }: Object) -> Refusal {
        let name: String = self.schema().name(ty).chars().take(200).collect();
        Refusal::damaged(format_args!("the `{name}` at offset {at} reaches out of bounds"))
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
