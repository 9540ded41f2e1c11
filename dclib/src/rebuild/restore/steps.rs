//! What must be done to a copy of each type's bytes to make it an object of the new graph.
#![forbid(unsafe_code)]

use super::allocation::Choice;
use crate::types::revival::MemoryFunction;
use hpvm_format::{
    WORD,
    schema::{Container, Expr, Hashes, Kind, Library, Member, Role, Rule, Schema, Shape, TypeId},
    value::is_library,
};
use std::{cell::OnceCell, rc::Rc};

/// A longer list is called, not copied into its users.
const MAX_INLINED: usize = 16;

pub type Steps = Rc<[Step]>;

#[derive(Clone)]
pub struct Step {
    pub offset: usize,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    /// The three commonest containers run without a call.
    Vector(Rc<Storage>),
    String(Rc<Storage>, Library),
    Unique(Rc<Storage>),
    Container(Rc<Storage>, Container),
    Pointer(Pointer),
    Shared(TypeId),
    Relative(Pointer, Role),
    /// A pointer that leads this far from itself.
    Inside(isize),
    Array {
        element: TypeId,
        count: usize,
    },
    /// The object needs more once the graph is whole.
    Note(TypeId),
    /// The rest depend on the values around them.
    Varying(Rc<Varying>),
}

pub enum Varying {
    When(Expr, Steps),
    /// What a model relies on, and a change in a view may have undone.
    Requires(Expr),
    Sum {
        tag_offset: usize,
        tag_size: usize,
        alternatives: Vec<Steps>,
    },
    /// A member of the record, with the count that the record gives it.
    Counted {
        offset: usize,
        count: Expr,
        what: Counted,
    },
}

pub enum Counted {
    Storage(Storage),
    /// A flexible array has no capacity.
    Elements {
        element: TypeId,
        capacity: usize,
    },
    /// With the offset of the pointer that its count is the distance to.
    Pointer(Pointer, Option<usize>),
}

/// What one type of container owns.
pub struct Storage {
    pub container: TypeId,
    pub element: TypeId,
    pub element_size: usize,
    /// It is filled when storage is first needed, since an empty container needs no allocator.
    pub chosen: OnceCell<Chosen>,
}

pub struct Chosen {
    /// By `Part`.
    pub choices: [Choice; 3],
    /// The allocator of all three, if that is plain `new`.
    pub usual: Option<MemoryFunction>,
    pub has_steps: bool,
    /// The offset of an element's first step that may lead to more storage.
    pub first_owner: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Pointer {
    pub may_be_end: bool,
    pub is_owner: bool,
    /// The snapshot lists it, unless it is untracked.
    pub is_slot: bool,
    /// The type of array that a view may have moved it to the end of, which leaves no mark.
    pub moves_in: Option<TypeId>,
}

impl Pointer {
    pub const SHARED: Self =
        Self { may_be_end: true, is_owner: false, is_slot: true, moves_in: None };

    fn of(schema: &Schema, target: Option<TypeId>, role: Role) -> Self {
        let is_raw = matches!(role, Role::Plain | Role::End);
        Self {
            may_be_end: is_raw || matches!(role, Role::Node(_) | Role::Position),
            is_owner: matches!(role, Role::Owner | Role::ArrayOwner),
            is_slot: true,
            moves_in: target.filter(|&ty| is_raw && !matches!(schema[ty].kind, Kind::Byte { .. })),
        }
    }
}

/// By type. A `Checker` has accepted the schema, so its types nest to a small depth.
pub fn compile(schema: &Schema) -> Vec<Steps> {
    let mut compiler = Compiler { schema, done: vec![None; schema.types.len()] };
    schema.ids().map(|id| compiler.steps(id)).collect()
}

struct Compiler<'a> {
    schema: &'a Schema,
    done: Vec<Option<Steps>>,
}

fn step(offset: usize, action: Action) -> Step {
    Step { offset, action }
}

fn varying(what: Varying) -> Step {
    step(0, Action::Varying(Rc::new(what)))
}

impl Compiler<'_> {
    /// It recurses on how types nest.
    fn steps(&mut self, id: TypeId) -> Steps {
        if let Some(steps) = &self.done[id.index()] {
            return steps.clone();
        }
        let steps: Steps = self.compile(id).into();
        self.done[id.index()] = Some(steps.clone());
        steps
    }

    fn storage(&self, container: TypeId, element: TypeId) -> Storage {
        let element_size = self.schema[element].size;
        Storage { container, element, element_size, chosen: OnceCell::new() }
    }

    fn compile(&mut self, id: TypeId) -> Vec<Step> {
        let (schema, note) = (self.schema, step(0, Action::Note(id)));
        match schema[id].kind {
            Kind::Pointer { target, role: role @ Role::Relative { .. } } => {
                let pointer =
                    Pointer { is_slot: false, ..Pointer::of(schema, target, Role::Plain) };
                vec![step(0, Action::Relative(pointer, role))]
            }
            Kind::Pointer { target, role } => {
                vec![step(0, Action::Pointer(Pointer::of(schema, target, role)))]
            }
            Kind::Shared { .. } => vec![step(0, Action::Shared(id))],
            Kind::Inside { distance } => vec![step(0, Action::Inside(distance as isize))],
            Kind::Array { element, count } if !self.steps(element).is_empty() => {
                vec![step(0, Action::Array { element, count })]
            }
            Kind::Container(own) => {
                let storage = Rc::new(self.storage(id, own.element));
                let rebuild = step(
                    0,
                    match own.shape {
                        Shape::Vector => Action::Vector(storage),
                        Shape::String => Action::String(storage, own.library),
                        Shape::Unique => Action::Unique(storage),
                        _ => Action::Container(storage, own),
                    },
                );
                match own.shape {
                    Shape::Tree { .. } | Shape::Hash { hashes: Hashes::Unknown, .. } => {
                        vec![note, rebuild]
                    }
                    _ => vec![rebuild],
                }
            }
            Kind::Sum(ref sum) => {
                let alternative = |own: &Option<Member>| -> Steps {
                    own.as_ref().map_or(Vec::new(), |own| self.inlined(own)).into()
                };
                let alternatives: Vec<_> = sum.alternatives.iter().map(alternative).collect();
                if alternatives.iter().all(|steps| steps.is_empty()) {
                    return Vec::new();
                }
                let (tag_offset, tag_size) = (sum.tag_offset, sum.tag_size);
                vec![varying(Varying::Sum { tag_offset, tag_size, alternatives })]
            }
            Kind::Record(ref record) => {
                let is_noted = matches!(record.rule, Some(Rule::NoResource | Rule::LoadFactor(_)));
                let members =
                    record.members.iter().flat_map(|own| self.member(&record.members, own));
                let requires = record.requires.clone().filter(|_| !is_library(&schema[id]));
                let check = requires.map(|own| varying(Varying::Requires(own)));
                is_noted.then_some(note).into_iter().chain(check).chain(members).collect()
            }
            _ => Vec::new(),
        }
    }

    fn inlined(&mut self, &Member { offset, ty, .. }: &Member) -> Vec<Step> {
        let steps = self.steps(ty);
        if steps.len() > MAX_INLINED {
            return vec![step(offset, Action::Array { element: ty, count: 1 })];
        }
        steps.iter().map(|own| step(offset + own.offset, own.action.clone())).collect()
    }

    fn member(&mut self, siblings: &[Member], member: &Member) -> Vec<Step> {
        let counted = |count: &Expr, what| {
            vec![varying(Varying::Counted { offset: member.offset, count: count.clone(), what })]
        };
        let steps = match (&self.schema[member.ty].kind, &member.count) {
            (&Kind::Storage { element, .. }, Some(count)) => {
                counted(count, Counted::Storage(self.storage(member.ty, element)))
            }
            (&Kind::Elements { element, capacity }, Some(count))
                if !self.steps(element).is_empty() =>
            {
                counted(count, Counted::Elements { element, capacity })
            }
            (&Kind::Pointer { target, role }, Some(count)) => {
                let pointer = Pointer::of(self.schema, target, role);
                counted(count, Counted::Pointer(pointer, self.end_of(siblings, member, count)))
            }
            _ => self.inlined(member),
        };
        match &member.when {
            Some(when) if !steps.is_empty() => {
                vec![varying(Varying::When(when.clone(), steps.into()))]
            }
            _ => steps,
        }
    }

    fn end_of(&self, siblings: &[Member], member: &Member, count: &Expr) -> Option<usize> {
        let reads = |own: &Member| count.fields().any(|field| field == (own.offset, WORD));
        let is_end = |other: &&Member| {
            matches!(self.schema[other.ty].kind, Kind::Pointer { role: Role::End, .. })
                && other.when == member.when
                && reads(other)
        };
        reads(member).then(|| siblings.iter().find(is_end)).flatten().map(|end| end.offset)
    }
}
