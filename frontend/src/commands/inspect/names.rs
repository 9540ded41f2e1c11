//! The names in a schema, made short and harmless.

use crate::base::text::escaped;
use hpvm_format::{
    schema::{Kind, Schema, TypeId},
    value::{Field, FieldName},
};
use std::{cell::OnceCell, collections::HashSet, rc::Rc};

/// A name is written once for each value, so an endless one would make the output quadratic.
const MAX_NAME: usize = 256;

pub type Name = Rc<str>;

pub fn tidy(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME) {
        Some((end, _)) => escaped(&name[..end]) + "...",
        None => escaped(name),
    }
}

pub struct Names {
    tidied: Schema,
    known: Vec<OnceCell<Name>>,
}

impl Names {
    pub fn new(schema: &Schema) -> Self {
        let mut tidied = schema.clone();
        tidied.types.iter_mut().for_each(|ty| ty.name = tidy(&ty.name));
        Self { tidied, known: vec![OnceCell::new(); schema.types.len()] }
    }

    pub fn of(&self, id: TypeId) -> Name {
        self.known[id.index()].get_or_init(|| self.tidied.name(id).into()).clone()
    }

    /// Of what a pointer leads to.
    pub fn of_target(&self, id: Option<TypeId>) -> Name {
        id.map_or_else(|| "void".into(), |id| self.of(id))
    }

    /// For all of a type's fields. No two are the same, none is empty, and none looks like JSON's
    /// `$` keys.
    pub fn of_fields(&self, fields: &[Field]) -> Vec<Name> {
        let mut taken = HashSet::new();
        let unique = |field: &Field| {
            let name = self.of_field(field.name);
            let is_plain = !name.is_empty() && !name.starts_with('$') && !name.contains('#');
            match is_plain && taken.insert(name.clone()) {
                true => name,
                false => format!("{name}#{}", field.index).into(),
            }
        };
        fields.iter().map(unique).collect()
    }

    fn of_field(&self, name: FieldName) -> Name {
        match name {
            FieldName::Declared(name) => tidy(name).into(),
            FieldName::TupleElement(index) => format!("get<{index}>()").into(),
            FieldName::Unnamed(ty) => match self.tidied[ty].kind {
                Kind::Container(_) => "(elements)".into(),
                _ => format!("({})", self.of(ty)).into(),
            },
        }
    }
}
