//! Decides how each value is shown: as text or as a list, on one line or on many, and by which label.

use super::{
    group::{Child, Group, Item, Label, Parts},
    leaf::{Excerpt, Leaf},
    loaded::Loaded,
    names::Name,
};
use hpvm_format::{
    Result, WORD,
    schema::{Container, Kind, Member, Schema, Shape, TypeId},
    value::{Array, Field, Number, Object, Reader, Record, Value, is_wrapper},
};

/// No honest snapshot comes near this. Nested unions and arrays of nothing end here.
const STEPS_PER_BYTE: usize = 64;
const SPARE_STEPS: usize = 1 << 16;
/// A record with more fields does not fit on a line.
const MAX_FLAT_FIELDS: usize = 6;

pub struct Items<'a> {
    loaded: &'a Loaded<'a>,
    reader: Reader<'a>,
    /// Of each type's fields, once one has been shown.
    labels: Vec<Option<Vec<Name>>>,
    /// For the reader and for what has not been spent here.
    steps_left: usize,
}

impl<'a> Items<'a> {
    pub fn new(loaded: &'a Loaded<'a>) -> Self {
        Self {
            loaded,
            reader: Reader::new(&loaded.snapshot),
            labels: vec![None; loaded.schema().types.len()],
            steps_left: SPARE_STEPS + STEPS_PER_BYTE * loaded.image().bytes.len(),
        }
    }

    pub fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    pub fn is_exhausted(&self) -> bool {
        self.reader.steps() >= self.steps_left
    }

    /// Whether it is a number or a string.
    pub fn is_leaf(&self, ty: TypeId) -> bool {
        is_number(self.loaded.schema(), ty) || is_string(self.loaded.schema(), ty)
    }

    pub fn of(&mut self, object: Object) -> Item<'a> {
        let value = self.reader.read(object);
        self.item(value)
    }

    pub fn array(&mut self, array: Array) -> Item<'a> {
        let (schema, Array { first, len }) = (self.loaded.schema(), array);
        if is_char(schema, first.ty) {
            self.spend(len / WORD);
            if let Some(text) = Excerpt::of_array(self.loaded.bytes(first.at, len)) {
                return Item::Leaf(Leaf::Text(text));
            }
        }
        Item::Group(Group::new(Parts::Array(array), len, is_number(schema, first.ty)))
    }

    /// `group` has a part left.
    pub fn next_in(&mut self, group: &mut Group<'a>) -> Child<'a> {
        let (snapshot, index) = (&self.loaded.snapshot, group.next);
        group.next += 1;
        let loose =
            |leaf| Child { label: Label::Index(index), object: None, item: Item::Leaf(leaf) };
        match &mut group.parts {
            Parts::Fields(record) => {
                let label = self.label(record.object().ty, &record.fields()[index]);
                self.field(label, record, index)
            }
            Parts::Entry(pair) => self.field(["key", "value"][index].into(), pair, index),
            Parts::Array(array) => self.child(Label::Index(index), snapshot.element(*array, index)),
            Parts::Bytes(bytes) => loose(Leaf::Number(Number::Unsigned(bytes[index].into()))),
            Parts::Bits(bits) => loose(Leaf::Number(Number::Bool(bits.get(index) == Some(true)))),
            Parts::Target(target) => self.child(Label::Target, *target),
            Parts::Elements(elements) => {
                let Ok(Some(object)) = elements.next(snapshot) else { return loose(Leaf::Null) };
                let mut child = self.child(Label::Index(index), object);
                if let Item::Group(Group { parts, len: 2, .. }) = &mut child.item
                    && let (Parts::Fields(pair), true) = (&*parts, elements.is_map())
                {
                    *parts = Parts::Entry(pair.clone());
                }
                child
            }
        }
    }

    fn item(&mut self, value: Result<Value<'a>>) -> Item<'a> {
        let group = |parts, len, is_flat| Item::Group(Group::new(parts, len, is_flat));
        match value {
            // Validation says nothing of a union's members, where a forged schema may put anything.
            Ok(Value::Null) | Err(_) => Item::Leaf(Leaf::Null),
            Ok(Value::Number { number, .. }) => Item::Leaf(Leaf::Number(number)),
            Ok(Value::Text(text)) => Item::Leaf(Leaf::Text(Excerpt::whole(text))),
            Ok(Value::Bytes(bytes)) => Item::Leaf(Leaf::Bytes(bytes, 0)),
            Ok(Value::Function(bits)) => Item::Leaf(Leaf::Untracked(bits)),
            Ok(Value::Named(name, index)) => Item::Leaf(Leaf::Named(name, index)),
            Ok(Value::Pointer(pointer)) => Item::Pointer(pointer),
            Ok(Value::Owned(object)) => Item::Owned(object),
            Ok(Value::Array(array)) => self.array(array),
            Ok(Value::Bits(bits)) => group(Parts::Bits(bits), bits.len(), true),
            Ok(Value::Elements(elements)) => {
                let is_flat = is_number(self.loaded.schema(), elements.element_type());
                group(Parts::Elements(Box::new(elements)), elements.len(), is_flat)
            }
            Ok(Value::Record(record)) => {
                let is_leaf = |field: &Field| field.ty().is_none_or(|ty| self.is_leaf(ty));
                let len = record.fields().len();
                let is_flat = len <= MAX_FLAT_FIELDS && record.fields().iter().all(is_leaf);
                group(Parts::Fields(record), len, is_flat)
            }
        }
    }

    fn child(&mut self, label: Label, object: Object) -> Child<'a> {
        Child { label, object: Some(object), item: self.of(object) }
    }

    fn field(&mut self, name: Name, record: &Record<'a>, index: usize) -> Child<'a> {
        let part = self.reader.field(record, &record.fields()[index]);
        let object = part.as_ref().ok().and_then(|part| part.object);
        Child { label: Label::Field(name), object, item: self.item(part.map(|part| part.value)) }
    }

    fn label(&mut self, record: TypeId, field: &Field) -> Name {
        let all = || self.loaded.names.of_fields(&self.reader.fields_of(record));
        self.labels[record.index()].get_or_insert_with(all)[field.index].clone()
    }
}

/// `signed char` and `unsigned char` are taken for numbers.
pub fn is_char(schema: &Schema, ty: TypeId) -> bool {
    schema[ty].name == "char" && matches!(schema[ty].kind, Kind::Byte { .. })
}

fn is_number(schema: &Schema, ty: TypeId) -> bool {
    matches!(schema[ty].kind, Kind::Bool | Kind::Integer { .. } | Kind::Byte { .. } | Kind::Float)
}

fn is_string(schema: &Schema, ty: TypeId) -> bool {
    let Kind::Record(record) = &schema[ty].kind else { return false };
    let [header @ Member { when: None, .. }] = &record.members[..] else { return false };
    is_wrapper(&schema[ty])
        && record.bit_fields.is_empty()
        && matches!(schema[header.ty].kind, Kind::Container(Container { shape: Shape::String, .. }))
}
