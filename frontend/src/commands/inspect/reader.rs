//! Says what one object is, and gives its parts one at a time.

use super::{
    fields::{Field, Fields, Slot, is_wrapper},
    leaf::{Leaf, Text},
    snapshot::Snapshot,
    value::{Child, Group, Label, Object, Parts, Pointer, Value},
};
use hpvm_format::{
    WORD,
    schema::{Container, Expr, Kind, Library, Member, Role, Shape, Sum, TypeId},
    validate::Region,
};
use std::rc::Rc;

/// No honest snapshot comes near this. Nested unions and arrays of nothing end here.
const STEPS_PER_BYTE: usize = 64;
const SPARE_STEPS: usize = 1 << 16;
/// A record with more fields does not fit on a line.
const MAX_FLAT_FIELDS: usize = 6;

pub struct Reader<'a> {
    snapshot: &'a Snapshot<'a>,
    fields: Fields<'a>,
    steps_left: usize,
    stack: Vec<i64>,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self {
            snapshot,
            fields: Fields::new(snapshot.schema(), &snapshot.names),
            steps_left: SPARE_STEPS + STEPS_PER_BYTE * snapshot.image.bytes.len(),
            stack: Vec::new(),
        }
    }

    pub fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps_left == 0
    }

    /// Whether it is a number or a string.
    pub fn is_leaf(&self, ty: TypeId) -> bool {
        is_number(self.snapshot, ty) || is_string(self.snapshot, ty)
    }

    /// Recurses on how types nest, which validation bounds.
    pub fn of(&mut self, object: Object) -> Value<'a> {
        let (snapshot, at) = (self.snapshot, object.at);
        let ty = &snapshot.schema()[object.ty];
        let pointer = |target, role, is_weak| {
            let (count, is_string) = (object.count, role == Role::String);
            Value::Pointer(Pointer { slot: at, target, role, count, is_weak, is_string })
        };
        self.spend(1);
        match ty.kind {
            Kind::Absent | Kind::VtablePointer => Value::Leaf(Leaf::Null),
            Kind::CodePointer => Value::Leaf(match snapshot.image.word(at) {
                0 => Leaf::Null,
                bits => Leaf::Untracked(bits),
            }),
            Kind::Pointer { target, role } => pointer(target, role, false),
            Kind::Shared { target, is_weak, .. } => pointer(target, Role::Plain, is_weak),
            Kind::Array { element, count } => self.array(Object { ty: element, ..object }, count),
            Kind::Elements { element, capacity } => {
                let size = snapshot.schema()[element].size.max(1);
                let room =
                    if capacity > 0 { capacity } else { object.room_end.saturating_sub(at) / size };
                self.array(Object { ty: element, ..object }, object.count.unwrap_or(0).min(room))
            }
            Kind::Storage { element, .. } => self.storage(at, element, false),
            Kind::Container(container) => self.container(at, container),
            Kind::Sum(ref sum) => self.sum(object, sum),
            Kind::Record(_) => self.record(object),
            Kind::Union { ref members, .. } if !members.is_empty() => self.record(object),
            _ => Value::Leaf(Leaf::read(ty, snapshot.bytes(at, ty.size))),
        }
    }

    pub fn array(&mut self, first: Object, count: usize) -> Value<'a> {
        if is_char(self.snapshot, first.ty) {
            self.spend(count / WORD);
            if let Some(text) = Text::in_array(self.snapshot.bytes(first.at, count)) {
                return Value::Leaf(Leaf::Text(text));
            }
        }
        let parts = Parts::Array(Object { count: None, ..first });
        Value::Group(Group::new(parts, count, is_number(self.snapshot, first.ty)))
    }

    /// `group` has a part left.
    pub fn next_in(&mut self, group: &mut Group<'a>) -> Child<'a> {
        let (snapshot, index) = (self.snapshot, group.next);
        group.next += 1;
        let element = |first: Object, index: usize| Object {
            at: first.at + index * snapshot.schema()[first.ty].size,
            ..first
        };
        let loose =
            |leaf| Child { label: Label::Index(index), object: None, value: Value::Leaf(leaf) };
        match &mut group.parts {
            Parts::Fields(fields, record) => self.field(&fields[index], *record),
            Parts::Entry(fields, pair) => {
                let label = Label::Field(["key", "value"][index].into());
                Child { label, ..self.field(&fields[index], *pair) }
            }
            Parts::Array(first) => self.child(Label::Index(index), element(*first, index)),
            Parts::Bytes(bytes) => loose(Leaf::Unsigned(bytes[index].into())),
            Parts::Bits(bytes) => loose(Leaf::Bool(bytes[index / 8] >> (index % 8) & 1 != 0)),
            Parts::Target(target) => self.child(Label::Target, *target),
            Parts::Storage { regions, used, is_map } => loop {
                let Some(&(_, id)) = regions.first() else { break loose(Leaf::Null) };
                let region = snapshot.region(id);
                let Some(ty) = region.element.filter(|_| *used < region.count) else {
                    (*regions, *used) = (&regions[1..], 0);
                    continue;
                };
                let object = element(Object::first_in(region, ty), *used);
                *used += 1;
                let mut child = self.child(Label::Index(index), object);
                if let Value::Group(Group { parts, len: 2, .. }) = &mut child.value
                    && let (Parts::Fields(fields, pair), true) = (&*parts, *is_map)
                {
                    *parts = Parts::Entry(fields.clone(), *pair);
                }
                break child;
            },
        }
    }

    fn child(&mut self, label: Label, object: Object) -> Child<'a> {
        Child { label, object: Some(object), value: self.of(object) }
    }

    fn field(&mut self, field: &Field, record: Object) -> Child<'a> {
        let label = Label::Field(field.name.clone());
        let at = record.at + field.record_offset;
        match field.slot {
            Slot::Member(member) => {
                let object = self.member(member, Object { at, ..record });
                self.child(label, object)
            }
            Slot::Bits(bits) => {
                let bytes = self.snapshot.image.bytes.get(at..).unwrap_or_default();
                Child { label, object: None, value: Value::Leaf(Leaf::bit_field(bits, bytes)) }
            }
        }
    }

    fn member(&mut self, member: &Member, record: Object) -> Object {
        let count = member.count.as_ref().map(|count| self.evaluate(count, record.at, record));
        let count = count.map(|count| usize::try_from(count).unwrap_or(0));
        Object { ty: member.ty, at: record.at + member.offset, count, ..record }
    }

    fn evaluate(&mut self, expr: &Expr, at: usize, record: Object) -> i64 {
        self.spend(expr.0.len());
        expr.evaluate(&self.snapshot.image, at, record.room_end, &mut self.stack)
    }

    fn record(&mut self, record: Object) -> Value<'a> {
        let mut fields = self.fields.of(record.ty);
        self.spend(fields.len());
        let condition = |field: &Field<'a>| match field.slot {
            Slot::Member(member) => member.when.as_ref(),
            Slot::Bits(_) => None,
        };
        if fields.iter().any(|field| condition(field).is_some()) {
            let is_active = |field: &&Field<'a>| {
                let at = record.at + field.record_offset;
                condition(field).is_none_or(|when| self.evaluate(when, at, record) != 0)
            };
            fields = fields.iter().filter(is_active).cloned().collect();
        }
        let ty = &self.snapshot.schema()[record.ty];
        match &*fields {
            [only] if is_wrapper(ty) => match self.field(only, record).value {
                Value::Pointer(pointer) if ty.name.starts_with("std::basic_string_view<") => {
                    Value::Pointer(Pointer { is_string: true, ..pointer })
                }
                // libc++ has C's `_Atomic`, which the schema gives as an array of one.
                Value::Group(Group { parts: Parts::Array(value), len: 1, .. })
                    if ty.name.starts_with("std::atomic<") =>
                {
                    self.of(value)
                }
                value => value,
            },
            _ => self.group(fields, record),
        }
    }

    fn group(&self, fields: Rc<[Field<'a>]>, record: Object) -> Value<'a> {
        let is_leaf = |field: &Field| match field.slot {
            Slot::Member(member) => self.is_leaf(member.ty),
            Slot::Bits(_) => true,
        };
        let (len, is_short) = (fields.len(), fields.len() <= MAX_FLAT_FIELDS);
        let is_flat = is_short && fields.iter().all(is_leaf);
        Value::Group(Group::new(Parts::Fields(fields, record), len, is_flat))
    }

    fn sum(&mut self, object: Object, sum: &Sum) -> Value<'a> {
        let tag = self.snapshot.image.integer(object.at + sum.tag_offset, sum.tag_size, false);
        match (&sum.alternatives[..], sum.alternatives.get(tag as usize)) {
            ([None, Some(_)], Some(Some(value))) => {
                let value = self.member(value, object);
                self.of(value)
            }
            (all, Some(Some(_))) => {
                self.spend(tag as usize / WORD);
                let index = all[..tag as usize].iter().flatten().count();
                let active = self.fields.of(object.ty).get(index).cloned();
                self.group(active.into_iter().collect(), object)
            }
            _ => Value::Leaf(Leaf::Null),
        }
    }

    fn container(&mut self, at: usize, container: Container) -> Value<'a> {
        let (snapshot, element) = (self.snapshot, container.element);
        let size = snapshot.schema()[element].size;
        let first = || snapshot.owned_by(at..at + 1).first().map(|&(_, id)| snapshot.region(id));
        match container.shape {
            Shape::String => self.string(at, container.library, size),
            Shape::Path => self.string(at, Library::Gnu, 1),
            Shape::Unique => match first().and_then(|region| Some((region, region.element?))) {
                Some((region, ty)) => Value::Owned(Object::first_in(region, ty)),
                None => Value::Leaf(Leaf::Null),
            },
            Shape::BitVector => self.bits(at, container.library, first()),
            Shape::Tree { key_size } | Shape::Hash { key_size, .. } => {
                self.storage(at, element, key_size < size)
            }
            _ => self.storage(at, element, false),
        }
    }

    fn storage(&mut self, at: usize, element: TypeId, is_map: bool) -> Value<'a> {
        let regions = self.snapshot.owned_by(at..at + 1);
        self.spend(regions.len());
        let len = regions.iter().map(|&(_, id)| self.snapshot.region(id).count).sum();
        let parts = Parts::Storage { regions, used: 0, is_map };
        Value::Group(Group::new(parts, len, is_number(self.snapshot, element)))
    }

    fn string(&self, at: usize, library: Library, unit: usize) -> Value<'a> {
        let image = &self.snapshot.image;
        let (text, length) = match (library, image.word(at)) {
            (Library::Gnu, _) => (image.target(at), image.word(at + WORD)),
            (Library::Llvm, first) if first & 1 == 0 => (at + unit, (first & 0xff) / 2),
            (Library::Llvm, _) => (image.target(at + 2 * WORD), image.word(at + WORD)),
        };
        let bytes = self.snapshot.bytes(text, length.saturating_mul(unit));
        Value::Leaf(Leaf::Text(Text::new(bytes, unit)))
    }

    fn bits(&self, at: usize, library: Library, words: Option<&Region>) -> Value<'a> {
        let image = &self.snapshot.image;
        let len = match library {
            Library::Gnu => (image.word(at + 2 * WORD).wrapping_sub(image.word(at)))
                .saturating_mul(8)
                .saturating_add(image.integer(at + 3 * WORD, 4, false) as usize),
            Library::Llvm => image.word(at + WORD),
        };
        let bytes = words.map_or(&[][..], |words| self.snapshot.bytes(words.start, words.len));
        Value::Group(Group::new(Parts::Bits(bytes), len.min(8 * bytes.len()), true))
    }
}

/// `signed char` and `unsigned char` are taken for numbers.
pub fn is_char(snapshot: &Snapshot, ty: TypeId) -> bool {
    let ty = &snapshot.schema()[ty];
    ty.name == "char" && matches!(ty.kind, Kind::Byte { .. })
}

fn is_number(snapshot: &Snapshot, ty: TypeId) -> bool {
    let kind = &snapshot.schema()[ty].kind;
    matches!(kind, Kind::Bool | Kind::Integer { .. } | Kind::Byte { .. } | Kind::Float)
}

fn is_string(snapshot: &Snapshot, ty: TypeId) -> bool {
    let ty = &snapshot.schema()[ty];
    let Kind::Record(record) = &ty.kind else { return false };
    let [core @ Member { when: None, .. }] = &record.members[..] else { return false };
    let core = &snapshot.schema()[core.ty].kind;
    is_wrapper(ty)
        && record.bit_fields.is_empty()
        && matches!(core, Kind::Container(Container { shape: Shape::String, .. }))
}
