//! Turns the plan into the schema that snapshots carry.
//!
//! It leaves out what two programs may differ in and still share a snapshot: hooks, skipped fields,
//! file names, the names of a library's inner fields, and the version of Eigen.

use super::{
    Container, Described, Expr, Extent, Form, Kind, Meaning, Member, Memory, Plan, Record, TypeId,
    annotations::BYTES, details::Details,
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{LayoutId, Scalar, Shape},
};
use hpvm_format::{
    WORD,
    schema::{self as stored, Operator, Relation, Role, Schema, Term},
};
use std::collections::BTreeSet;

pub fn describe(plan: &Plan) -> Described {
    let mut converter = Converter { plan, details: Details::new(plan), added: Vec::new() };
    let mut types: Vec<_> = plan.ids().map(|id| converter.convert(id)).collect();
    types.append(&mut converter.added);
    let (schema, ids) = Schema { types }.in_eigen3_terms().minimized();
    Described { schema, ids, declared: Vec::new() }
}

/// Adds each of the `modelled` classes as the plan without models has it.
pub fn add_declared(into: &mut Described, unmodelled: &Plan, modelled: &BTreeSet<LayoutId>) {
    let shift = into.schema.append(&unmodelled.described.schema);
    let forms = unmodelled.ids().filter_map(|id| {
        let layout = unmodelled[id].layout.filter(|own| modelled.contains(own))?;
        Some((layout, stored::TypeId(shift + unmodelled.described.id(id).0)))
    });
    let mut declared = Vec::new();
    for (layout, form) in forms.collect::<BTreeSet<_>>() {
        declared.push((layout, into.schema.types.len()));
        into.schema.types.push(stored::as_declared(&into.schema, form));
    }
    let (schema, ids) = std::mem::take(&mut into.schema).minimized();
    into.schema = schema;
    into.ids.iter_mut().for_each(|id| *id = ids[id.index()]);
    into.declared = declared.into_iter().map(|(layout, index)| (layout, ids[index])).collect();
}

fn link(id: TypeId) -> stored::TypeId {
    stored::TypeId(id.0 as u32)
}

fn expression(expr: &Expr) -> stored::Expr {
    fn add(expr: &Expr, terms: &mut Vec<Term>) {
        let term = match *expr {
            Expr::Constant(value) => Term::Constant(value),
            Expr::Field { offset, size, is_signed } => {
                Term::Field { offset: offset as usize, size: size as usize, is_signed }
            }
            Expr::Binary(ref left, symbol, ref right) => {
                [left, right].into_iter().for_each(|operand| add(operand, terms));
                Term::Binary(Operator::spelled(symbol).expect("one of C's operators"))
            }
            Expr::Choice(ref parts) => {
                parts.iter().for_each(|part| add(part, terms));
                Term::Choice
            }
            Expr::Address(offset) => Term::Address(offset as usize),
            Expr::Room(offset) => Term::Room(offset as usize),
            Expr::IsAlive { .. } => {
                unreachable!("only a weak_ptr has this, and it has a kind of its own")
            }
        };
        terms.push(term);
    }
    let mut terms = Vec::new();
    add(expr, &mut terms);
    stored::Expr(terms)
}

struct Converter<'a> {
    plan: &'a Plan<'a>,
    details: Details<'a>,
    /// Types that the plan does not tell apart. They are numbered after its own.
    added: Vec<stored::Type>,
}

impl Converter<'_> {
    fn add(&mut self, ty: stored::Type) -> stored::TypeId {
        self.added.push(ty);
        link(TypeId(self.plan.types.len() + self.added.len() - 1))
    }

    fn convert(&mut self, id: TypeId) -> stored::Type {
        let (plan, ty) = (self.plan, &self.plan[id]);
        let layout = ty.layout.map(|layout| &plan.program[layout]);
        let mut own = stored::Type {
            name: layout.map_or(String::new(), |layout| layout.names.stable.clone()),
            size: ty.size as usize,
            align: ty.align as usize,
            kind: stored::Kind::Opaque,
            notes: [self.notes(id), self.details.of(id)].concat(),
        };
        own.kind = match ty.kind {
            Kind::Hooked(inner) | Kind::Skipped(inner) => return self.convert(inner),
            Kind::Array { .. } if plan.unions.contains_key(&id) => self.union(id),
            Kind::Plain { ref data } if data.is_empty() => {
                stored::Kind::Record(stored::Record::default())
            }
            Kind::Plain { .. } if plan.unions.contains_key(&id) => self.union(id),
            Kind::Plain { .. } => self.scalar(id),
            Kind::Pointer(_, extent) => stored::Kind::Pointer {
                target: self.target(id),
                role: match extent {
                    Extent::Unknown | Extent::Single => Role::Plain,
                    Extent::Counted => Role::Counted,
                    Extent::Terminated => Role::String,
                    Extent::NewArray => Role::ArrayOwner,
                    Extent::Position => Role::Position,
                    Extent::Relative { null } => Role::Relative { null },
                },
            },
            Kind::CodePointer => stored::Kind::CodePointer,
            Kind::Inside(distance) => stored::Kind::Inside { distance },
            Kind::VtablePointer => stored::Kind::VtablePointer,
            Kind::Rebuilt { form, is_optional } => {
                stored::Kind::Rebuilt { form: link(form), is_optional }
            }
            Kind::Array { element, count } => {
                stored::Kind::Array { element: link(element), count: count as usize }
            }
            Kind::Elements { element, capacity, .. } => {
                stored::Kind::Elements { element: link(element), capacity: capacity as usize }
            }
            Kind::Storage(element) => {
                stored::Kind::Storage { element: link(element), allocator: self.allocator(id) }
            }
            Kind::Container(Container { shape, library, element, .. }) => {
                let (element, allocator) = (link(element), self.allocator(id));
                stored::Kind::Container(stored::Container { shape, library, element, allocator })
            }
            Kind::Record(ref record) => self.record(&own, record),
            // It is a part of a `Shared`.
            Kind::Control { .. } => stored::Kind::Opaque,
            Kind::Unknown(ref problem)
                if matches!(problem.code, Code::Library | Code::PointerKey) =>
            {
                stored::Kind::Absent
            }
            // A hook may copy any of its members into it.
            Kind::Unknown(_) => stored::Kind::Union { may_hold_objects: true, members: Vec::new() },
        };
        if matches!(
            own.kind,
            stored::Kind::Pointer { target: Some(_), .. } | stored::Kind::Array { .. }
        ) {
            own.name.clear();
        }
        let pointer = match &ty.kind {
            Kind::Record(Record { form: Form::Shared { .. }, members, .. }) => members[0].ty,
            _ => id,
        };
        let class = plan.declared_target(pointer).filter(|_| plan.elsewhere.contains_key(&pointer));
        own.notes
            .extend(class.map(|class| stored::elsewhere_note(&plan.program[class].names.stable)));
        own
    }

    fn notes(&self, id: TypeId) -> Vec<String> {
        let program = self.plan.program;
        let record = self.plan[id].layout.and_then(|layout| program[layout].record());
        let Some(record) = record.filter(|record| !record.is_library) else {
            return self.plan[id]
                .layout
                .map_or(&self.plan[id].notes, |layout| &program[layout].notes)
                .clone();
        };
        match self.plan[id].kind {
            // A vtable's entries are in the order of their declarations.
            Kind::Record(_) => record.virtuals.clone(),
            // These are the fields that are not members.
            ref kind => (record.fields.iter())
                .filter(|field| matches!(kind, Kind::Unknown(_)) || field.bit_width.is_some())
                .map(|field| {
                    let width =
                        field.bit_width.map(|width| format!(" : {width}")).unwrap_or_default();
                    format!("{} {}{width}", program[field.layout].names.stable, field.name)
                })
                .collect(),
        }
    }

    /// A pointer to an incomplete type is like a pointer to void.
    fn target(&self, pointer: TypeId) -> Option<stored::TypeId> {
        self.plan[pointer].pointee().filter(|&pointee| self.plan[pointee].size > 0).map(link)
    }

    fn scalar(&self, id: TypeId) -> stored::Kind {
        let ty = &self.plan[id];
        match self.plan.shape(id) {
            None if ty.name == BYTES => stored::Kind::Byte { is_signed: false },
            Some(&Shape::Scalar(scalar)) => match scalar {
                Scalar::Bool => stored::Kind::Bool,
                Scalar::Float => stored::Kind::Float,
                Scalar::Byte { is_signed } | Scalar::Character { is_signed } if ty.size == 1 => {
                    stored::Kind::Byte { is_signed }
                }
                Scalar::Integer { is_signed }
                | Scalar::Character { is_signed }
                | Scalar::Enum { is_signed } => stored::Kind::Integer { is_signed },
                _ => stored::Kind::Opaque,
            },
            _ => stored::Kind::Opaque,
        }
    }

    fn union(&mut self, id: TypeId) -> stored::Kind {
        let plan = self.plan;
        let is_library = plan[id]
            .layout
            .and_then(|layout| plan.program[layout].record())
            .is_some_and(|record| record.is_library);
        let members =
            plan.unions[&id].iter().filter(|_| !is_library).map(|member| self.member(member));
        stored::Kind::Union {
            members: members.collect(),
            may_hold_objects: plan.is_union_of_bytes(id),
        }
    }

    fn allocator(&self, id: TypeId) -> stored::Allocator {
        match self.plan[id].memory {
            Memory::New => stored::Allocator::New,
            Memory::Tracked => stored::Allocator::Tracked,
            _ => stored::Allocator::Other,
        }
    }

    /// `own` has the record's name and size.
    fn record(&mut self, own: &stored::Type, record: &Record) -> stored::Kind {
        let rule = match record.form {
            Form::Ordinary => None,
            Form::Ruled(rule) => Some(rule),
            Form::Stored(object) => {
                let (size, kind) =
                    (WORD, stored::Kind::Pointer { target: Some(link(object)), role: Role::Plain });
                let ty = self.add(stored::Type { size, align: size, kind, ..own.clone() });
                let value = self.member(&record.members[0]);
                let members = vec![stored::Member { offset: 0, ty, ..value.clone() }, value];
                return stored::Kind::Record(stored::Record { members, ..Default::default() });
            }
            Form::Shared { is_weak, library } => {
                return stored::Kind::Shared {
                    target: self.target(record.members[0].ty),
                    is_weak,
                    library,
                };
            }
            Form::Sum { tag_offset, tag_size, ref alternatives } => {
                let mut member = |index: usize| stored::Member {
                    when: None,
                    ..self.member(&record.members[index])
                };
                let alternatives =
                    alternatives.iter().map(|index| index.map(&mut member)).collect();
                return stored::Kind::Sum(stored::Sum {
                    tag_offset: tag_offset as usize,
                    tag_size: tag_size as usize,
                    alternatives,
                });
            }
        };
        let (virtual_bases, members): (Vec<_>, Vec<_>) =
            record.members.iter().partition(|member| member.meaning == Meaning::VirtualBase);
        let bit_fields = record.bit_fields.iter().map(|field| stored::BitField {
            name: field.name.clone(),
            first_bit: field.bits.start as usize,
            width: (field.bits.end - field.bits.start) as usize,
            is_signed: field.is_signed,
        });
        let kind = stored::Kind::Record(stored::Record {
            members: members
                .into_iter()
                .map(|member| self.member_as(member, self.meaning_in(record, member)))
                .collect(),
            bit_fields: bit_fields.collect(),
            requires: record.requires.as_ref().map(expression),
            rule,
        });
        if virtual_bases.is_empty() {
            return kind;
        }
        // This part is what the class is when it is a base.
        let ty = self.add(stored::Type { kind, ..own.clone() });
        let part = stored::Member {
            name: String::new(),
            offset: 0,
            ty,
            relation: Relation::OwnPart,
            count: None,
            when: None,
        };
        let members =
            [part].into_iter().chain(virtual_bases.into_iter().map(|member| self.member(member)));
        stored::Kind::Record(stored::Record {
            members: members.collect(),
            ..stored::Record::default()
        })
    }

    fn is_abstract(&self, id: TypeId) -> bool {
        self.plan.is_dynamic(id)
            && matches!(self.plan.shape(id), Some(Shape::Record(record)) if record.vtable.is_none())
    }

    /// A pointer that another's count is the distance to is that one's end.
    fn meaning_in(&self, record: &Record, member: &Member) -> Meaning {
        let reads = |count: &Expr, offset| {
            expression(count).fields().any(|field| field == (offset as usize, 8))
        };
        let is_measured = |start: &Member| {
            start
                .count
                .as_ref()
                .is_some_and(|count| reads(count, start.offset) && reads(count, member.offset))
        };
        match self.plan[member.ty].kind {
            Kind::Pointer(_, Extent::Unknown) if record.members.iter().any(is_measured) => {
                Meaning::Pointer(Role::End, None)
            }
            // There are no arrays of an abstract class.
            Kind::Pointer(Some(target), _)
                if self.is_abstract(target)
                    && !member.name.is_empty()
                    && member.meaning == Meaning::Pointer(Role::End, None) =>
            {
                Meaning::Field
            }
            _ => member.meaning,
        }
    }

    fn member(&mut self, member: &Member) -> stored::Member {
        self.member_as(member, member.meaning)
    }

    fn member_as(&mut self, member: &Member, meaning: Meaning) -> stored::Member {
        let ty = match (meaning, &self.plan[member.ty].kind) {
            (Meaning::Pointer(role, element), Kind::Pointer(_, extent))
                if role == Role::View
                    || !matches!(extent, Extent::Counted | Extent::Terminated) =>
            {
                let target = element.map(link).or(self.target(member.ty));
                let pointer = stored::Type {
                    kind: stored::Kind::Pointer { target, role },
                    ..self.convert(member.ty)
                };
                self.add(pointer)
            }
            _ => link(member.ty),
        };
        let is_base = matches!(member.meaning, Meaning::Base | Meaning::VirtualBase);
        // Eigen's sizes are worth showing.
        let name = member
            .label
            .strip_prefix("m_")
            .filter(|_| member.name.is_empty())
            .unwrap_or(&member.name);
        stored::Member {
            name: name.into(),
            offset: member.offset as usize,
            ty,
            relation: if is_base { Relation::Base } else { Relation::Field },
            // A smart pointer's count is for the writer alone, so stating it changes no fingerprint.
            count: (member.count.as_ref().map(expression))
                .filter(|_| !matches!(self.plan[member.ty].kind, Kind::Record(_))),
            when: member.when.as_ref().map(expression),
        }
    }
}
