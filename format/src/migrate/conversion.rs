//! What is done to an object of one stored type, to make one of the reader's. `plan` works that out, and
//! `run` does it.

use super::{changes::Change, enums::Renumbering, numbers::Scalar};
use crate::{
    Cause,
    schema::{Container, ControlLibrary, Expr, Library, Role, TypeId},
    validate::Checker,
};
use std::{
    cell::Cell,
    ops::{Index, Range},
    rc::Rc,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub u32);

/// All the conversions for the snapshots that have one description.
pub struct Plan {
    pub checker: Checker,
    pub conversions: Vec<Conversion>,
    /// The root is found as a pointer's target is.
    pub root: Pointer,
    /// For a block of bytes, and then for one of each used type, unless its pointer says otherwise.
    pub blocks: Vec<Id>,
    /// Some pointer may lead into a container's storage.
    pub has_pointers: bool,
    /// A `unique_ptr` that owns a block may lie in what is dropped.
    pub may_drop_owners: bool,
    /// The conversions of the root, and of the classes that its pointers may lead to.
    pub entries: Vec<Id>,
}

#[derive(Default)]
pub struct Conversion {
    /// `None` for a default value, and for bytes.
    pub old: Option<TypeId>,
    /// `None` for bytes.
    pub new: Option<TypeId>,
    pub old_size: usize,
    pub new_size: usize,
    pub align: usize,
    /// One for each part, by which pointers into it are followed.
    pub steps: Vec<Step>,
    /// The same, with the small parts' own steps in their place.
    pub program: Vec<Step>,
    pub bases: Vec<Base>,
    /// The stored bytes that go nowhere.
    pub dropped: Vec<Range<usize>>,
    /// Its flexible array's offset and element size: as stored, and here.
    pub tail: Option<[(usize, usize); 2]>,
    /// Copying its bytes is all there is to do.
    pub is_verbatim: bool,
    /// Each part stays at its offset and keeps its type.
    pub keeps_places: bool,
    /// Of itself, and after planning of all that it holds.
    pub effect: Effect,
    pub changes: Vec<Change>,
    pub links: Vec<Link>,
    pub problem: Option<Problem>,
    /// The index of a link that leads to a problem.
    pub blocked_by: Option<usize>,
}

/// What becomes of an object's worth as a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect(u8);

impl Effect {
    pub const NONE: Self = Self(0);
    /// It has other bytes or addresses.
    pub const ALTERS: Self = Self(1);
    /// Two that differed may have become equal.
    pub const LOSES: Self = Self(1 | 2);
    pub const RENUMBERS: Self = Self(1 | 4);

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// Another conversion that one needs.
pub struct Link {
    /// The step of a path that leads there.
    pub label: String,
    pub to: Id,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkKind {
    Holds,
    Points,
    /// To a polymorphic class. Only an object of that very class meets its problem.
    MayPoint,
}

pub struct Problem {
    pub cause: Cause,
    /// It goes on from the object's path.
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Base {
    pub from: usize,
    pub to: usize,
    pub old: TypeId,
    pub new: TypeId,
}

#[derive(Clone)]
pub struct Step {
    pub from: usize,
    pub to: usize,
    /// How many stored bytes it is for.
    pub len: usize,
    pub action: Action,
}

/// The new object starts as zeros.
#[derive(Clone)]
pub enum Action {
    Copy,
    Number(Rc<Number>),
    Part(Id),
    Array {
        element: Id,
        count: usize,
        /// How many elements the new array has from here on.
        room: usize,
    },
    /// An array of bytes that is now shorter, which an object that fills it will be built in.
    Shrunk {
        had: usize,
        room: usize,
    },
    /// The live elements of an array whose record counts them.
    Elements {
        element: Id,
        capacity: usize,
    },
    Dependent(Rc<Dependent>),
    Sum(Rc<Sum>),
    Text(Text),
    Collection(Rc<Collection>),
    Pointer(Rc<Pointer>),
    Code {
        old: TypeId,
        new: TypeId,
    },
    /// With the conversion of its stored form.
    Rebuilt(Id),
    Vtable {
        class: u32,
        distance: u32,
    },
    Inside(i64),
    Constant(Rc<[u8]>),
    /// A null slot.
    Null,
    Initial(Rc<FromPrototype>),
    /// It marks a sorted vector or a heap.
    Keys(Rc<Keys>),
}

pub struct Number {
    pub old: Scalar,
    pub new: Scalar,
    pub rule: NumberRule,
    /// Of a bit-field, which no offset names.
    pub field: Option<String>,
    /// For messages.
    pub type_names: [String; 2],
}

pub enum NumberRule {
    Exact,
    Enum(Renumbering),
    /// A duration's count is multiplied by the first and divided by the second.
    Scale(i128, i128),
}

/// What a record's other fields say of one of its members.
#[derive(Clone, Default)]
pub struct Conditions {
    /// Of the member in the record.
    pub offset: usize,
    pub when: Option<Expr>,
    pub count: Option<Expr>,
}

pub struct Dependent {
    /// `None` for a default value.
    pub old: Option<Conditions>,
    pub new: Conditions,
    pub member: Id,
    /// The new conditions are not known to give what the old ones did.
    pub is_checked: Cell<bool>,
}

pub struct Sum {
    /// The offset and the size of each side's tag. Without an old one, the first alternative is taken.
    pub old_tag: Option<(usize, usize)>,
    pub new_tag: (usize, usize),
    /// By the old tag: the new one, and the step for the value. An error goes on from the path.
    pub alternatives: Vec<Result<(usize, Option<Step>), String>>,
}

#[derive(Clone, Copy)]
pub struct Text {
    /// `None` for an empty one.
    pub old: Option<Library>,
    pub new: Library,
    pub is_path: bool,
    pub character: Id,
    pub unit: usize,
    /// Of its storage.
    pub align: usize,
    pub keeps_alignment: bool,
}

/// How one side holds a collection's elements. The offsets count from the collection's start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeper {
    Container {
        header: usize,
        container: Container,
        load_factor: Option<usize>,
    },
    /// A `Storage`, with a size of its own or with its record's.
    Storage {
        pointer: usize,
        size: Option<usize>,
    },
    Array {
        count: usize,
    },
    /// It has no elements.
    Nothing,
}

pub struct Collection {
    pub old: Keeper,
    pub new: Keeper,
    pub element: Id,
    /// What the new allocator may promise.
    pub align: usize,
    /// Its storage may have been aligned beyond its elements, and stays so.
    pub keeps_alignment: bool,
    pub keys: Option<Keys>,
}

/// A container whose elements are in the order of their keys.
pub struct Keys {
    pub container: TypeId,
    pub key: Id,
    /// It has the same kind of order as it had, and by the same function.
    pub has_same_function: bool,
    /// Its function is known to order numbers by their values.
    pub is_numeric: bool,
    pub is_flat: bool,
    /// It follows from all that a key holds.
    pub reordering: Cell<Option<Reordering>>,
}

/// The reader's own function must put a container in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reordering {
    /// Otherwise it is left as it is, if the reader has no function for it.
    pub is_required: bool,
    pub may_have_equal_keys: bool,
}

/// How one side holds a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Raw(Role),
    /// A `unique_ptr` whose object is no block.
    Unique,
    Shared {
        is_weak: bool,
        library: ControlLibrary,
    },
}

pub struct Pointer {
    pub old: Hold,
    pub new: Hold,
    /// `None` for `void`.
    pub old_target: Option<TypeId>,
    pub new_target: Option<TypeId>,
    /// If both sides have a target.
    pub target: Option<Id>,
    /// A block of the stored target's type is converted by `target`, since it cannot be of another class.
    pub decides: bool,
}

/// A snapshot of what the program's own code makes.
pub struct Prototype {
    pub bytes: Vec<u8>,
    pub plan: Plan,
}

pub struct FromPrototype {
    pub prototype: Rc<Prototype>,
    /// Of those that copy its root, the ones for this field.
    pub steps: Vec<Step>,
    /// Of the field in that root.
    pub offset: usize,
}

impl Index<Id> for Plan {
    type Output = Conversion;

    #[inline(always)]
    fn index(&self, id: Id) -> &Conversion {
        &self.conversions[id.0 as usize]
    }
}

impl Step {
    pub fn new((from, to): (usize, usize), len: usize, action: Action) -> Self {
        Self { from, to, len, action }
    }

    /// One that reads nothing.
    pub fn at(to: usize, action: Action) -> Self {
        Self { from: 0, to, len: 0, action }
    }
}

impl Problem {
    pub fn new(text: impl Into<String>) -> Self {
        Self { cause: Cause::WrongType, text: text.into() }
    }
}

impl Number {
    pub fn is_identity(&self) -> bool {
        self.old == self.new && matches!(self.rule, NumberRule::Exact)
    }
}

impl Conversion {
    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        self.problem.is_some() || self.blocked_by.is_some()
    }

    /// How many objects a stored block of `len` bytes has, and how many bytes they take here.
    pub fn extent(&self, len: usize, is_open_ended: bool) -> (usize, usize) {
        match self.tail {
            Some([(from, old_size), (to, new_size)]) => {
                let room = len.saturating_sub(from) / old_size.max(1);
                (1, room.saturating_mul(new_size).saturating_add(to).max(self.new_size))
            }
            None if is_open_ended || len == self.old_size => (1, self.new_size),
            None => {
                let count = len / self.old_size.max(1);
                (count, count.saturating_mul(self.new_size))
            }
        }
    }
}
