//! Says what a type is to its user, whichever library has laid it out.

use super::{names, numbers::Scalar};
use crate::{
    schema::{
        Container, Kind, Library, Member, Record, Rule, Schema, Shape, Sum, Term, Type, TypeId,
    },
    value::is_library,
};

pub enum Meaning<'a> {
    Number,
    /// A `std::atomic` of this type.
    Atomic(TypeId),
    Array {
        element: TypeId,
        count: usize,
    },
    /// A string or a path.
    Text(Holder<'a>),
    Collection(Holder<'a>),
    /// A raw pointer, an iterator or a `unique_ptr`.
    Pointer(Holder<'a>),
    Sum(&'a Sum),
    Record,
    /// Its kind says all.
    Other,
}

/// The part of a library type that holds its pointers, and what else it has, such as an allocator.
pub struct Holder<'a> {
    pub offset: usize,
    pub ty: TypeId,
    pub others: Vec<&'a Member>,
    /// Of libstdc++'s `valarray`: the offset of its size.
    pub size: Option<usize>,
    /// Of libc++'s hash tables.
    pub load_factor: Option<usize>,
}

impl Holder<'_> {
    fn bare(offset: usize, ty: TypeId) -> Self {
        Self { offset, ty, others: Vec::new(), size: None, load_factor: None }
    }

    pub fn container(&self, schema: &Schema) -> Option<Container> {
        if let Kind::Container(own) = schema[self.ty].kind { Some(own) } else { None }
    }
}

fn only_member(ty: &Type) -> Option<&Member> {
    let mut members = ty.members();
    let only = members.next().filter(|own| own.when.is_none() && own.count.is_none());
    only.filter(|own| own.name.is_empty() && members.next().is_none())
}

/// The pointer in an iterator, which may lie in further layers.
fn iterator(schema: &Schema, mut id: TypeId) -> Option<Holder<'_>> {
    let mut offset = 0;
    while !matches!(schema[id].kind, Kind::Pointer { .. }) {
        let ty = &schema[id];
        let is_layer = is_library(ty) && names::template(ty).contains("iter");
        let member = only_member(ty).filter(|_| is_layer)?;
        (offset, id) = (offset + member.offset, member.ty);
    }
    Some(Holder::bare(offset, id))
}

fn holder<'a>(schema: &'a Schema, ty: &'a Type, record: &'a Record) -> Option<Holder<'a>> {
    let is_core = |member: &&Member| match (&schema[member.ty].kind, names::template(ty)) {
        (Kind::Container(_), _) | (Kind::Storage { .. }, "std::valarray") => true,
        (Kind::Pointer { .. }, name) => {
            ["std::unique_ptr", "std::reference_wrapper"].contains(&name)
        }
        _ => false,
    };
    let core = record.members.iter().find(is_core)?;
    let size = match core.count.as_ref().map(|count| &count.0[..]) {
        None => None,
        Some(&[Term::Field { offset, size: 8, .. }]) => Some(offset),
        Some(_) => return None,
    };
    let load_factor = if let Some(Rule::LoadFactor(at)) = record.rule { Some(at) } else { None };
    let is_other = |member: &&Member| {
        !std::ptr::eq(*member, core) && ![size, load_factor].contains(&Some(member.offset))
    };
    let others = record.members.iter().filter(is_other).collect();
    let is_plain = record.members.iter().all(|member| member.when.is_none());
    is_plain.then_some(Holder { offset: core.offset, ty: core.ty, others, size, load_factor })
}

fn of_record<'a>(schema: &'a Schema, id: TypeId, record: &'a Record) -> Option<Meaning<'a>> {
    let ty = &schema[id];
    let only = only_member(ty).filter(|own| own.offset == 0).map(|own| (own.ty, &schema[own.ty]));
    match (names::template(ty), only) {
        ("std::array", Some((_, &Type { kind: Kind::Array { element, count }, .. }))) => {
            return Some(Meaning::Array { element, count });
        }
        // libc++ has C's `_Atomic`, which the schema gives as an array of one.
        ("std::atomic", Some((inner, own))) => match own.kind {
            Kind::Array { element, count: 1 } => return Some(Meaning::Atomic(element)),
            _ => return Some(Meaning::Atomic(inner)),
        },
        // libc++'s is a string.
        ("std::filesystem::path", Some((_, string @ Type { kind: Kind::Record(inner), .. }))) => {
            return holder(schema, string, inner).map(Meaning::Text);
        }
        _ => {}
    }
    let holder = iterator(schema, id).or_else(|| holder(schema, ty, record))?;
    Some(match (&schema[holder.ty].kind, holder.container(schema).map(|own| own.shape)) {
        (Kind::Pointer { .. }, _) | (_, Some(Shape::Unique)) => Meaning::Pointer(holder),
        (_, Some(Shape::String | Shape::Path)) => Meaning::Text(holder),
        _ => Meaning::Collection(holder),
    })
}

impl<'a> Meaning<'a> {
    pub fn of(schema: &'a Schema, id: TypeId) -> Self {
        match schema[id].kind {
            Kind::Array { element, count } => Self::Array { element, count },
            Kind::Pointer { .. } => Self::Pointer(Holder::bare(0, id)),
            Kind::Sum(ref sum) => Self::Sum(sum),
            Kind::Record(ref record) => of_record(schema, id, record).unwrap_or(Self::Record),
            _ => Scalar::of(&schema[id]).map_or(Self::Other, |_| Self::Number),
        }
    }
}

/// The standard library that has laid out a schema's types, if anything shows it.
pub fn library_of(schema: &Schema) -> Option<Library> {
    let stated = |ty: &Type| {
        [Library::Gnu, Library::Llvm]
            .into_iter()
            .find(|own| ty.detail("library") == Some(own.name()))
    };
    schema.library().or_else(|| schema.types.iter().find_map(stated))
}
