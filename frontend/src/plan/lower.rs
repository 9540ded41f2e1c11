//! Turns layouts into plan types.

use super::{BitField, Kind, Member, Problem, Record, Type, TypeId, models};
use crate::{
    diagnostic::Code,
    layout::{self, Field, LayoutId, POINTER_SIZE, Program, Scalar, Shape},
};
use std::collections::HashMap;

const INCOMPLETE: Problem = Problem {
    code: Code::Incomplete,
    cause: "is an incomplete type",
    remedy: "include the type's definition in this file, or give the type that holds the pointer a \
             hook (hpvm_snapshot_custom)",
};
const UNION: Problem = Problem {
    code: Code::Union,
    cause: "is a union with pointers in it, and nothing says which member is active",
    remedy: "give the type that holds the union a hook (hpvm_snapshot_custom) that copies the \
             active member",
};
const VIRTUAL_BASE: Problem = Problem {
    code: Code::Unsupported,
    cause: "has a virtual base class, which is not supported",
    remedy: "inherit without `virtual`, or leave it out in a hook (hpvm_snapshot_custom) on the \
             type that holds it",
};
const CLOSURE: Problem = Problem {
    code: Code::Unsupported,
    cause: "is a lambda with captures, whose layout differs between compilers",
    remedy: "use a struct with an operator() instead",
};
const FLEXIBLE: Problem = Problem {
    code: Code::Unsupported,
    cause: "is a flexible array, whose length is unknown",
    remedy: "use a container, or a pointer to memory from hpvm_new_arr",
};
const MEMBER_FUNCTION: Problem = Problem {
    code: Code::Unsupported,
    cause: "is a pointer to a member function, which holds in one process only",
    remedy: "store an index instead, or leave it out in a hook (hpvm_snapshot_custom)",
};
const UNDESCRIBED: Problem = Problem {
    code: Code::Unsupported,
    cause: "has a type that libclang cannot describe",
    remedy: "use another type, or give the type that holds it a hook (hpvm_snapshot_custom)",
};

/// The user's field that a type belongs to: its record, and its index there.
pub type Site = Option<(LayoutId, usize)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    layout: LayoutId,
    site: Site,
    ignores_hook: bool,
}

pub struct Lowered {
    pub types: Vec<Type>,
    /// In the order of the program's.
    pub roots: Vec<TypeId>,
    pub allocated: Vec<TypeId>,
}

pub struct Lowerer<'p> {
    pub program: &'p Program,
    types: Vec<Type>,
    ids: HashMap<Key, TypeId>,
    pending: Vec<(TypeId, Key)>,
    /// Each union, with its members.
    unions: Vec<(TypeId, Vec<TypeId>)>,
}

pub fn lower(program: &Program) -> Lowered {
    let mut lowerer = Lowerer {
        program,
        types: Vec::new(),
        ids: HashMap::new(),
        pending: Vec::new(),
        unions: Vec::new(),
    };
    let roots = program.roots.iter().map(|root| lowerer.type_of(root.layout, None)).collect();
    let allocated = program.allocated.iter().map(|&layout| lowerer.type_of(layout, None)).collect();
    while let Some((id, key)) = lowerer.pending.pop() {
        lowerer.types[id.0].kind = lowerer.kind(id, key);
    }
    lowerer.refuse_unions_with_pointers();
    Lowered { types: lowerer.types, roots, allocated }
}

impl Lowerer<'_> {
    pub fn type_of(&mut self, layout: LayoutId, site: Site) -> TypeId {
        let site = site.filter(|_| self.exposes_pointer(layout));
        self.intern(Key { layout, site, ignores_hook: false })
    }

    fn intern(&mut self, key: Key) -> TypeId {
        *self.ids.entry(key).or_insert_with(|| {
            let layout = &self.program[key.layout];
            let id = TypeId(self.types.len());
            let (name, kind) = (layout.names.display.clone(), Kind::Unknown(UNDESCRIBED));
            self.types.push(Type {
                name,
                layout: Some(key.layout),
                size: layout.size,
                align: layout.align,
                kind,
            });
            self.pending.push((id, key));
            id
        })
    }

    /// A type for the pointers inside a library type.
    pub fn add_part(&mut self, name: String, size: u64, kind: Kind) -> TypeId {
        self.types.push(Type { name, layout: None, size, align: POINTER_SIZE, kind });
        TypeId(self.types.len() - 1)
    }

    /// Whether a raw pointer lies in it with no field of the user's in between.
    fn exposes_pointer(&self, id: LayoutId) -> bool {
        match &self.program[self.program.without_extents(id)].shape {
            Shape::Pointer(_) => true,
            Shape::Record(record) if record.is_library => {
                record.type_arguments().any(|argument| self.exposes_pointer(argument))
            }
            _ => false,
        }
    }

    fn kind(&mut self, id: TypeId, key: Key) -> Kind {
        let layout = &self.program[key.layout];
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
                Shape::Void => Kind::Pointer(None),
                Shape::Function => Kind::CodePointer,
                Shape::Array { element, count: None } => {
                    Kind::Pointer(Some(self.type_of(element, key.site)))
                }
                _ => Kind::Pointer(Some(self.type_of(pointee, key.site))),
            },
            Shape::Array { element, count: Some(count @ 1..) } => {
                Kind::Array { element: self.type_of(element, key.site), count }
            }
            Shape::Array { .. } => Kind::Unknown(FLEXIBLE),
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
        if self.has_virtual_base(key.layout) {
            return Kind::Unknown(if record.is_library { models::NO_MODEL } else { VIRTUAL_BASE });
        }
        let lowered = self.members(key.layout, key.site);
        if !record.is_union {
            return Kind::Record(lowered);
        }
        self.unions.push((id, lowered.members.iter().map(|member| member.ty).collect()));
        let bit_ends = lowered.bit_fields.iter().map(|field| field.bits.end.div_ceil(8));
        let sizes = record
            .fields
            .iter()
            .filter(|field| field.bit_width.is_none() && !self.program.is_empty(field.layout));
        plain(sizes.map(|field| self.program[field.layout].size).chain(bit_ends).max().unwrap_or(0))
    }

    fn has_virtual_base(&self, id: LayoutId) -> bool {
        self.program.bases(id).any(|base| base.is_virtual || self.has_virtual_base(base.layout))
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
        let mut data_bases = program.bases(id).filter(|base| !program.is_empty(base.layout));
        program.is_dynamic(id) && data_bases.all(|base| base.offset >= POINTER_SIZE)
    }

    fn add_members(&mut self, into: &mut Record, id: LayoutId, start: u64, site: Site) {
        let program = self.program;
        let Some(record) = program[id].record() else { return };
        for base in &record.bases {
            let label = format!("the base {}", program[base.layout].names.display);
            self.add_hidden(into, &label, start + base.offset, base.layout, site);
        }
        for (index, field) in record.fields.iter().enumerate() {
            let offset = start + field.offset();
            if let Some(width) = field.bit_width {
                let first = start * 8 + field.bit_offset;
                if !field.name.is_empty() {
                    into.bit_fields
                        .push(BitField { name: field.name.clone(), bits: first..first + width });
                }
            } else if record.is_library && field.name.starts_with('_') {
                self.add_hidden(into, &field.name, offset, field.layout, site);
            } else {
                into.members.push(self.field_member(
                    field,
                    offset,
                    if record.is_library { site } else { Some((id, index)) },
                    record,
                ));
            }
        }
    }

    fn field_member(
        &mut self,
        field: &Field,
        offset: u64,
        site: Site,
        owner: &layout::Record,
    ) -> Member {
        let label = if field.name.is_empty() { "an anonymous member" } else { &field.name };
        let location = field.location.clone().filter(|_| !owner.is_library);
        Member {
            name: field.name.clone(),
            location,
            ..Member::hidden(label, offset, self.type_of(field.layout, site))
        }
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
            layout.names.simple.starts_with('_')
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
        let unions: HashMap<_, _> = self.unions.iter().cloned().collect();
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
    }
}

fn plain(size: u64) -> Kind {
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
