//! Says what one object is.

use super::{
    known::{self, Collection, Wrapper},
    matrices::{Grid, Matrix, Parts, SparseMatrix},
    names::Enumerators,
    pointers::{self, Target},
    scalar::{Class, Scalar},
};
use crate::{
    Refusal, Result,
    schema::{Container, Kind, Shape},
    value::{
        Array, Bits, Elements, Field, Number, Object, Pointer, Reader, Record, Regions, Snapshot,
        Text, Value, reader::Layer,
    },
};

/// Only pointers that lead to each other come to this.
const MAX_LAYERS: usize = 1 << 12;

#[derive(Clone, Debug)]
pub enum Seen<'a> {
    Null,
    Number(Number, Option<Enumerators<'a>>),
    Complex(Number, Number),
    Text(Text<'a>),
    /// An array of `char`, which may go on after a terminator.
    Characters(&'a [u8]),
    /// What the schema gives no meaning.
    Bytes(&'a [u8]),
    /// A function, a global or a type, and the index in it if it is an array.
    Named(&'a str, Option<usize>),
    /// A pointer with nothing to read: the offset that it leads to, or its bits if it is untracked.
    Address(usize),
    Record(Record<'a>),
    /// A pair or a tuple.
    Tuple(Record<'a>),
    List(List),
    Bits(Bits<'a>),
    Grid(Grid),
    Sparse(Box<SparseMatrix>),
}

#[derive(Clone, Copy, Debug)]
pub struct List {
    pub elements: Elements,
    pub collection: Collection,
    /// All the elements, if its type always has them side by side.
    pub array: Option<Array>,
}

#[derive(Clone, Debug)]
pub struct Sight<'a> {
    pub seen: Seen<'a>,
    /// A pointer has led to it, so it may be met again.
    pub is_target: bool,
    /// A variant holds it, so its type tells something.
    pub is_alternative: bool,
}

pub struct View<'a> {
    pub reader: Reader<'a>,
    regions: Option<Regions>,
}

/// What the types around an object have said of it.
#[derive(Default)]
struct Context {
    collection: Option<Collection>,
    is_string: bool,
    is_atomic: bool,
    is_target: bool,
    is_alternative: bool,
}

enum Step<'a> {
    Seen(Seen<'a>),
    Into(Object),
}

impl List {
    pub fn of_array(array: Array) -> Self {
        let elements = Elements::of_array(array.first, array);
        Self { elements, collection: Collection::Sequence, array: Some(array) }
    }
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self { reader: Reader::new(snapshot), regions: None }
    }

    pub fn see(&mut self, mut object: Object) -> Result<Sight<'a>> {
        let mut context = Context::default();
        for _ in 0..MAX_LAYERS {
            match self.step(object, &mut context)? {
                Step::Seen(seen) => {
                    let Context { is_target, is_alternative, .. } = context;
                    return Ok(Sight { seen, is_target, is_alternative });
                }
                Step::Into(inner) => object = inner,
            }
        }
        Err(Refusal::damaged("its pointers lead only to each other"))
    }

    /// `field` is one of the record's.
    pub fn field(&mut self, record: &Record, field: &Field<'a>) -> Result<Sight<'a>> {
        let seen = match self.reader.field_of(record.object(), field)? {
            Layer::Wraps(object) => return self.see(object),
            Layer::Value(Value::Number { number, .. }) => {
                Seen::Number(number, Enumerators::of_bit_field(field))
            }
            Layer::Value(_) => Seen::Null,
        };
        Ok(Sight { seen, is_target: false, is_alternative: false })
    }

    /// The fields that a record or a union has.
    pub fn record(&mut self, object: Object) -> Record<'a> {
        self.reader.existing_fields(object)
    }

    fn enter(&mut self, record: &Record, field: Option<&Field>) -> Result<Step<'a>> {
        Ok(match field.map(|field| self.reader.field_of(record.object(), field)).transpose()? {
            Some(Layer::Wraps(inner)) => Step::Into(inner),
            _ => Step::Seen(Seen::Null),
        })
    }

    /// `None` unless a library's record has a value that its fields do not show.
    fn library_step(&mut self, object: Object) -> Result<Option<Step<'a>>> {
        let (snapshot, fields) = (self.reader.snapshot(), self.reader.fields_of(object.ty));
        let ty = &snapshot.schema()[object.ty];
        if let Some(wrapper) = Wrapper::of(snapshot.schema(), ty, &fields) {
            let record = self.record(object);
            return self.enter(&record, wrapper.contents(record.fields()).next()).map(Some);
        }
        let seen = match (Matrix::of(ty, &fields), known::bitset_len(ty)) {
            (Some(Matrix::Sparse(sparse)), _) => {
                Parts::new(&mut self.reader, object).sparse(sparse).map(Box::new).map(Seen::Sparse)
            }
            (Some(matrix), _) => Parts::new(&mut self.reader, object).grid(matrix)?.map(Seen::Grid),
            (_, Some(len)) => {
                snapshot.bytes(object.at, ty.size).map(|bytes| Seen::Bits(Bits { bytes, len }))
            }
            _ => None,
        };
        Ok(seen.map(Step::Seen))
    }

    fn step(&mut self, object: Object, context: &mut Context) -> Result<Step<'a>> {
        let snapshot = self.reader.snapshot();
        let (schema, layer) = (snapshot.schema(), self.reader.layer(object)?);
        let ty = &schema[object.ty];
        if let Some(scalar) = Scalar::of(ty) {
            let bytes =
                snapshot.bytes(object.at, ty.size).ok_or_else(|| snapshot.out_of_bounds(object))?;
            let is_integer = matches!(scalar.class, Class::Signed | Class::Unsigned);
            return Ok(Step::Seen(match scalar.read(bytes) {
                (real, Some(imaginary)) => Seen::Complex(real, imaginary),
                (number, None) => Seen::Number(number, Enumerators::of(ty).filter(|_| is_integer)),
            }));
        }
        context.collection = context.collection.or_else(|| Collection::of(ty));
        context.is_string |= known::holds_text(ty);
        context.is_alternative |= known::is_variant(ty);
        context.is_atomic |= known::is_atomic(ty);
        if matches!(ty.kind, Kind::Record(_) | Kind::Union { .. })
            && let Some(step) = self.library_step(object)?
        {
            return Ok(step);
        }
        let value = match layer {
            Layer::Wraps(inner) => return Ok(Step::Into(inner)),
            Layer::Value(value) => value,
        };
        let collection = context.collection.unwrap_or(Collection::Sequence);
        Ok(Step::Seen(match value {
            Value::Null => Seen::Null,
            _ if known::is_nothing(ty) => Seen::Null,
            Value::Number { number, .. } => Seen::Number(number, None),
            Value::Text(text) => Seen::Text(text),
            Value::Bytes(bytes) => Seen::Bytes(bytes),
            Value::Function(bits) => Seen::Address(bits),
            Value::Named(name, index) => Seen::Named(name, index),
            Value::Bits(bits) => Seen::Bits(bits),
            Value::Pointer(pointer) => return self.follow(pointer, context),
            Value::Owned(inner) => {
                context.is_target = true;
                return Ok(Step::Into(inner));
            }
            Value::Record(record) if matches!(ty.kind, Kind::Sum(_)) => {
                return self.enter(&record, record.fields().first());
            }
            Value::Record(record) if known::is_tuple(ty, record.fields()) => Seen::Tuple(record),
            Value::Record(record) => Seen::Record(record),
            Value::Array(Array { first, len: 1 }) if std::mem::take(&mut context.is_atomic) => {
                return Ok(Step::Into(first));
            }
            Value::Array(array) if known::is_char(&schema[array.first.ty]) => {
                Seen::Characters(snapshot.bytes_of(array).unwrap_or_default())
            }
            Value::Array(array) => Seen::List(List { collection, ..List::of_array(array) }),
            Value::Elements(elements) => {
                let is_array = matches!(
                    ty.kind,
                    Kind::Storage { .. }
                        | Kind::Container(Container {
                            shape: Shape::Vector | Shape::Range | Shape::Ring,
                            ..
                        })
                );
                let none = Array { first: Object::new(elements.element_type(), 0, 0), len: 0 };
                let array = is_array.then(|| { elements }.next_array(snapshot)).transpose()?;
                let array =
                    array.map(|own| own.unwrap_or(none)).filter(|own| own.len == elements.len());
                match array.filter(|_| context.is_string).and_then(|own| snapshot.bytes_of(own)) {
                    Some(bytes) => {
                        let unit = schema[elements.element_type()].size;
                        Seen::Text(Text::new(&bytes[..bytes.len().saturating_sub(unit)], unit))
                    }
                    None => Seen::List(List { elements, collection, array }),
                }
            }
        }))
    }

    fn follow(&mut self, pointer: Pointer, context: &mut Context) -> Result<Step<'a>> {
        let pointer = Pointer { is_string: pointer.is_string || context.is_string, ..pointer };
        *context = Context {
            is_target: true,
            is_alternative: context.is_alternative,
            ..Context::default()
        };
        Ok(Step::Seen(match pointers::follow(&mut self.reader, &mut self.regions, pointer)? {
            Target::Object(object) => return Ok(Step::Into(object)),
            Target::Null => Seen::Null,
            Target::Address(at) => Seen::Address(at),
            Target::Text(text) => Seen::Text(text),
            Target::Characters(bytes) => Seen::Characters(bytes),
            Target::Bytes(bytes) => Seen::Bytes(bytes),
            Target::Array(array) => Seen::List(List::of_array(array)),
        }))
    }
}
