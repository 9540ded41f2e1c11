//! A record's fields as its user thinks of them: with those of its bases, and without a library's
//! bookkeeping.

use super::names::{Name, Names, is_library, tidy};
use hpvm_format::schema::{
    BitField, Kind, Library, Member, Record, Relation, Rule, Schema, Type, TypeId,
};
use std::{collections::HashSet, rc::Rc};

/// Repeated bases can double a record's fields at each level. Past this many, a base is a field.
const MAX_INHERITED: usize = 1 << 20;

#[derive(Clone)]
pub struct Field<'a> {
    /// No two of a record's are the same, none is empty, and none looks like JSON's `$` keys.
    pub name: Name,
    /// The name before it is made so.
    own_name: Name,
    /// Of the base that declares it.
    pub record_offset: usize,
    pub slot: Slot<'a>,
}

#[derive(Clone, Copy)]
pub enum Slot<'a> {
    Member(&'a Member),
    Bits(&'a BitField),
}

pub struct Fields<'a> {
    schema: &'a Schema,
    names: &'a Names,
    library: Option<Library>,
    known: Vec<Option<Rc<[Field<'a>]>>>,
    inherited: usize,
}

impl<'a> Field<'a> {
    fn new(name: Name, slot: Slot<'a>) -> Self {
        Self { own_name: name.clone(), name, record_offset: 0, slot }
    }

    fn first_bit(&self) -> usize {
        8 * self.record_offset
            + match self.slot {
                Slot::Member(member) => 8 * member.offset,
                Slot::Bits(field) => field.first_bit,
            }
    }
}

fn is_tuple(ty: &Type) -> bool {
    ty.name.starts_with("std::tuple<")
}

/// Whether a record with one field is best shown as that field, as a vector is by its elements.
pub fn is_wrapper(ty: &Type) -> bool {
    is_library(&ty.name) && !is_tuple(ty) && matches!(ty.kind, Kind::Record(_))
}

impl<'a> Fields<'a> {
    pub fn new(schema: &'a Schema, names: &'a Names) -> Self {
        let known = vec![None; schema.types.len()];
        Self { schema, names, library: schema.library(), known, inherited: 0 }
    }

    /// Of a record or a union, or a sum's alternatives. Recurses on how types nest.
    pub fn of(&mut self, id: TypeId) -> Rc<[Field<'a>]> {
        if let Some(known) = &self.known[id.index()] {
            return known.clone();
        }
        let ty = &self.schema[id];
        let mut fields = if is_tuple(ty) { self.tuple(ty) } else { self.declared(ty) };
        let mut taken = HashSet::new();
        for (index, Field { name, own_name, .. }) in fields.iter_mut().enumerate() {
            let is_plain = !own_name.is_empty() && !own_name.starts_with('$');
            *name = if is_plain && !own_name.contains('#') && taken.insert(own_name.clone()) {
                own_name.clone()
            } else {
                format!("{own_name}#{index}").into()
            };
        }
        self.known[id.index()].insert(fields.into()).clone()
    }

    fn tuple(&self, ty: &'a Type) -> Vec<Field<'a>> {
        let mut members: Vec<_> = ty.members().collect();
        // libstdc++ has the last element first. Without a container the schema does not name its
        // library, and then the elements stay in the order of their offsets.
        if self.library == Some(Library::Gnu) {
            members.reverse();
        }
        let field = |(index, member): (usize, _)| match self.library {
            Some(_) => Field::new(format!("get<{index}>()").into(), Slot::Member(member)),
            None => Field::new(self.label(member), Slot::Member(member)),
        };
        members.into_iter().enumerate().map(field).collect()
    }

    fn declared(&mut self, ty: &'a Type) -> Vec<Field<'a>> {
        let record = if let Kind::Record(record) = &ty.kind { Some(record) } else { None };
        // A view or a `valarray`, whose size is that of what it shows.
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
                    ..field.clone()
                })),
                None => fields.push(Field::new(self.label(member), Slot::Member(member))),
            }
        }
        if let Some(record) = record.filter(|record| !record.bit_fields.is_empty()) {
            let field = |own: &'a BitField| Field::new(tidy(&own.name).into(), Slot::Bits(own));
            fields.extend(record.bit_fields.iter().map(field));
            fields.sort_by_key(Field::first_bit);
        }
        fields
    }

    fn is_bookkeeping(&self, record: &Record, member: &Member, is_counted: bool) -> bool {
        match (&self.schema[member.ty].kind, record.rule) {
            (Kind::VtablePointer, _) => true,
            _ if !member.name.is_empty() => false,
            (_, Some(Rule::Unlocked)) => true,
            (_, Some(Rule::LoadFactor(offset))) => member.offset == offset,
            (Kind::Integer { .. }, _) => is_counted,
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
            // Its bytes are all that can be shown of it.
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

    fn label(&self, member: &Member) -> Name {
        match self.schema[member.ty].kind {
            _ if !member.name.is_empty() => tidy(&member.name).into(),
            Kind::Container(_) => "(elements)".into(),
            _ => format!("({})", self.names.of(member.ty)).into(),
        }
    }
}
