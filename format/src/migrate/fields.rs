//! Lists all of a class's fields, with those of its bases, so that they can be matched wherever each is declared.

use super::{
    meaning::Meaning,
    names,
    pairing::{Item, Side},
};
use crate::schema::{BitField, History, Kind, Member, Relation, Schema, Type, TypeId};
use std::collections::{BTreeSet, HashMap};

/// Repeated bases can double a class's fields at each level.
const MAX_PARTS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub enum Declaration<'a> {
    Member(&'a Member),
    Bits(&'a BitField),
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub declaration: Declaration<'a>,
    /// The index of the part that declares it.
    pub part: usize,
    /// Of its first byte in the whole class.
    pub offset: usize,
}

/// The class itself, a base, or an anonymous struct.
#[derive(Clone, Copy)]
pub struct Part {
    pub ty: TypeId,
    pub offset: usize,
    /// The index of the one that it lies in.
    pub outer: Option<usize>,
}

pub struct Fields<'a> {
    schema: &'a Schema,
    pub fields: Vec<Field<'a>>,
    /// The class comes first.
    pub parts: Vec<Part>,
    /// The offsets of its vtable pointers.
    pub vtables: BTreeSet<usize>,
}

impl<'a> Field<'a> {
    pub fn name(&self) -> &'a str {
        match self.declaration {
            Declaration::Member(member) => &member.name,
            Declaration::Bits(bits) => &bits.name,
        }
    }

    pub fn member(&self) -> Option<&'a Member> {
        if let Declaration::Member(member) = self.declaration { Some(member) } else { None }
    }
}

fn is_standard(ty: &Type) -> bool {
    ty.name.starts_with("std::") || ty.name.starts_with("pthread_")
}

impl<'a> Fields<'a> {
    /// `None` if it has too many.
    pub fn of(schema: &'a Schema, id: TypeId) -> Option<Self> {
        let mut own =
            Self { schema, fields: Vec::new(), parts: Vec::new(), vtables: BTreeSet::new() };
        own.add(Part { ty: id, offset: 0, outer: None }).map(|()| own)
    }

    /// Recurses on how types nest.
    fn add(&mut self, part: Part) -> Option<()> {
        let (ty, index) = (&self.schema[part.ty], self.parts.len());
        let Kind::Record(record) = &ty.kind else { return None };
        let count = record.members.len() + record.bit_fields.len();
        (index + self.fields.len() + count < MAX_PARTS).then_some(())?;
        self.parts.push(part);
        for member in &record.members {
            let (offset, inner) = (part.offset + member.offset, &self.schema[member.ty]);
            let is_part = member.name.is_empty()
                && member.when.is_none()
                && matches!(Meaning::of(self.schema, member.ty), Meaning::Record)
                && (member.relation != Relation::Field || !(is_standard(ty) || is_standard(inner)));
            if inner.kind == Kind::VtablePointer {
                self.vtables.insert(offset);
            } else if is_part {
                self.add(Part { ty: member.ty, offset, outer: Some(index) })?;
            } else {
                self.fields.push(Field {
                    declaration: Declaration::Member(member),
                    part: index,
                    offset,
                });
            }
        }
        self.fields.extend(record.bit_fields.iter().map(|bits| Field {
            declaration: Declaration::Bits(bits),
            part: index,
            offset: part.offset + bits.first_bit / 8,
        }));
        Some(())
    }

    pub fn owner(&self, field: &Field) -> &'a Type {
        &self.schema[self.parts[field.part].ty]
    }

    /// A field's name. An anonymous union goes by its first member's, and a library's base by its type's.
    pub fn label(&self, field: &Field<'a>) -> &'a str {
        match field.member().map(|member| &self.schema[member.ty]) {
            Some(ty) if field.name().is_empty() && !is_standard(self.owner(field)) => {
                let first = ty.members().next().filter(|_| matches!(ty.kind, Kind::Union { .. }));
                first.map_or("", |first| &first.name)
            }
            _ => field.name(),
        }
    }

    /// Their names, and what the class and its bases say of those.
    pub fn side(&self) -> Side<'a> {
        let (mut former, mut dropped) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
        for ty in BTreeSet::from_iter(self.parts.iter().map(|part| part.ty)) {
            for statement in self.schema[ty].history() {
                match statement {
                    History::Member { new, old } => former.entry((ty, new)).or_default().push(old),
                    History::Dropped(old) => drop(dropped.insert(old)),
                    History::Type { .. } => {}
                }
            }
        }
        let item = |field: &Field<'a>| Item {
            name: self.label(field),
            owner: names::simple(&self.owner(field).name),
            former_names: former
                .get(&(self.parts[field.part].ty, field.name()))
                .cloned()
                .unwrap_or_default(),
        };
        Side { items: self.fields.iter().map(item).collect(), dropped }
    }
}
