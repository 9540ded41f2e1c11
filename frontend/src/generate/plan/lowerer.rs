//! The table of types while it is filled. Asking for a type gives its id at once, and queues it.

use super::{Contents, Kind, Member, Memory, Problem, Type, TypeId, syntax::Model};
use crate::{
    base::diagnostic::Code,
    generate::layout::{self, LayoutId, POINTER_SIZE, Probe, Program, Shape},
};
use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
};

pub const UNION: Problem = Problem {
    code: Code::Union,
    cause: Cow::Borrowed("has pointers in a union, and nothing says which member is active"),
    remedy: "mark each member that has pointers with HPVM_WHEN(condition), or give the type that \
             holds the union a hook (hpvm_snapshot_custom) that copies the active member",
};

pub const UNDESCRIBED: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("has a type that libclang cannot describe"),
    remedy: "use another type, or give the type that holds it a hook (hpvm_snapshot_custom)",
};

/// The user's field that a type belongs to: its record, and its index there.
pub type Site = Option<(LayoutId, usize)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub layout: LayoutId,
    pub site: Site,
    pub ignores_hook: bool,
    /// A base class leaves its virtual bases to the whole object.
    pub is_base: bool,
}

/// What the table must know of `models`, which are themselves built on it.
#[derive(Clone, Copy)]
pub struct ModelQueries {
    /// Whether a library type has a pointer that a report may have to name the field of.
    pub is_pointer_like: fn(&layout::Record) -> bool,
    /// Whether a model decides about the type, and not its fields.
    pub covers: fn(&Program, LayoutId) -> bool,
}

pub struct Lowerer<'p> {
    pub program: &'p Program,
    pub models: ModelQueries,
    /// In the order in which they are tried.
    pub stated: &'p [&'p Model],
    /// The classes that one of those from the adapters has decided about.
    pub modelled: BTreeSet<LayoutId>,
    pub types: Vec<Type>,
    ids: HashMap<Key, TypeId>,
    pub pending: Vec<(TypeId, Key)>,
    /// Each union, with its members.
    pub unions: Vec<(TypeId, Vec<Member>)>,
    /// Each placeholder that becomes the other type if that is plain, and otherwise the problem.
    pub guards: Vec<(TypeId, TypeId, Problem)>,
    pub probes: Vec<Probe>,
}

impl<'p> Lowerer<'p> {
    pub fn new(program: &'p Program, models: ModelQueries, stated: &'p [&'p Model]) -> Self {
        let (modelled, types, ids, pending, unions, guards, probes) = Default::default();
        Self { program, models, stated, modelled, types, ids, pending, unions, guards, probes }
    }

    pub fn type_of(&mut self, layout: LayoutId, site: Site) -> TypeId {
        let site = site.filter(|_| {
            self.exposes_pointer(layout) || self.contents_at(layout, site) != Contents::AsDeclared
        });
        self.intern(Key { layout, site, ignores_hook: false, is_base: false })
    }

    pub fn base_type(&mut self, layout: LayoutId, site: Site) -> TypeId {
        if self.program.virtual_bases(layout).is_empty() {
            return self.type_of(layout, site);
        }
        self.intern(Key { layout, site: None, ignores_hook: false, is_base: true })
    }

    pub fn intern(&mut self, key: Key) -> TypeId {
        let contents = self.contents_at(key.layout, key.site);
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
                contents,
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
            contents: Contents::AsDeclared,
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

    pub fn field_at(&self, site: Site) -> Option<&'p layout::Field> {
        let (record, index) = site?;
        self.program[record].record()?.fields.get(index)
    }

    /// Whether a raw pointer, or something else that a report may be about, lies in it with no field of the
    /// user's in between.
    fn exposes_pointer(&self, id: LayoutId) -> bool {
        match &self.program[self.program.without_extents(id)].shape {
            Shape::Pointer(_) | Shape::MemberFunctionPointer | Shape::Rebuilt { .. } => true,
            Shape::Record(record) if self.stated.iter().any(|own| own.is_for(&record.name)) => true,
            Shape::Record(record) if record.is_library => {
                (self.models.is_pointer_like)(record)
                    || record.type_arguments().any(|argument| self.exposes_pointer(argument))
            }
            _ => false,
        }
    }
}
