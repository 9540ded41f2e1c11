//! What each byte of each type means to a snapshot.
//!
//! `lower` turns layouts into the few kinds below, asking `models` about library types. `facts`
//! and `keys` work out what follows from them, `schema` how snapshots describe them, and `reach`
//! what each root needs.

mod annotations;
mod expression;
mod facts;
mod fingerprint;
mod keys;
mod local;
mod lower;
mod models;
mod reach;
mod schema;

pub use expression::Expr;
pub use facts::Facts;
pub use local::{Clue, clues};
pub use reach::Root;
pub use schema::Described;

use crate::{
    base::diagnostic::{Code, Location},
    generate::layout::{Field, LayoutId, Probe, Program, Role, Shape},
};
use hpvm_format::schema as stored;
use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::{Index, Range},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub usize);

pub struct Plan<'p> {
    pub program: &'p Program,
    pub types: Vec<Type>,
    /// By type id.
    pub facts: Vec<Facts>,
    pub roots: Vec<Root>,
    pub described: Described,
    /// The members of each type that is copied as bytes because they overlap.
    unions: HashMap<TypeId, Vec<Member>>,
    /// What lowering found it could not know.
    questions: Vec<Probe>,
}

/// One layout may give several types: a pointer has one for each field, so that reports name it.
pub struct Type {
    pub name: String,
    /// `None` for a part of a library type.
    pub layout: Option<LayoutId>,
    /// It is a class without its virtual bases.
    pub is_base: bool,
    pub size: u64,
    pub align: u64,
    pub kind: Kind,
    pub memory: Memory,
    /// Tells apart a library's parts that are laid out alike, but allocated or ordered differently.
    pub notes: Vec<String>,
}

/// Where a container's storage, or a `Storage`, comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    New,
    NewArray,
    Malloc,
    Tracked,
    Eigen {
        is_aligned: bool,
    },
    /// Any object of this type will do.
    Allocator(LayoutId),
    Stateful,
}

pub enum Kind {
    /// Bytes without pointers. Those outside `data` are padding.
    Plain {
        data: Vec<Range<u64>>,
    },
    /// Raw, or a reference. No pointee is `void`.
    Pointer(Option<TypeId>, Extent),
    CodePointer,
    VtablePointer,
    Array {
        element: TypeId,
        count: u64,
    },
    /// An array of which its member's `count` elements are live. A flexible one has no capacity.
    Elements {
        element: TypeId,
        capacity: u64,
    },
    Record(Record),
    /// Of a `shared_ptr` or a `weak_ptr`.
    Control {
        is_weak: bool,
        is_libcxx: bool,
    },
    /// Arrives null or empty.
    Skipped(TypeId),
    /// The same type without its hook.
    Hooked(TypeId),
    /// Owns as many elements as its member's `count` says.
    Storage(TypeId),
    /// The pointers and sizes of a container, in a layout that libdclib knows.
    Core(Core),
    /// Only a hook can copy it.
    Unknown(Problem),
}

/// What is known of how much a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Unknown,
    Single,
    /// By its member's `count`.
    Counted,
    Terminated,
    NewArray,
    /// Nothing of its own: it is an iterator's place in a container.
    Position,
}

#[derive(Default)]
pub struct Record {
    pub members: Vec<Member>,
    pub bit_fields: Vec<BitField>,
    /// Its plain members describe its pointers, so a hook must see none of them.
    pub is_managed: bool,
    /// Holds in every sound object.
    pub requires: Option<Expr>,
    pub form: Form,
}

/// What a library's record is, beyond its members.
#[derive(Default)]
pub enum Form {
    #[default]
    Ordinary,
    Ruled(stored::Rule),
    /// Its first member is the pointer.
    Shared {
        is_weak: bool,
        is_libcxx: bool,
    },
    /// Each value of the tag has the index of its member.
    Sum {
        tag_offset: u64,
        tag_size: u64,
        alternatives: Vec<Option<usize>>,
    },
}

/// What a member is, beyond its type. Copying does not depend on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Field,
    Base,
    VirtualBase,
    /// An iterator's comes with its container's element, if that is known.
    Pointer(stored::Role, Option<TypeId>),
}

pub struct Member {
    /// Empty for what users do not name: bases, anonymous members and a library's parts.
    pub name: String,
    /// What generated code calls it.
    pub label: String,
    pub offset: u64,
    pub ty: TypeId,
    pub location: Option<Location>,
    /// Of its elements, for the kinds that need one.
    pub count: Option<Expr>,
    /// It is copied only if this holds.
    pub when: Option<Expr>,
    /// Its annotations, as written.
    pub notes: String,
    /// Where its value is read, which for a capacity is the size.
    pub source_offset: u64,
    pub meaning: Meaning,
}

impl Member {
    pub fn hidden(label: &str, offset: u64, ty: TypeId) -> Self {
        let (name, label) = (String::new(), label.into());
        Self {
            name,
            label,
            offset,
            ty,
            location: None,
            count: None,
            when: None,
            notes: String::new(),
            source_offset: offset,
            meaning: Meaning::Field,
        }
    }

    pub fn meaning(self, meaning: Meaning) -> Self {
        Self { meaning, ..self }
    }
}

pub struct BitField {
    pub name: String,
    pub bits: Range<u64>,
    pub is_signed: bool,
}

pub struct Core {
    pub kind: CoreKind,
    pub is_libcxx: bool,
    pub element: TypeId,
    pub keys: Option<Keys>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoreKind {
    Unique,
    Vector,
    Range,
    BitVector,
    String,
    Deque,
    List,
    ForwardList,
    Tree,
    Hash { is_cached: bool },
    Path,
}

/// How a set or map finds its elements.
pub struct Keys {
    pub key: TypeId,
    /// The comparison or the hash.
    pub function: LayoutId,
    pub container: LayoutId,
    pub core_offset: u64,
    pub rule: KeyRule,
    /// It is an unordered multi container that compares its keys with `==`.
    pub has_runs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRule {
    /// The keys hold no addresses, so the copy's order and hashes are the original's.
    Unaffected,
    /// Likewise, and each is its own hash.
    IntegerHash {
        is_signed: bool,
    },
    /// The user's own function is run on the copy.
    Recheck,
    ByAddress {
        is_descending: bool,
    },
    /// They hold addresses, and generated code cannot name the function.
    Unchecked,
    HashedByAddress,
}

#[derive(Clone)]
pub struct Problem {
    pub code: Code,
    /// Completes "the field ...".
    pub cause: Cow<'static, str>,
    pub remedy: &'static str,
}

impl Type {
    /// What lies in it by value, with offsets. An array gives its first element.
    pub fn parts(&self) -> Vec<(u64, TypeId)> {
        match &self.kind {
            Kind::Array { element, .. }
            | Kind::Elements { element, .. }
            | Kind::Hooked(element)
            | Kind::Skipped(element) => vec![(0, *element)],
            Kind::Record(record) => {
                record.members.iter().map(|member| (member.offset, member.ty)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The type of the storage that it owns.
    pub fn owned(&self) -> Option<TypeId> {
        match self.kind {
            Kind::Storage(element) | Kind::Core(Core { element, .. }) => Some(element),
            _ => None,
        }
    }

    pub fn pointee(&self) -> Option<TypeId> {
        match self.kind {
            Kind::Pointer(pointee, _) => pointee,
            _ => None,
        }
    }

    /// Every type that copying it may lead to directly.
    pub fn successors(&self) -> impl Iterator<Item = TypeId> + use<> {
        self.parts().into_iter().map(|(_, part)| part).chain(self.owned()).chain(self.pointee())
    }
}

impl Index<TypeId> for Plan<'_> {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

impl<'p> Plan<'p> {
    pub fn new(program: &'p Program) -> Self {
        let lowered = lower::lower(program);
        let mut plan = Self {
            program,
            types: lowered.types,
            facts: Vec::new(),
            roots: Vec::new(),
            described: Described::default(),
            unions: lowered.unions,
            questions: lowered.probes,
        };
        keys::decide(&mut plan);
        plan.facts = facts::derive(&plan);
        plan.described = Described::new(&plan);
        plan.roots = reach::roots(&plan, &lowered.roots, &lowered.allocated);
        reach::add_classes(&mut plan, &lowered.classes, &lowered.allocated);
        reach::mark_used(&mut plan);
        plan
    }

    pub fn facts(&self, id: TypeId) -> &Facts {
        &self.facts[id.0]
    }

    pub fn ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        (0..self.types.len()).map(TypeId)
    }

    pub fn shape(&self, id: TypeId) -> Option<&'p Shape> {
        self[id].layout.map(|layout| &self.program[layout].shape)
    }

    /// Whether its objects start with a vtable pointer.
    pub fn is_dynamic(&self, id: TypeId) -> bool {
        self[id].layout.is_some_and(|layout| self.program.is_dynamic(layout))
    }

    /// Whether it is a union that an array of bytes fills, so that it may hold other objects.
    pub fn is_union_of_bytes(&self, id: TypeId) -> bool {
        let (program, ty) = (self.program, &self[id]);
        let is_bytes = |field: &Field| {
            let element = &program[program.without_extents(field.layout)];
            element.size == 1
                && element.signedness().is_some()
                && program[field.layout].size == ty.size
        };
        let record = ty.layout.and_then(|layout| program[layout].record());
        matches!(ty.kind, Kind::Plain { .. })
            && record.is_some_and(|record| record.fields.iter().any(is_bytes))
    }

    /// The last member of a record that ends with a flexible array.
    pub fn flexible_member(&self, id: TypeId) -> Option<&Member> {
        lower::flexible_member(&self.types, id)
    }

    /// Whether a root of one of these roles, or a pointer that it reaches, may lead to the class.
    fn may_lead_to(&self, class: LayoutId, roles: &[Role]) -> bool {
        self.roots.iter().filter(|root| roles.contains(&root.role)).any(|root| {
            let is_base = |id: &TypeId| {
                self[*id].layout.is_some_and(|base| self.program.derives_from(class, base))
            };
            root.dynamic_types.iter().any(is_base)
        })
    }

    pub fn may_be_read(&self, class: LayoutId) -> bool {
        self.may_lead_to(class, &[Role::Read, Role::Restore])
    }

    pub fn may_be_restored(&self, class: LayoutId) -> bool {
        self.may_lead_to(class, &[Role::Restore])
    }

    pub fn may_be_written(&self, class: LayoutId) -> bool {
        self.may_lead_to(class, &[Role::Write, Role::Hook])
    }

    pub fn may_be_pointed_to(&self, class: LayoutId) -> bool {
        self.may_be_read(class) || self.may_be_written(class)
    }

    /// The types in the containers that lie in it, at any depth.
    pub fn owned_by(&self, id: TypeId) -> Vec<TypeId> {
        let (mut pending, mut seen, mut found) = (vec![(id, false)], HashSet::new(), Vec::new());
        while let Some((id, is_owned)) = pending.pop() {
            if seen.insert((id, is_owned)) {
                found.extend(is_owned.then_some(id));
                pending.extend(self[id].parts().into_iter().map(|(_, part)| (part, is_owned)));
                pending.extend(self[id].owned().map(|element| (element, true)));
            }
        }
        found
    }

    /// What the plan still lacks that a further parse could give.
    pub fn probes(&self) -> Vec<Probe> {
        let used = self.ids().filter(|&id| self.facts(id).is_used).filter_map(|id| self[id].layout);
        let probes = used.map(|layout| &self.program[layout]).flat_map(|layout| {
            let name = layout.names.nameable().map(|name| name.text.clone());
            let is_uninstantiated = matches!(layout.shape, Shape::Incomplete { is_template: true });
            let vtable = layout.record().and_then(|record| record.vtable.as_ref());
            [
                name.clone().filter(|_| is_uninstantiated).map(Probe::Instantiate),
                name.clone().filter(|name| layout.has_hook && name.contains('<')).map(Probe::Hook),
                name.filter(|_| vtable.is_some_and(|vtable| vtable.symbol.is_none()))
                    .map(Probe::Mangle),
            ]
        });
        probes.flatten().chain(self.questions.iter().cloned()).collect()
    }

    /// Marks each type from which `edges` lead to one that `is_seed`.
    fn leading_to<I: Iterator<Item = TypeId>>(
        &self,
        is_seed: impl Fn(&Type) -> bool,
        edges: impl Fn(&Type) -> I,
    ) -> Vec<bool> {
        let mut predecessors = vec![Vec::new(); self.types.len()];
        for id in self.ids() {
            edges(&self[id]).for_each(|next| predecessors[next.0].push(id));
        }
        let mut marked = vec![false; self.types.len()];
        let mut pending: Vec<_> = self.ids().filter(|&id| is_seed(&self[id])).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut marked[id.0], true) {
                pending.append(&mut predecessors[id.0]);
            }
        }
        marked
    }
}
