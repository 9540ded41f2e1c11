//! The JSON Schema of a recording's JSON.
//!
//! Foxglove refuses a schema that has a null, a choice of types, a reference or an array of arrays. So what is absent
//! is left out, and an array's elements are wrapped in objects unless each is sure to be a number, a text or one.

use hpvm_format::{
    schema::TypeId,
    value::{
        Reader,
        view::{Class, Form, Outline, Scalar, field_names, outline},
    },
};
use serde_json::{Map, Value, json};

/// The key of a value that is wrapped in an object.
pub const WRAPPED: &str = "value";
/// A schema describes no more than so many values, and to this depth. The rest is in the JSON all the same.
const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 32;

/// Whether an element of an array can stand there by itself.
pub fn stands_alone(outline: &Outline) -> bool {
    match outline.form {
        Form::Record(_) => true,
        Form::Number(..) | Form::Text | Form::Characters(_) => !outline.is_optional,
        _ => false,
    }
}

struct Describer<'r, 'a> {
    reader: &'r mut Reader<'a>,
    /// The types that are being described.
    path: Vec<TypeId>,
    nodes: usize,
}

pub fn of_root(reader: &mut Reader) -> Vec<u8> {
    let root = outline(reader, TypeId::ROOT);
    let title = reader.snapshot().schema().name(TypeId::ROOT);
    let mut describer = Describer { reader, path: Vec::new(), nodes: 0 };
    let own = describer.describe(&root.form);
    let mut own =
        if matches!(root.form, Form::Record(_)) { own.unwrap_or_default() } else { wrapper(own) };
    own["title"] = title.into();
    own.to_string().into_bytes()
}

fn object(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    json!({"type": "object", "properties": Map::from_iter(properties)})
}

fn wrapper(inner: Option<Value>) -> Value {
    object(inner.map(|own| (WRAPPED.into(), own)))
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn scalar(scalar: Scalar) -> Value {
    match scalar.class {
        Class::Bool => json!({"type": "boolean"}),
        Class::Signed | Class::Unsigned => json!({"type": "integer"}),
        Class::Float => json!({"type": "number"}),
        Class::Complex => {
            object(["real", "imag"].map(|name| (name.into(), json!({"type": "number"}))))
        }
    }
}

fn matrix(element: Option<Scalar>) -> Value {
    let data = element.map(|own| ("data".into(), array(scalar(own))));
    object([("shape".into(), array(json!({"type": "integer"})))].into_iter().chain(data))
}

impl Describer<'_, '_> {
    /// `None` if nothing can be said of it.
    fn describe(&mut self, form: &Form) -> Option<Value> {
        self.nodes += 1;
        Some(match *form {
            Form::Unknown => return None,
            Form::Number(own, _) => scalar(own),
            Form::Text | Form::Characters(_) => json!({"type": "string"}),
            Form::Bits => array(json!({"type": "boolean"})),
            Form::Vector(own) => array(scalar(own)),
            Form::Grid(own, ref axes) if axes.len() == 1 => array(scalar(own)),
            Form::Grid(own, _) => matrix(Some(own)),
            Form::Matrix(own) => matrix(own),
            Form::Record(ty) => self.inside(ty, Self::record),
            Form::List(element, _) => array(self.element(element)),
        })
    }

    /// A type that holds itself is described once.
    fn inside(&mut self, ty: TypeId, describe: impl FnOnce(&mut Self, TypeId) -> Value) -> Value {
        if self.path.contains(&ty) || self.path.len() >= MAX_DEPTH || self.nodes > MAX_NODES {
            return object([]);
        }
        self.path.push(ty);
        let own = describe(self, ty);
        self.path.pop();
        own
    }

    fn element(&mut self, ty: TypeId) -> Value {
        let own = outline(self.reader, ty);
        match stands_alone(&own) {
            true => self.describe(&own.form).unwrap_or_default(),
            false => self.inside(ty, |this, _| wrapper(this.describe(&own.form))),
        }
    }

    fn record(&mut self, ty: TypeId) -> Value {
        let fields = self.reader.fields_of(ty);
        let described =
            field_names(&fields).into_iter().zip(fields.iter()).filter_map(|(name, field)| {
                let Some(ty) = field.ty() else { return Some((name, json!({"type": "integer"}))) };
                let own = outline(self.reader, ty);
                Some((name, self.describe(&own.form)?))
            });
        object(described)
    }
}
