//! The few kinds that every type is lowered to.

use super::expression::Expr;
use crate::{
    base::diagnostic::{Code, Location},
    generate::layout::{Hidden, LayoutId, Program, Statement},
};
use hpvm_format::schema::{self as stored, ControlLibrary, Library};

use std::{borrow::Cow, ops::Range};
pub use stored::Shape as ContainerShape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub usize);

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
    pub contents: Contents,
}

/// What is known of a field's plain data beyond its type.
#[derive(Clone, PartialEq, Eq)]
pub enum Contents {
    AsDeclared,
    /// The user has said that it holds no address.
    Plain,
    /// It counts only for a type that is all plain data.
    Hides(Hidden),
}

/// Where a container's storage, or a `Storage`, comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    New,
    Tracked,
    /// Where Eigen gets a dense matrix's coefficients.
    Eigen {
        is_aligned: bool,
    },
    /// Where it gets a sparse matrix's arrays that have an element for each row or column.
    SparseOuter,
    /// Where it gets those that have one for each entry.
    SparseInner,
    /// Any object of this type will do.
    Allocator(LayoutId),
    Stateful,
    /// The type's notes name the function that frees, and the one that allocates.
    Functions,
}

pub enum Kind {
    /// Bytes without pointers. Those outside `data` are padding.
    Plain {
        data: Vec<Range<u64>>,
    },
    /// Raw, or a reference. No pointee is `void`.
    Pointer(Option<TypeId>, Extent),
    /// To a function, a member function, a `type_info`, or a global if it is `HPVM_BY_NAME`.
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
        /// A library keeps the count right. So it needs no check, and plain elements leave the array plain.
        is_library: bool,
    },
    Record(Record),
    /// Of a `shared_ptr` or a `weak_ptr`.
    Control {
        is_weak: bool,
        library: ControlLibrary,
    },
    /// A pointer that leads this far from itself, in the same object.
    Inside(i64),
    /// Arrives null or empty.
    Skipped(TypeId),
    /// The same type without its hook.
    Hooked(TypeId),
    /// Owns as many elements as its member's `count` says.
    Storage(TypeId),
    /// A container's header, in a layout that `hpvm_format::containers` has.
    Container(Container),
    /// Room for an object that is built from its `form`. One of the library's is zero if it is left out.
    Rebuilt {
        form: TypeId,
        is_optional: bool,
    },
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
    /// As `Unknown`, but it counts bytes from itself. One value stands for null.
    Relative {
        null: u8,
    },
}

#[derive(Default)]
pub struct Record {
    pub members: Vec<Member>,
    pub bit_fields: Vec<BitField>,
    /// Its plain members describe its pointers, so a hook must see none of them.
    pub is_managed: bool,
    /// Holds in every sound object.
    pub requires: Option<Expr>,
    /// What an original must meet to be copied, each with what to say of a field that does not.
    pub premises: Vec<(Expr, String)>,
    pub form: Form,
    /// A model's flat set or map has this comparison, and its elements start with this key.
    pub sorted: Option<(LayoutId, TypeId)>,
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
        library: ControlLibrary,
    },
    /// The form of this `Rebuilt` type. A pointer to the object comes before its one member.
    Stored(TypeId),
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
    /// The integer that its copy holds, if that is worked out.
    pub value: Option<Expr>,
    /// What a model tells `restore` of it.
    pub statement: Option<Statement>,
    pub meaning: Meaning,
    /// The user's field that it is: its record, and its index there.
    pub field: Option<(LayoutId, usize)>,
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
            value: None,
            statement: None,
            meaning: Meaning::Field,
            field: None,
        }
    }

    pub fn meaning(self, meaning: Meaning) -> Self {
        Self { meaning, ..self }
    }
}

pub struct BitField {
    pub name: String,
    pub bits: Range<u64>,
    /// The program converts it to or from a pointer.
    pub may_be_address: bool,
    pub is_signed: bool,
}

pub struct Container {
    pub shape: ContainerShape,
    pub library: Library,
    pub element: TypeId,
    pub keys: Option<Keys>,
}

/// How a set or map finds its elements.
pub struct Keys {
    pub key: TypeId,
    /// The comparison or the hash.
    pub function: LayoutId,
    pub container: LayoutId,
    pub header_offset: u64,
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
    /// A reader must link it again.
    HashedByAddress,
    /// Its function may reach a rebuilt object, so only a reader can run that.
    Rebuilt,
}

/// A set, a map or a hash table whose order the program's own code or an address decides.
pub struct Ordered {
    /// The whole container.
    pub ty: TypeId,
    pub layout: LayoutId,
    /// The comparison or the hash.
    pub function: LayoutId,
    /// Where the function lies, if it has any data.
    pub state_offset: Option<u64>,
    /// A flat container has a vector of keys, and perhaps then one of values.
    pub headers: Vec<u64>,
    /// How many bytes at the start of each element are its key, if a model has said so.
    pub key_size: Option<u64>,
    pub is_unique: bool,
    /// The library's comparison of addresses, which follows none of them.
    pub is_by_address: bool,
    /// Its writer must sort it.
    pub is_flat_with_addresses: bool,
    /// It is a hash table, and its keys hold addresses.
    pub hashes_addresses: bool,
    /// It is a `priority_queue`.
    pub is_heap: bool,
    /// As for `KeyRule::Rebuilt`.
    pub needs_rebuilt: bool,
    /// Its order is the same in every process, and only a migration can upset it.
    pub is_for_migration: bool,
    pub access: Access,
}

/// How generated code gets at the container's type.
pub enum Access {
    Named,
    /// From the types of these roots, by index.
    Through(Vec<(usize, Vec<Step>)>),
    Unreachable,
    /// A snapshot cannot tell its function from another's.
    Ambiguous,
    /// It is flat, and its elements are not in vectors.
    NotInVectors,
    /// Its function reads this global, which a reader may not have filled yet.
    ReadsTable(String),
}

#[derive(Clone)]
pub enum Step {
    Field(String),
    Argument(usize),
    /// To an array's element, or a pointer's target.
    Inner,
}

#[derive(Clone)]
pub struct Problem {
    pub code: Code,
    /// Completes "the field ...".
    pub cause: Cow<'static, str>,
    pub remedy: &'static str,
}

impl Memory {
    /// `void` stands for a library's default allocator.
    pub fn of(program: &Program, allocator: LayoutId) -> Self {
        match program[allocator].names.stable.split('<').next() {
            Some("std::allocator" | "void") => Self::New,
            Some("DeepCopyAlloc") => Self::Tracked,
            Some("std::pmr::polymorphic_allocator") => Self::Allocator(allocator),
            _ if program.is_empty(allocator) => Self::Allocator(allocator),
            _ => Self::Stateful,
        }
    }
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

    pub fn hiding_bit_fields(&self) -> impl Iterator<Item = &BitField> {
        let record = if let Kind::Record(record) = &self.kind { Some(record) } else { None };
        record
            .into_iter()
            .flat_map(|record| &record.bit_fields)
            .filter(|field| field.may_be_address)
    }

    pub(super) fn hidden(&self) -> Option<&Hidden> {
        match &self.contents {
            Contents::Hides(hidden) if self.size > 0 => Some(hidden),
            _ => None,
        }
    }

    /// The type of the storage that it owns.
    pub fn owned(&self) -> Option<TypeId> {
        match self.kind {
            Kind::Storage(element)
            | Kind::Container(Container { element, .. })
            | Kind::Rebuilt { form: element, .. } => Some(element),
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

pub fn plain(size: u64) -> Kind {
    Kind::Plain { data: Some(0..size).filter(|_| size > 0).into_iter().collect() }
}

pub fn flexible_member(types: &[Type], id: TypeId) -> Option<&Member> {
    let Kind::Record(record) = &types[id.0].kind else { return None };
    record
        .members
        .iter()
        .find(|member| matches!(types[member.ty.0].kind, Kind::Elements { capacity: 0, .. }))
}
