//! Turns layouts into plan types.

use super::{
    BitField, Extent, Kind, Meaning, Member, Memory, Problem, Record, Type, TypeId,
    annotations::{self, Scope},
    models,
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{
        self, Annotation, Field, LayoutId, POINTER_SIZE, Probe, Program, Scalar, Shape,
    },
};
use hpvm_format::schema::Role;
use std::{borrow::Cow, collections::HashMap};

const INCOMPLETE: Problem = Problem {
    code: Code::Incomplete,
    cause: Cow::Borrowed("is an incomplete type"),
    remedy: "include the type's definition in this file, or mark the pointer HPVM_OPAQUE to keep \
             its bits or HPVM_SKIP to make it null",
};
pub const UNION: Problem = Problem {
    code: Code::Union,
    cause: Cow::Borrowed("has pointers in a union, and nothing says which member is active"),
    remedy: "mark each member that has pointers with HPVM_WHEN(condition), or give the type that \
             holds the union a hook (hpvm_snapshot_custom) that copies the active member",
};
const VIRTUAL_BASE: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("has a virtual base, and is either a local class or a base with a hook"),
    remedy: "declare the class outside any function, and give the hook to the most derived class",
};
const CLOSURE: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("is a lambda with captures, whose layout differs between compilers"),
    remedy: "use a struct with an operator() instead",
};
const FLEXIBLE: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("holds a struct that ends with a flexible array, or gives one a hook"),
    remedy: "reach such a struct through a pointer, and state its length with HPVM_COUNT",
};
const MEMBER_FUNCTION: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("is a pointer to a member function, which holds in one process only"),
    remedy: "store an index instead, or mark the field HPVM_SKIP",
};
const UNDESCRIBED: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("has a type that libclang cannot describe"),
    remedy: "use another type, or give the type that holds it a hook (hpvm_snapshot_custom)",
};

/// The user's field that a type belongs to: its record, and its index there.
pub type Site = Option<(LayoutId, usize)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    layout: LayoutId,
    site: Site,
    ignores_hook: bool,
    /// A base class leaves its virtual bases to the whole object.
    is_base: bool,
}

pub struct Lowered {
    pub types: Vec<Type>,
    /// In the order of the program's.
    pub roots: Vec<TypeId>,
    pub allocated: Vec<TypeId>,
    /// The concrete polymorphic ones.
    pub classes: Vec<TypeId>,
    pub unions: HashMap<TypeId, Vec<Member>>,
    pub probes: Vec<Probe>,
}

pub struct Lowerer<'p> {
    pub program: &'p Program,
    types: Vec<Type>,
    ids: HashMap<Key, TypeId>,
    pending: Vec<(TypeId, Key)>,
    /// Each union, with its members.
    unions: Vec<(TypeId, Vec<Member>)>,
    /// Each stand-in that becomes the other type if that is plain, and otherwise the problem.
    guards: Vec<(TypeId, TypeId, Problem)>,
    pub probes: Vec<Probe>,
}

pub fn lower(program: &Program) -> Lowered {
    let mut lowerer = Lowerer {
        program,
        types: Vec::new(),
        ids: HashMap::new(),
        pending: Vec::new(),
        unions: Vec::new(),
        guards: Vec::new(),
        probes: Vec::new(),
    };
    let roots = program.roots.iter().map(|root| lowerer.type_of(root.layout, None)).collect();
    let allocated = program.allocated.iter().map(|&layout| lowerer.type_of(layout, None)).collect();
    let concrete = (0..program.layouts.len())
        .map(LayoutId)
        .filter(|&id| program[id].record().is_some_and(|record| record.vtable.is_some()));
    let classes = concrete.map(|layout| lowerer.type_of(layout, None)).collect();
    while let Some((id, key)) = lowerer.pending.pop() {
        lowerer.types[id.0].kind = lowerer.kind(id, key);
    }
    lowerer.refuse_unions_with_pointers();
    lowerer.refuse_embedded_flexible_arrays();
    // A guarded member shares its bytes with others, so its values cannot be checked.
    let guarded =
        lowerer.guards.iter().map(|&(guard, id, _)| (guard, vec![Member::hidden("", 0, id)]));
    let unions = lowerer.unions.into_iter().chain(guarded).collect();
    Lowered { types: lowerer.types, roots, allocated, classes, unions, probes: lowerer.probes }
}

pub fn flexible_member(types: &[Type], id: TypeId) -> Option<&Member> {
    let Kind::Record(record) = &types[id.0].kind else { return None };
    record
        .members
        .iter()
        .find(|member| matches!(types[member.ty.0].kind, Kind::Elements { capacity: 0, .. }))
}

impl Lowerer<'_> {
    pub fn type_of(&mut self, layout: LayoutId, site: Site) -> TypeId {
        let site = site.filter(|_| self.exposes_pointer(layout));
        self.intern(Key { layout, site, ignores_hook: false, is_base: false })
    }

    fn base_type(&mut self, layout: LayoutId, site: Site) -> TypeId {
        if self.program.virtual_bases(layout).is_empty() {
            return self.type_of(layout, site);
        }
        self.intern(Key { layout, site: None, ignores_hook: false, is_base: true })
    }

    fn intern(&mut self, key: Key) -> TypeId {
        *self.ids.entry(key).or_insert_with(|| {
            let layout = &self.program[key.layout];
            let id = TypeId(self.types.len());
            let (name, kind) = (layout.names.display.clone(), Kind::Unknown(UNDESCRIBED));
            self.types.push(Type {
                name,
                layout: Some(key.layout),
                is_base: key.is_base,
                size: layout.size,
                align: layout.align,
                kind,
                memory: Memory::New,
                notes: Vec::new(),
            });
            self.pending.push((id, key));
            id
        })
    }

    /// A type for the pointers inside a library type.
    pub fn add_part(&mut self, name: String, size: u64, kind: Kind) -> TypeId {
        self.add_aligned_part(name, size, POINTER_SIZE, kind)
    }

    pub fn distinguish(&mut self, id: TypeId, memory: Memory, notes: Vec<String>) {
        (self.types[id.0].memory, self.types[id.0].notes) = (memory, notes);
    }

    pub fn size_of(&self, id: TypeId) -> u64 {
        self.types[id.0].size
    }

    pub fn add_aligned_part(&mut self, name: String, size: u64, align: u64, kind: Kind) -> TypeId {
        self.types.push(Type {
            name,
            layout: None,
            is_base: false,
            size,
            align,
            kind,
            memory: Memory::New,
            notes: Vec::new(),
        });
        TypeId(self.types.len() - 1)
    }

    /// Whether `id` holds pointers is known only once all types are lowered.
    pub fn only_if_plain(&mut self, id: TypeId, problem: Problem) -> TypeId {
        let Type { name, size, align, .. } = &self.types[id.0];
        let guard = self.add_aligned_part(
            name.clone(),
            *size,
            *align,
            Kind::Array { element: id, count: 1 },
        );
        self.guards.push((guard, id, problem));
        guard
    }

    /// Whether a raw pointer lies in it with no field of the user's in between.
    fn exposes_pointer(&self, id: LayoutId) -> bool {
        match &self.program[self.program.without_extents(id)].shape {
            Shape::Pointer(_) => true,
            Shape::Record(record) if record.is_library => {
                models::is_pointer_like(record)
                    || record.type_arguments().any(|argument| self.exposes_pointer(argument))
            }
            _ => false,
        }
    }

    fn kind(&mut self, id: TypeId, key: Key) -> Kind {
        let layout = &self.program[key.layout];
        if layout.has_hook && key.is_base {
            return Kind::Unknown(VIRTUAL_BASE);
        }
        if layout.has_hook && !key.ignores_hook {
            return Kind::Hooked(self.intern(Key { ignores_hook: true, ..key }));
        }
        match layout.shape {
            Shape::Scalar(Scalar::Nothing) => Kind::Plain { data: Vec::new() },
            Shape::Scalar(Scalar::Extended) => {
                Kind::Plain { data: (0..layout.size).step_by(16).map(|at| at..at + 10).collect() }
            }
            Shape::Scalar(_) => plain(layout.size),
            Shape::Pointer(pointee) => match self.program[pointee].shape {
                Shape::Void => Kind::Pointer(None, Extent::Unknown),
                Shape::Function => Kind::CodePointer,
                Shape::Array { element, count: None } => {
                    Kind::Pointer(Some(self.type_of(element, key.site)), Extent::Unknown)
                }
                _ => Kind::Pointer(Some(self.type_of(pointee, key.site)), Extent::Unknown),
            },
            Shape::Array { element, count: Some(count @ 1..) } => {
                Kind::Array { element: self.type_of(element, key.site), count }
            }
            Shape::Array { .. } => plain(0),
            Shape::Record(ref record) => self.record_kind(id, key, record),
            Shape::Incomplete { .. } => Kind::Unknown(INCOMPLETE),
            Shape::MemberFunctionPointer => Kind::Unknown(MEMBER_FUNCTION),
            Shape::Void | Shape::Function | Shape::Unknown => Kind::Unknown(UNDESCRIBED),
        }
    }

    fn record_kind(&mut self, id: TypeId, key: Key, record: &layout::Record) -> Kind {
        if let Some(kind) = models::apply(self, key.layout, key.site) {
            return kind;
        }
        if record.is_closure && !record.fields.is_empty() {
            return Kind::Unknown(CLOSURE);
        }
        if record.is_library && !self.program.virtual_bases(key.layout).is_empty() {
            return Kind::Unknown(models::NO_MODEL);
        }
        let is_annotated = |field: &Field| {
            !field.annotations.is_empty() || annotations::needs_splicing(self.program, field)
        };
        if record.is_union && record.fields.iter().any(is_annotated) {
            let mut lowered = Record::default();
            self.splice(&mut lowered, &mut vec![(key.layout, 0)], "", None);
            return Kind::Record(lowered);
        }
        let mut lowered = self.members(key.layout, key.site);
        if !key.is_base && self.add_virtual_bases(&mut lowered, key.layout).is_none() {
            return Kind::Unknown(VIRTUAL_BASE);
        }
        if !record.is_union {
            return Kind::Record(lowered);
        }
        self.unions.push((id, lowered.members));
        let bit_ends = lowered.bit_fields.iter().map(|field| field.bits.end.div_ceil(8));
        let sizes = record
            .fields
            .iter()
            .filter(|field| field.bit_width.is_none() && !self.program.is_empty(field.layout));
        plain(sizes.map(|field| self.program[field.layout].size).chain(bit_ends).max().unwrap_or(0))
    }

    /// `None` if an offset is not known. libclang gives only those of direct bases.
    fn add_virtual_bases(&mut self, into: &mut Record, class: LayoutId) -> Option<()> {
        let (program, mut result) = (self.program, Some(()));
        for base in program.virtual_bases(class) {
            let Some(&offset) = program.base_offsets.get(&(class, base)) else {
                let name = |id: LayoutId| Some(program[id].names.nameable()?.text.clone());
                self.probes.push(Probe::BaseOffset { class: name(class)?, base: name(base)? });
                result = None;
                continue;
            };
            let label = format!("the virtual base {}", program[base].names.display);
            into.members.push(
                Member::hidden(&label, offset, self.base_type(base, None))
                    .meaning(Meaning::VirtualBase),
            );
        }
        result
    }

    /// A class's vtable pointer, bases and fields.
    pub fn members(&mut self, id: LayoutId, site: Site) -> Record {
        let mut lowered = Record::default();
        if self.introduces_vtable(id) {
            let name = format!("vtable pointer of {}", self.program[id].names.display);
            let pointer = self.add_part(name, POINTER_SIZE, Kind::VtablePointer);
            lowered.members.push(Member::hidden("the vtable pointer", 0, pointer));
        }
        self.add_members(&mut lowered, id, 0, site);
        lowered
    }

    fn introduces_vtable(&self, id: LayoutId) -> bool {
        let program = self.program;
        let mut data_bases =
            program.bases(id).filter(|base| !base.is_virtual && !program.is_empty(base.layout));
        program.is_dynamic(id) && data_bases.all(|base| base.offset >= POINTER_SIZE)
    }

    fn add_members(&mut self, into: &mut Record, id: LayoutId, start: u64, site: Site) {
        let program = self.program;
        let Some(record) = program[id].record() else { return };
        for base in record.bases.iter().filter(|base| !base.is_virtual) {
            let label = format!("the base {}", program[base.layout].names.display);
            if program.is_dynamic(base.layout) {
                into.members.push(
                    Member::hidden(&label, start + base.offset, self.base_type(base.layout, site))
                        .meaning(Meaning::Base),
                );
            } else {
                self.add_hidden(into, &label, start + base.offset, base.layout, site);
            }
        }
        for (index, field) in record.fields.iter().enumerate() {
            let offset = start + field.offset();
            if let Some(width) = field.bit_width {
                let first = start * 8 + field.bit_offset;
                if !field.name.is_empty() {
                    let is_signed = program[field.layout].signedness() == Some(true)
                        || matches!(
                            program[field.layout].shape,
                            Shape::Scalar(Scalar::Enum { is_signed: true })
                        );
                    into.bit_fields.push(BitField {
                        name: field.name.clone(),
                        bits: first..first + width,
                        is_signed,
                    });
                }
            } else if record.is_library && field.name.starts_with("__padding") {
                // libc++ spells some of its padding out.
            } else if record.is_library && (field.name.starts_with('_') || field.name.is_empty()) {
                self.add_hidden(into, &field.name, offset, field.layout, site);
                if let (Shape::Pointer(_), Some(added)) =
                    (&program[field.layout].shape, into.members.last_mut())
                {
                    added.meaning = meaning_of(record, field);
                }
            } else if annotations::needs_splicing(program, field) && field.annotations.is_empty() {
                let prefix =
                    if field.name.is_empty() { String::new() } else { format!("{}.", field.name) };
                self.splice(into, &mut vec![(id, start), (field.layout, offset)], &prefix, None);
            } else {
                let site = if record.is_library { site } else { Some((id, index)) };
                let member = self.field_member(field, offset, site, &vec![(id, start)]);
                into.members.push(Member {
                    location: member.location.clone().filter(|_| !record.is_library),
                    ..member
                });
            }
        }
    }

    /// `scope` ends with the field's record.
    pub fn field_member(
        &mut self,
        field: &Field,
        offset: u64,
        site: Site,
        scope: &Scope,
    ) -> Member {
        let label = if field.name.is_empty() { "an anonymous member" } else { &field.name };
        let notes = field.annotations.iter().map(|note| match note {
            Annotation::Count(text) => format!("HPVM_COUNT({text})"),
            Annotation::String => "HPVM_STRING".into(),
            Annotation::As { text, .. } => format!("HPVM_AS({text})"),
            Annotation::When(text) => format!("HPVM_WHEN({text})"),
            Annotation::Opaque => "HPVM_OPAQUE".into(),
            Annotation::Skip => "HPVM_SKIP".into(),
        });
        let (name, location, notes) =
            (field.name.clone(), field.location.clone(), notes.collect::<Vec<_>>().join(" "));
        let mut member = Member {
            name,
            location,
            notes,
            ..Member::hidden(label, offset, self.type_of(field.layout, site))
        };
        if let Some(record) = scope.last().and_then(|&(id, _)| self.program[id].record()) {
            member.meaning = meaning_of(record, field);
        }
        if !field.annotations.is_empty()
            || scope
                .last()
                .is_some_and(|&(id, _)| annotations::is_flexible(self.program, id, field))
        {
            self.annotate(&mut member, field, scope, site);
        }
        member
    }

    /// Adds a base or a library's field. A library's inner layers are spliced in, not kept as types.
    pub fn add_hidden(
        &mut self,
        into: &mut Record,
        label: &str,
        offset: u64,
        id: LayoutId,
        site: Site,
    ) {
        let layout = &self.program[id];
        let library = layout.record().filter(|record| record.is_library && !layout.has_hook);
        let is_layer = |record: &layout::Record| {
            !layout.names.simple.starts_with(char::is_alphabetic)
                && !record.is_union
                && !self.program.is_dynamic(id)
                && !models::covers(self.program, id)
        };
        if library.is_some_and(is_layer) {
            self.add_members(into, id, offset, site);
        } else if library.is_none() || !self.program.is_empty(id) {
            into.members.push(Member::hidden(label, offset, self.type_of(id, site)));
        }
    }

    /// A union's bytes are copied as they are, which is right only if no member needs more.
    fn refuse_unions_with_pointers(&mut self) {
        let types = |members: &[Member]| members.iter().map(|member| member.ty).collect();
        let unions: HashMap<_, _> =
            self.unions.iter().map(|(id, members)| (*id, types(members))).collect();
        let mut known = HashMap::new();
        for (id, _) in &self.unions {
            if !is_plain(&self.types, &unions, &mut known, *id) {
                let is_library = self.types[id.0]
                    .layout
                    .and_then(|id| self.program[id].record())
                    .is_some_and(|r| r.is_library);
                self.types[id.0].kind =
                    Kind::Unknown(if is_library { models::NO_MODEL } else { UNION });
            }
        }
        for (guard, id, problem) in &self.guards {
            if !is_plain(&self.types, &unions, &mut known, *id) {
                // A problem of its own, such as a wrong annotation, says more.
                let own =
                    if let Kind::Unknown(own) = &self.types[id.0].kind { own } else { problem };
                self.types[guard.0].kind = Kind::Unknown(own.clone());
            }
        }
    }

    /// Its elements would overwrite whatever follows it.
    fn refuse_embedded_flexible_arrays(&mut self) {
        for index in 0..self.types.len() {
            let ty = &self.types[index];
            let mut inner = ty.parts().into_iter().map(|(_, part)| part).chain(ty.owned());
            if inner.any(|part| flexible_member(&self.types, part).is_some()) {
                self.types[index].kind = Kind::Unknown(FLEXIBLE);
            }
        }
    }
}

/// It counts only if the field is a pointer.
fn meaning_of(record: &layout::Record, field: &Field) -> Meaning {
    let is_end =
        if record.is_library { record.name.contains("iter") } else { has_word_end(&field.name) };
    match (field.is_reference, is_end) {
        (true, _) => Meaning::Pointer(Role::Reference, None),
        (_, true) => Meaning::Pointer(Role::End, None),
        _ => Meaning::Field,
    }
}

/// As `end`, `m_end`, `endOfText` and `rowEnd2` have, and `friend` and `endpoint` do not.
fn has_word_end(name: &str) -> bool {
    let name = name.as_bytes();
    name.windows(3).enumerate().any(|(at, word)| {
        let continues = |letter: &u8| {
            letter.is_ascii_lowercase() || (word == b"END" && letter.is_ascii_uppercase())
        };
        let starts_word =
            word == b"End" || name[..at].last().is_none_or(|letter| !letter.is_ascii_alphabetic());
        [b"end", b"End", b"END"].iter().any(|end| word == *end)
            && starts_word
            && !name.get(at + 3).is_some_and(continues)
    })
}

pub fn plain(size: u64) -> Kind {
    Kind::Plain { data: Some(0..size).filter(|_| size > 0).into_iter().collect() }
}

fn is_plain(
    types: &[Type],
    unions: &HashMap<TypeId, Vec<TypeId>>,
    known: &mut HashMap<TypeId, bool>,
    id: TypeId,
) -> bool {
    if let Some(&answer) = known.get(&id) {
        return answer;
    }
    let ty = &types[id.0];
    let parts = ty.parts().into_iter().map(|(_, part)| part);
    let answer = matches!(ty.kind, Kind::Plain { .. } | Kind::Array { .. } | Kind::Record(_))
        && parts
            .chain(unions.get(&id).into_iter().flatten().copied())
            .all(|part| is_plain(types, unions, known, part));
    known.insert(id, answer);
    answer
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_word_end_makes_a_field_an_end() {
        for name in ["end", "end_", "m_end", "endOfText", "rowEnd2", "pEnd", "ROW_END"] {
            assert!(super::has_word_end(name), "{name}");
        }
        for name in ["friend", "endpoint", "sender", "Ends", "BACKEND", "ENDS", "e"] {
            assert!(!super::has_word_end(name), "{name}");
        }
    }
}
