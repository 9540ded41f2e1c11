//! What each byte of each type means to a snapshot.
//!
//! `lower` turns layouts into the few kinds below, asking `models` about library types. `facts`
//! and `keys` work out what follows from them, and `reach` what each root needs.

mod facts;
mod fingerprint;
mod keys;
mod local;
mod lower;
mod models;
mod reach;

pub use facts::Facts;
pub use local::{Clue, clues};
pub use reach::Root;

use crate::{
    diagnostic::{Code, Location},
    layout::{LayoutId, Program, Shape},
};
use std::ops::{Index, Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub usize);

pub struct Plan<'p> {
    pub program: &'p Program,
    pub types: Vec<Type>,
    /// By type id.
    pub facts: Vec<Facts>,
    pub roots: Vec<Root>,
}

/// One layout may give several types: a pointer has one for each field, so that reports name it.
pub struct Type {
    pub name: String,
    /// `None` for a part of a library type.
    pub layout: Option<LayoutId>,
    pub size: u64,
    pub align: u64,
    pub kind: Kind,
}

pub enum Kind {
    /// Bytes without pointers. Those outside `data` are padding.
    Plain {
        data: Vec<Range<u64>>,
    },
    /// Raw, or a reference. No pointee is `void`.
    Pointer(Option<TypeId>),
    CodePointer,
    VtablePointer,
    Array {
        element: TypeId,
        count: u64,
    },
    Record(Record),
    /// The same type without its hook.
    Hooked(TypeId),
    /// Owns as many elements as its member's `count` says.
    Storage(TypeId),
    /// The pointers and sizes of a container, in a layout that libdclib knows.
    Core(Core),
    /// Only a hook can copy it.
    Unknown(Problem),
}

#[derive(Default)]
pub struct Record {
    pub members: Vec<Member>,
    pub bit_fields: Vec<BitField>,
    /// Its plain members describe its pointers, so a hook must see none of them.
    pub is_managed: bool,
}

pub struct Member {
    /// Empty for what users do not name: bases, anonymous members and a library's parts.
    pub name: String,
    /// What generated code calls it.
    pub label: String,
    pub offset: u64,
    pub ty: TypeId,
    pub location: Option<Location>,
    /// Of a `Kind::Storage`'s elements.
    pub count: Option<Expr>,
    /// Where its value is read, which for a capacity is the size.
    pub source_offset: u64,
}

impl Member {
    pub fn hidden(label: &str, offset: u64, ty: TypeId) -> Self {
        let (name, label) = (String::new(), label.into());
        Self { name, label, offset, ty, location: None, count: None, source_offset: offset }
    }
}

pub struct BitField {
    pub name: String,
    pub bits: Range<u64>,
}

/// A signed 64-bit value, worked out from the enclosing record.
#[derive(Clone, Debug)]
pub enum Expr {
    Constant(i64),
    Field { offset: u64, size: u64, is_signed: bool },
    Binary(Box<Expr>, Operator, Box<Expr>),
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    Multiply,
    NotEqual,
}

impl Expr {
    pub fn with(self, operator: Operator, right: Self) -> Self {
        Self::Binary(Box::new(self), operator, Box::new(right))
    }
}

pub struct Core {
    pub kind: CoreKind,
    pub element: TypeId,
    pub keys: Option<Keys>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoreKind {
    Unique,
    Vector,
    GnuBitVector,
    GnuString,
    GnuDeque,
    GnuList,
    ForwardList,
    GnuTree,
    GnuHash { is_cached: bool },
}

/// How a set or map finds its elements.
pub struct Keys {
    pub key: TypeId,
    /// The comparison or the hash.
    pub function: LayoutId,
    pub container: LayoutId,
    pub core_offset: u64,
    pub rule: KeyRule,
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
    pub cause: &'static str,
    pub remedy: &'static str,
}

impl Type {
    /// What lies in it by value, with offsets. An array gives its first element.
    pub fn parts(&self) -> Vec<(u64, TypeId)> {
        match &self.kind {
            Kind::Array { element, .. } | Kind::Hooked(element) => vec![(0, *element)],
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
            Kind::Pointer(pointee) => pointee,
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
        let mut plan = Self { program, types: lowered.types, facts: Vec::new(), roots: Vec::new() };
        keys::decide(&mut plan);
        plan.facts = facts::derive(&plan);
        plan.roots = reach::roots(&plan, &lowered.roots, &lowered.allocated);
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

    /// Constant expressions that make the compiler instantiate what the program itself does not:
    /// templates that it only points to, and hook templates, whose bodies hold more roots.
    pub fn probes(&self) -> Vec<String> {
        let used = self.ids().filter(|&id| self.facts(id).is_used).filter_map(|id| self[id].layout);
        let probes = used.map(|layout| &self.program[layout]).filter_map(|layout| {
            let name = &layout.names.nameable()?.text;
            match layout.shape {
                Shape::Incomplete { is_template: true } => Some(format!("sizeof({name})")),
                _ if layout.has_hook && name.contains('<') => {
                    Some(format!("&::hpvm::detail::call_hook<{name}>"))
                }
                _ => None,
            }
        });
        probes.collect()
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
