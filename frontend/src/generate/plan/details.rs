//! The notes that tell a type from its other versions, and from others of its name.
//!
//! Each changes the fingerprint or the bytes of what holds the type, so a type has only those that it needs.

use super::{Kind, Plan, TypeId, annotations::needs_splicing, models::library_of};
use crate::generate::layout::{Annotation, LayoutId, Program, Record};
use hpvm_format::schema::{History, detail};
use std::collections::{BTreeSet, HashSet};

pub struct Details<'a> {
    plan: &'a Plan<'a>,
    /// What the polymorphic classes reach. Only through those do two files' types meet in a snapshot.
    in_classes: HashSet<LayoutId>,
}

impl<'a> Details<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let is_class = |&id: &TypeId| {
            let record = plan[id].layout.and_then(|layout| plan.program[layout].record());
            record.is_some_and(|record| record.vtable.is_some())
        };
        let mut pending: Vec<_> = plan.ids().filter(is_class).collect();
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        while let Some(id) = pending.pop() {
            pending.extend(plan[id].successors().filter(|&next| seen.insert(next)));
        }
        Self { plan, in_classes: seen.into_iter().filter_map(|id| plan[id].layout).collect() }
    }

    pub fn of(&self, id: TypeId) -> Vec<String> {
        let (program, ty) = (self.plan.program, &self.plan[id]);
        let Some(own) = ty.layout else { return Vec::new() };
        let (layout, enumerators) = (&program[own], &program[own].enumerators);
        let mut notes = layout.details.clone();
        if enumerators.is_in_template && !enumerators.values.is_empty() {
            notes.push(detail("values", &enumerators.values.join(", ")));
        }
        notes.extend(history(program, own));
        if layout.record().is_some_and(|record| depends_on_library(program, record)) {
            notes.push(detail("library", library_of(program, own).name()));
        }
        if let Some(record) = layout.record().filter(|record| !record.is_library) {
            let hidden = match ty.kind {
                Kind::Unknown(_) => Hidden::All,
                Kind::Record(_) if record.is_union => Hidden::BitFields,
                _ => Hidden::Few,
            };
            add_fields(program, record, (".", hidden), &mut notes);
            notes.extend(record.definition.clone().filter(|_| self.in_classes.contains(&own)));
        }
        notes
    }
}

/// Whether both standard libraries give it one layout, and may mean something else by it.
fn depends_on_library(program: &Program, record: &Record) -> bool {
    let arguments = Vec::from_iter(record.type_arguments().map(|own| &program[own].names.stable));
    let has_no_order = arguments.len() > 1 && arguments.iter().eq(arguments.iter().rev());
    record.is_library
        && ((record.name == "std::tuple" && has_no_order) || record.name.ends_with("_engine"))
}

/// Each field or enumerator that has been renamed, with a former name. The fields of an annotated union count as
/// those of the record around it, and so do a bit-field's enumerators.
fn renamed(program: &Program, id: LayoutId) -> BTreeSet<(String, String)> {
    let mut all = BTreeSet::from_iter(program[id].history.members.iter().cloned());
    for field in program[id].record().into_iter().flat_map(|record| &record.fields) {
        let prefix = |name: &str| if name.is_empty() { String::new() } else { format!("{name}.") };
        let (inner, own) = (&program[field.layout], prefix(&field.name));
        if field.bit_width.is_some() {
            all.extend(
                inner.history.members.iter().map(|(new, old)| (format!("{own}{new}"), old.clone())),
            );
        } else if let Some(record) = inner.record().filter(|_| needs_splicing(program, field)) {
            let formerly = program[id].history.members.iter().filter(|(new, _)| *new == field.name);
            let mut names = renamed(program, field.layout);
            names.extend(record.fields.iter().map(|own| (own.name.clone(), own.name.clone())));
            for outer in formerly.map(|(_, old)| prefix(old)).chain([own.clone()]) {
                all.extend(
                    names.iter().map(|(new, old)| (format!("{own}{new}"), format!("{outer}{old}"))),
                );
            }
        }
    }
    all.retain(|(new, old)| new != old);
    all
}

/// In an order that does not depend on where each was stated.
fn history(program: &Program, id: LayoutId) -> BTreeSet<String> {
    let (own, members) = (&program[id].history, renamed(program, id));
    let is_old = |name: &&str| {
        own.dropped.iter().chain(members.iter().map(|(_, old)| old)).any(|old| old == name)
    };
    let fields = program[id].record().into_iter().flat_map(|record| &record.fields);
    let reused = Vec::from_iter(fields.map(|field| field.name.as_str()).filter(is_old));
    let types = own.types.iter().map(|(new, old)| History::Type { new, old });
    let members = members.iter().map(|(new, old)| History::Member { new, old });
    types
        .chain(members)
        .chain(own.dropped.iter().map(|old| History::Dropped(old)))
        .map(History::note)
        .chain((!reused.is_empty()).then(|| History::note_of_reused(&reused)))
        .collect()
}

/// Which of a record's fields the schema has only as bytes.
#[derive(Clone, Copy, PartialEq)]
enum Hidden {
    /// Those with `HPVM_OPAQUE`. A bit-field has a name and a place, but no type.
    Few,
    /// Also the bit-fields, in an annotated union.
    BitFields,
    All,
}

fn add_fields(
    program: &Program,
    record: &Record,
    (prefix, hidden): (&str, Hidden),
    notes: &mut Vec<String>,
) {
    for (index, field) in record.fields.iter().enumerate() {
        let name = if field.name.is_empty() { index.to_string() } else { field.name.clone() };
        let is_opaque = field.annotations.iter().any(|note| matches!(note, Annotation::Opaque));
        let mut items = Vec::new();
        if let Some(width) = field.bit_width.filter(|_| hidden == Hidden::BitFields) {
            items.push(format!("{width} bits at {}", field.bit_offset));
        }
        if is_opaque || hidden == Hidden::All || field.bit_width.is_some() {
            add_contents(program, field.layout, &mut HashSet::new(), &mut items);
        } else if let Some(inner) = program[field.layout].record()
            && needs_splicing(program, field)
        {
            add_fields(program, inner, (&format!("{prefix}{name}."), Hidden::BitFields), notes);
        }
        if !items.is_empty() {
            notes.push(detail(&format!("{prefix}{name}"), &items.join(", ")));
        }
    }
}

/// The enumerators and the fields of the program's own types that lie in `id`, each type once.
fn add_contents(
    program: &Program,
    id: LayoutId,
    seen: &mut HashSet<LayoutId>,
    items: &mut Vec<String>,
) {
    let id = program.without_extents(id);
    if !seen.insert(id) {
        return;
    }
    items.extend(program[id].enumerators.values.iter().cloned());
    let Some(record) = program[id].record() else { return };
    if record.is_library || record.name.starts_with("Eigen::") {
        return record.type_arguments().for_each(|own| add_contents(program, own, seen, items));
    }
    record.bases.iter().for_each(|base| add_contents(program, base.layout, seen, items));
    for field in &record.fields {
        let ty = &program[field.layout].names.stable;
        items.push(format!("{ty} {} at bit {}", field.name, field.bit_offset));
        add_contents(program, field.layout, seen, items);
    }
}
