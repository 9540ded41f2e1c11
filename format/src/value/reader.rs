//! Says what one object's value is.

use super::{
    elements::{Bits, Elements},
    fields::{Declaration, Field, FieldName, Fields, is_wrapper},
    number::Number,
    object::{Array, Object},
    snapshot::Snapshot,
    text::Text,
};
use crate::{
    Result, WORD,
    containers::{self, Contents, shared},
    schema::{Container, Expr, Kind, Member, Role, Sum, TypeId},
};
use std::rc::Rc;

/// What an object is to its user. A library's wrapper has the value of what it wraps, so an
/// `optional<int>` is `Null` or a `Number`.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// An empty `optional` or `unique_ptr`, or a library type that cannot be copied.
    Null,
    Number {
        number: Number,
        /// It tells an enum or a character from an integer. A bit-field has none.
        ty: Option<TypeId>,
    },
    /// A string or a path. A C string is a `Pointer` or an `Array`.
    Text(Text<'a>),
    /// What the schema gives no meaning.
    Bytes(&'a [u8]),
    /// The bits of a pointer to a function or a global that the snapshot has no name for.
    Function(usize),
    /// A function, a global or a type, and the index in it if it is an array.
    Named(&'a str, Option<usize>),
    /// A pointer, a reference, a view, an iterator or a `shared_ptr`. Others may share its target.
    Pointer(Pointer),
    /// A `unique_ptr`'s object, unless that is polymorphic or an array.
    Owned(Object),
    /// A struct, a union, a tuple, or a variant with its active alternative as its one field.
    Record(Record<'a>),
    /// Elements that lie in the object itself.
    Array(Array),
    /// Elements that a container owns.
    Elements(Elements),
    Bits(Bits<'a>),
}

/// [`Snapshot::pointee`] says where its `slot` leads.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub slot: usize,
    /// `None` for `void`, or an incomplete type.
    pub target: Option<TypeId>,
    pub role: Role,
    /// How many elements its record says that it leads to.
    pub count: Option<usize>,
    pub is_weak: bool,
    /// It is a string or a string's view, whatever its characters' type.
    pub is_string: bool,
}

#[derive(Clone, Debug)]
pub struct Record<'a> {
    object: Object,
    fields: Rc<[Field<'a>]>,
}

/// A field of one record.
#[derive(Clone, Debug)]
pub struct Part<'a> {
    /// `None` for a bit-field.
    pub object: Option<Object>,
    pub value: Value<'a>,
}

pub struct Reader<'a> {
    snapshot: &'a Snapshot<'a>,
    fields: Fields<'a>,
    steps: usize,
}

/// What is known of an object once its own type has been looked at.
pub(super) enum Layer<'a> {
    Value(Value<'a>),
    /// It has the value of this part of it.
    Wraps(Object),
}

impl<'a> Record<'a> {
    pub fn object(&self) -> Object {
        self.object
    }

    /// The first that has this name.
    pub(super) fn named(&self, name: &str) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.name == FieldName::Declared(name))
    }

    /// Those that exist in this object.
    pub fn fields(&self) -> &[Field<'a>] {
        &self.fields
    }
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self { snapshot, fields: Fields::new(snapshot.schema()), steps: 0 }
    }

    pub fn snapshot(&self) -> &'a Snapshot<'a> {
        self.snapshot
    }

    /// A measure of the work that it has done. Reading each value of an honest snapshot once takes
    /// a few steps for each byte.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// All the fields that a record of this type may have.
    pub fn fields_of(&mut self, ty: TypeId) -> Rc<[Field<'a>]> {
        self.fields.of(ty)
    }

    /// Reads no element of a container, though it counts those of one that stores no size.
    pub fn read(&mut self, mut object: Object) -> Result<Value<'a>> {
        let (mut is_string_view, mut is_atomic) = (false, false);
        // Each turn goes into a part, and types do not nest for ever.
        loop {
            object = match self.layer(object)? {
                Layer::Wraps(inner) => {
                    let name = &self.snapshot.schema()[object.ty].name;
                    is_string_view |= name.starts_with("std::basic_string_view<");
                    is_atomic |= name.starts_with("std::atomic<");
                    inner
                }
                // libc++ has C's `_Atomic`, which the schema gives as an array of one.
                Layer::Value(Value::Array(Array { first, len: 1 })) if is_atomic => {
                    is_atomic = false;
                    first
                }
                Layer::Value(Value::Pointer(pointer)) if is_string_view => {
                    return Ok(Value::Pointer(Pointer { is_string: true, ..pointer }));
                }
                Layer::Value(value) => return Ok(value),
            }
        }
    }

    /// `field` is one of the record's.
    pub fn field(&mut self, record: &Record, field: &Field) -> Result<Part<'a>> {
        Ok(match self.field_of(record.object, field)? {
            Layer::Wraps(object) => Part { object: Some(object), value: self.read(object)? },
            Layer::Value(value) => Part { object: None, value },
        })
    }

    fn spend(&mut self, steps: usize) {
        self.steps = self.steps.saturating_add(steps);
    }

    fn spend_on(&mut self, expr: Option<&Expr>) {
        self.spend(expr.map_or(0, |expr| expr.0.len()));
    }

    fn bytes(&self, object: Object, at: usize, len: usize) -> Result<&'a [u8]> {
        self.snapshot.bytes(at, len).ok_or_else(|| self.snapshot.out_of_bounds(object))
    }

    pub(super) fn layer(&mut self, object: Object) -> Result<Layer<'a>> {
        let (snapshot, at) = (self.snapshot, object.at);
        let ty = &snapshot.schema()[object.ty];
        let pointer = |slot, target, role, is_weak| {
            let (count, is_string) = (object.count, role == Role::String);
            Value::Pointer(Pointer { slot, target, role, count, is_weak, is_string })
        };
        self.spend(1);
        // A base's size counts its virtual bases, which may lie before it.
        let bytes = self.bytes(object, at, snapshot.checker().data_size(object.ty))?;
        Ok(Layer::Value(match ty.kind {
            Kind::Absent | Kind::VtablePointer | Kind::Named(_) | Kind::Inside { .. } => {
                Value::Null
            }
            Kind::CodePointer => match (snapshot.name_at(at), snapshot.image().word(at)) {
                (Some((name, index)), _) => Value::Named(name, index),
                (None, 0) => Value::Null,
                (None, bits) => Value::Function(bits),
            },
            Kind::Rebuilt { .. } => match snapshot.stored_value(object) {
                Some(value) => return Ok(Layer::Wraps(value)),
                None => Value::Null,
            },
            Kind::Pointer { target, role } => pointer(at, target, role, false),
            Kind::Shared { target, is_weak, .. } => {
                pointer(at + shared::OBJECT, target, Role::Plain, is_weak)
            }
            Kind::Array { .. } | Kind::Elements { .. } => {
                Value::Array(self.in_bounds(object, snapshot.array(object))?)
            }
            Kind::Storage { element, .. } => {
                let first = Object::new(element, snapshot.image().target(at), 0);
                let len = object.count.filter(|_| first.at != 0).unwrap_or(0);
                let all = self.in_bounds(object, Some(Array { first, len }))?;
                Value::Elements(Elements::of_array(object, all))
            }
            Kind::Container(container) => self.container(object, container)?,
            Kind::Sum(ref sum) => return Ok(self.sum(object, sum)),
            Kind::Record(_) => return self.record(object),
            Kind::Union { ref members, .. } if !members.is_empty() => return self.record(object),
            _ => match Number::read(ty, bytes) {
                Some(number) => Value::Number { number, ty: Some(object.ty) },
                None => Value::Bytes(bytes),
            },
        }))
    }

    pub(super) fn in_bounds(&self, owner: Object, array: Option<Array>) -> Result<Array> {
        let array = array.filter(|&array| self.snapshot.bytes_of(array).is_some());
        array.ok_or_else(|| self.snapshot.out_of_bounds(owner))
    }

    fn member(&mut self, record: Object, member: &Member) -> Object {
        self.spend_on(member.count.as_ref());
        self.snapshot.member(record, member)
    }

    pub(super) fn field_of(&mut self, record: Object, field: &Field) -> Result<Layer<'a>> {
        let base = record.part(record.ty, field.record_offset);
        Ok(match field.declaration {
            Declaration::Member(member) => Layer::Wraps(self.member(base, member)),
            Declaration::Bits(bits, _) => {
                let bytes =
                    self.bytes(record, base.at, (bits.first_bit + bits.width).div_ceil(8))?;
                Layer::Value(Value::Number { number: Number::bit_field(bits, bytes), ty: None })
            }
        })
    }

    /// `object` is a record or a union.
    pub(super) fn existing_fields(&mut self, object: Object) -> Record<'a> {
        let (snapshot, mut fields) = (self.snapshot, self.fields.of(object.ty));
        self.spend(fields.len());
        if fields.iter().filter_map(Field::member).any(|member| member.when.is_some()) {
            let exists = |field: &&Field| {
                field.member().is_none_or(|member| {
                    self.spend_on(member.when.as_ref());
                    snapshot.has_member(object.part(object.ty, field.record_offset), member)
                })
            };
            fields = fields.iter().filter(exists).copied().collect();
        }
        Record { object, fields }
    }

    fn record(&mut self, object: Object) -> Result<Layer<'a>> {
        let record = self.existing_fields(object);
        match record.fields() {
            [only] if is_wrapper(&self.snapshot.schema()[object.ty]) => self.field_of(object, only),
            _ => Ok(Layer::Value(Value::Record(record))),
        }
    }

    fn sum(&mut self, object: Object, sum: &Sum) -> Layer<'a> {
        let tag = self.snapshot.tag(object, sum);
        match (&sum.alternatives[..], sum.alternatives.get(tag)) {
            ([None, Some(_)], Some(Some(value))) => Layer::Wraps(self.member(object, value)),
            (all, Some(Some(_))) => {
                self.spend(tag / WORD);
                let index = all[..tag].iter().flatten().count();
                let fields = self.fields.of(object.ty).get(index).into_iter().copied().collect();
                Layer::Value(Value::Record(Record { object, fields }))
            }
            _ => Layer::Value(Value::Null),
        }
    }

    fn container(&mut self, header: Object, container: Container) -> Result<Value<'a>> {
        let (snapshot, element) = (self.snapshot, container.element);
        let contents =
            containers::contents(snapshot.image(), snapshot.schema(), header.at, container);
        Ok(match contents.ok_or_else(|| snapshot.out_of_bounds(header))? {
            Contents::Text { length: 0, unit, .. } => Value::Text(Text::new(&[], unit)),
            Contents::Text { first, length, unit } => {
                Value::Text(Text::new(self.bytes(header, first, length * unit)?, unit))
            }
            Contents::Bits { count: 0, .. } => Value::Bits(Bits { bytes: &[], len: 0 }),
            Contents::Bits { first, count } => Value::Bits(Bits {
                bytes: self.bytes(header, first, count.div_ceil(8))?,
                len: count,
            }),
            Contents::Object(None) => Value::Null,
            Contents::Object(Some(at)) => Value::Owned(Object::new(element, at, 0)),
            Contents::Elements(all) => {
                // Nodes may have been counted one by one.
                self.spend(if container.shape.nodes().is_some() { all.len() } else { 1 });
                let size = snapshot.schema()[element].size;
                let is_map = container.shape.key_size().is_some_and(|key_size| key_size < size);
                Value::Elements(Elements::of_container(header, element, all, is_map))
            }
        })
    }
}
