//! A record's fields as its user thinks of them: with those of its bases, and without a library's
//! bookkeeping.

use crate::schema::{
    BitField, Kind, Library, Member, Record, Relation, Rule, Schema, Type, TypeId,
};
use std::rc::Rc;

/// Repeated bases can double a record's fields at each level. Past this many, a base is a field.
const MAX_INHERITED: usize = 1 << 20;

/// Two fields of a record may have the same name, as a base's and its derived class's may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldName<'a> {
    /// As the schema has it, so any text.
    Declared(&'a str),
    /// With its index in the tuple.
    TupleElement(usize),
    /// A base or a library's member that stays a field of its own, with its type.
    Unnamed(TypeId),
}

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: FieldName<'a>,
    /// Among all the fields of its record's type, of which an object may have only some.
    pub index: usize,
    /// Of the base that declares it.
    pub(super) record_offset: usize,
    pub(super) declaration: Declaration<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Declaration<'a> {
    Member(&'a Member),
    /// With the record that declares it.
    Bits(&'a BitField, &'a Type),
}

/// Works out each type's fields when they are first asked for.
pub(super) struct Fields<'a> {
    schema: &'a Schema,
    library: Option<Library>,
    known: Vec<Option<Rc<[Field<'a>]>>>,
    inherited: usize,
}

impl<'a> Field<'a> {
    fn new(name: FieldName<'a>, declaration: Declaration<'a>) -> Self {
        Self { name, index: 0, record_offset: 0, declaration }
    }

    fn of_member(member: &'a Member) -> Self {
        let name = match member.name.as_str() {
            "" => FieldName::Unnamed(member.ty),
            name => FieldName::Declared(name),
        };
        Self::new(name, Declaration::Member(member))
    }

    /// `None` for a bit-field.
    pub fn ty(&self) -> Option<TypeId> {
        self.member().map(|member| member.ty)
    }

    pub(super) fn member(&self) -> Option<&'a Member> {
        match self.declaration {
            Declaration::Member(member) => Some(member),
            Declaration::Bits(..) => None,
        }
    }

    /// Where it lies in every object of its record's type. `None` for a bit-field, and for one that
    /// only some have.
    pub fn fixed_offset(&self) -> Option<usize> {
        let member = self.member().filter(|member| member.when.is_none())?;
        Some(self.record_offset + member.offset)
    }

    pub(super) fn first_bit(&self) -> usize {
        8 * self.record_offset
            + match self.declaration {
                Declaration::Member(member) => 8 * member.offset,
                Declaration::Bits(field, _) => field.first_bit,
            }
    }
}

/// Whether the standard library or Eigen has this type, so that its fields are not the user's.
pub fn is_library(ty: &Type) -> bool {
    ["std::", "__gnu_cxx::", "Eigen::"].iter().any(|prefix| ty.name.starts_with(prefix))
}

fn is_tuple(ty: &Type) -> bool {
    ty.name.starts_with("std::tuple<")
}

/// Whether a record with one field has that field's value, as a vector has its elements.
pub fn is_wrapper(ty: &Type) -> bool {
    is_library(ty) && !is_tuple(ty) && matches!(ty.kind, Kind::Record(_))
}

impl<'a> Fields<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let known = vec![None; schema.types.len()];
        Self { schema, library: schema.library(), known, inherited: 0 }
    }

    /// Of a record or a union, or a sum's alternatives. Recurses on how types nest, which a
    /// `Checker` bounds.
    pub fn of(&mut self, id: TypeId) -> Rc<[Field<'a>]> {
        if let Some(known) = &self.known[id.index()] {
            return known.clone();
        }
        let ty = &self.schema[id];
        let mut fields = if is_tuple(ty) { self.tuple(ty) } else { self.declared(ty) };
        fields.iter_mut().enumerate().for_each(|(index, field)| field.index = index);
        self.known[id.index()].insert(fields.into()).clone()
    }

    fn tuple(&self, ty: &'a Type) -> Vec<Field<'a>> {
        let mut members: Vec<_> = ty.members().collect();
        // libstdc++ has the last element first. If nothing tells the library, the elements stay in
        // the order of their offsets.
        let library = self.library.or_else(|| self.library_of_tuple(ty));
        if library == Some(Library::Gnu) {
            members.reverse();
        }
        let field = |(index, member): (usize, _)| match library {
            Some(_) => Field::new(FieldName::TupleElement(index), Declaration::Member(member)),
            None => Field::of_member(member),
        };
        members.into_iter().enumerate().map(field).collect()
    }

    /// By the order of its elements' types, unless they read the same backwards.
    fn library_of_tuple(&self, ty: &Type) -> Option<Library> {
        let both = [Library::Gnu, Library::Llvm];
        if let Some(name) = ty.detail("library") {
            return both.into_iter().find(|own| own.name() == name);
        }
        let mut names: Vec<_> = ty.members().map(|own| self.schema.name(own.ty)).collect();
        let fits = both.map(|_| {
            names.reverse();
            ty.name == format!("std::tuple<{}>", names.join(","))
        });
        match fits {
            [true, true] if names.len() > 1 => None,
            _ => both.into_iter().zip(fits).find(|own| own.1).map(|own| own.0),
        }
    }

    fn declared(&mut self, ty: &'a Type) -> Vec<Field<'a>> {
        let record = if let Kind::Record(record) = &ty.kind { Some(record) } else { None };
        // A view, a `valarray` or an `inplace_vector`, whose size is that of what it shows.
        let is_counted =
            ty.members().any(|member| member.name.is_empty() && member.count.is_some());
        let mut fields = Vec::new();
        for member in ty.members() {
            if record.is_some_and(|record| self.is_bookkeeping(record, member, is_counted)) {
                continue;
            }
            match record.and_then(|_| self.inherited_from(member)) {
                Some(inner) => fields.extend(inner.iter().map(|field| Field {
                    record_offset: member.offset + field.record_offset,
                    ..*field
                })),
                None => fields.push(Field::of_member(member)),
            }
        }
        if let Some(record) = record.filter(|record| !record.bit_fields.is_empty()) {
            let field = |own: &'a BitField| {
                Field::new(FieldName::Declared(&own.name), Declaration::Bits(own, ty))
            };
            fields.extend(record.bit_fields.iter().map(field));
            fields.sort_by_key(Field::first_bit);
        }
        fields
    }

    fn is_bookkeeping(&self, record: &Record, member: &Member, is_counted: bool) -> bool {
        match (&self.schema[member.ty].kind, record.rule) {
            (Kind::VtablePointer | Kind::Inside { .. }, _) => true,
            _ if !member.name.is_empty() => false,
            (_, Some(Rule::Unlocked)) => true,
            (_, Some(Rule::LoadFactor(offset))) => member.offset == offset,
            (Kind::Integer { .. } | Kind::Byte { .. }, _) => is_counted,
            _ => false,
        }
    }

    /// The fields of a base, or of an anonymous struct or union.
    fn inherited_from(&mut self, member: &Member) -> Option<Rc<[Field<'a>]>> {
        let ty = &self.schema[member.ty];
        let is_part = member.name.is_empty()
            && member.when.is_none()
            && matches!(ty.kind, Kind::Record(_) | Kind::Union { .. });
        let fields = is_part.then(|| self.of(member.ty))?;
        let keeps_its_name = match ty.kind {
            // Its bytes are all that can be read of it.
            Kind::Union { .. } => fields.is_empty(),
            _ => {
                member.relation == Relation::Field
                    && ty.name.starts_with("std::")
                    && !fields.is_empty()
            }
        };
        if keeps_its_name || self.inherited + fields.len() > MAX_INHERITED {
            return None;
        }
        self.inherited += fields.len();
        Some(fields)
    }
}
