//! The names of fields and of enumerators.

use crate::{
    schema::{Schema, Type, TypeId},
    value::{Field, FieldName, Number, fields::Declaration},
};
use std::collections::HashSet;

/// The named values of an enum, as many bits of them as its field has.
#[derive(Clone, Copy, Debug)]
pub struct Enumerators<'a> {
    /// The enum, or the record that has it as a bit-field.
    ty: &'a Type,
    bit_field: Option<&'a str>,
    width: usize,
}

impl<'a> Enumerators<'a> {
    /// `None` unless the integer type is an enum.
    pub fn of(ty: &'a Type) -> Option<Self> {
        Self { ty, bit_field: None, width: 8 * ty.size }.unless_empty()
    }

    pub(super) fn of_bit_field(field: &Field<'a>) -> Option<Self> {
        let Declaration::Bits(bits, ty) = field.declaration else { return None };
        Self { ty, bit_field: Some(&bits.name), width: bits.width }.unless_empty()
    }

    fn unless_empty(self) -> Option<Self> {
        self.all().next().map(|_| self)
    }

    fn mask(self) -> u128 {
        u128::MAX >> (128 - self.width.clamp(1, 128))
    }

    /// The schema does not name a bit-field's type.
    pub fn type_name(self) -> &'a str {
        if self.bit_field.is_some() { "" } else { &self.ty.name }
    }

    pub fn all(self) -> impl Iterator<Item = (&'a str, u128)> {
        let whole = self.bit_field.is_none().then(|| self.ty.enumerators()).into_iter().flatten();
        let part = self.bit_field.into_iter().flat_map(move |name| self.ty.enumerators_of(name));
        whole.chain(part).filter_map(move |item| {
            let (name, value) = item.split_once(" = ")?;
            Some((name, value.parse::<i128>().ok()? as u128 & self.mask()))
        })
    }

    pub fn name_of(self, number: Number) -> Option<&'a str> {
        let bits = number.bits()? & self.mask();
        self.all().find(|own| own.1 == bits).map(|own| own.0)
    }
}

/// For all of a type's fields, by their indexes. No two are the same, and each can be an identifier. A field that a
/// derived class hides gets its index added, and the parts of a tuple or a variant are `_0`, `_1` and so on.
/// One without a name is called by its offset.
pub fn field_names(fields: &[Field]) -> Vec<String> {
    let mut taken = HashSet::new();
    let unique = |field: &Field| {
        let mut name = match field.name {
            FieldName::Declared(name) => {
                let alternative = name.strip_prefix("get<").and_then(|own| own.strip_suffix(">()"));
                alternative.map_or_else(|| name.replace('$', "_"), |index| format!("_{index}"))
            }
            FieldName::TupleElement(index) => format!("_{index}"),
            FieldName::Unnamed(_) => format!("at_{}", field.first_bit() / 8),
        };
        while name.is_empty() || !taken.insert(name.clone()) {
            name += &format!("_{}", field.index);
        }
        name
    };
    let mut names: Vec<_> = fields.iter().rev().map(unique).collect();
    names.reverse();
    names
}

/// The innermost of the bases that start where a `ty` does. With its offset, that tells an object from all others,
/// whichever of those classes a pointer has.
pub fn base_most(schema: &Schema, mut ty: TypeId) -> TypeId {
    loop {
        let is_filled = |id: TypeId| schema[id].size > 1;
        let bases = schema[ty].members().filter(|own| own.name.is_empty() && own.offset == 0);
        let is_class =
            |id: &TypeId| !schema[*id].name.is_empty() && schema[*id].members().next().is_some();
        match bases.map(|own| own.ty).filter(is_class).max_by_key(|&id| is_filled(id)) {
            Some(base) => ty = base,
            None => return ty,
        }
    }
}
