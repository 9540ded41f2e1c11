//! The description of types that a snapshot carries.
//!
//! These definitions are the format: `postcard` writes fields in this order, and variants by their
//! position. Changing either needs a new version, and adding a variant at the end does not.

mod canonical;
mod declared;
mod details;
mod difference;
mod eigen;
mod elsewhere;
mod expression;
mod history;
mod unmodelled;

pub use canonical::{Extract, class_id, fingerprint};
pub use declared::as_declared;
pub use details::{Closeness, Definition, detail};
pub use difference::{Likeness, check_same, is_same, likeness, with_own_models};
pub use elsewhere::elsewhere_note;
pub use expression::{Expr, Operator, Term};
pub use history::History;

pub(crate) use eigen::old_name;

use crate::{Refusal, Result, image::Image};
use serde::{Deserialize, Serialize};
use std::ops::Index;

/// The note of a container's header that an `HPVM_MODEL` states, and so is no standard library's.
pub const MODELLED: &str = "modelled";

/// Gives each definition what its encoding and comparison need.
macro_rules! encoded {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)] $item)*
    };
}
use encoded;

encoded! {
    /// What a snapshot's last part holds.
    pub struct Description {
        /// The root is the first.
        pub schema: Schema,
        /// The types that the tables of blocks and classes name.
        pub used: Vec<TypeId>,
    }

    #[derive(Default)]
    pub struct Schema {
        pub types: Vec<Type>,
    }

    #[derive(Copy, PartialOrd, Ord)]
    pub struct TypeId(pub u32);

    pub struct Type {
        /// Empty for a pointer or an array, which is named after its target, and for a part of a
        /// library type.
        pub name: String,
        pub size: usize,
        pub align: usize,
        pub kind: Kind,
        /// What else two programs must agree on, such as the virtual functions.
        pub notes: Vec<String>,
    }

    pub enum Kind {
        Bool,
        Integer { is_signed: bool },
        /// `char` and its kin, whose arrays may hold other objects.
        Byte { is_signed: bool },
        Float,
        /// Bits that mean nothing to the format.
        Opaque,
        /// Any bytes. Its members are only for display and comparison.
        Union { may_hold_objects: bool, members: Vec<Member> },
        /// A library type that cannot be copied. It is all zeros.
        Absent,
        Pointer { target: Option<TypeId>, role: Role },
        /// It leads to something of the program's own, which a symbol names. One to a member function
        /// has a second word.
        CodePointer,
        VtablePointer,
        Array { element: TypeId, count: usize },
        /// An array of which its member's `count` elements are live. A flexible one has no capacity.
        Elements { element: TypeId, capacity: usize },
        /// A pointer that owns as many elements as its member's `count` says.
        Storage { element: TypeId, allocator: Allocator },
        Record(Record),
        Sum(Sum),
        Container(Container),
        Shared { target: Option<TypeId>, is_weak: bool, library: ControlLibrary },
        /// Room for an object that a reader builds from a block of the type `form`. That is a record of
        /// a pointer to the room, and the stored value. An optional room may have none, and stays zero.
        Rebuilt { form: TypeId, is_optional: bool },
        /// No type, but what a `CodePointer` may lead to.
        Named(Named),
        /// A pointer to the byte that lies this far from itself, in the same object.
        Inside { distance: i64 },
    }

    /// A function, a global or a `type_info`.
    pub struct Named {
        /// The name of the type of the pointers that may lead to it.
        pub pointer: String,
        /// What its name leaves out, if it comes from a template or lies in a function.
        pub instance: String,
        /// Tells it from others that are alike in all the above.
        pub place: String,
        /// Its writer had such others.
        pub is_pinned: bool,
        /// A global may be an array, of so many elements at this distance from each other.
        pub count: usize,
        pub step: usize,
        /// The second word of a pointer to a member function.
        pub adjustment: usize,
    }

    /// What a pointer promises of its target.
    #[derive(Copy)]
    pub enum Role {
        /// Null, or one object.
        Plain,
        /// The same, or the end of an array.
        End,
        Reference,
        /// Null, or as many objects as its member's `count` says.
        Counted,
        /// The same, but null only if the count is zero.
        View,
        String,
        /// A `unique_ptr`'s, to a polymorphic object.
        Owner,
        ArrayOwner,
        /// An iterator's, to a node with the target in it, or to the container's end.
        Node(Nodes),
        /// An iterator's, to any place.
        Position,
        /// As `Plain`, but the word counts bytes from itself, and so is no slot. One value stands for null.
        Relative { null: u8 },
    }

    #[derive(Copy)]
    pub enum Nodes {
        List,
        ForwardList,
        Tree,
        Hash,
    }

    #[derive(Default)]
    pub struct Record {
        pub members: Vec<Member>,
        pub bit_fields: Vec<BitField>,
        /// Holds in every object.
        pub requires: Option<Expr>,
        pub rule: Option<Rule>,
    }

    pub struct Member {
        /// Empty for what users do not name.
        pub name: String,
        pub offset: usize,
        pub ty: TypeId,
        pub relation: Relation,
        pub count: Option<Expr>,
        /// The member exists only if this holds.
        pub when: Option<Expr>,
    }

    #[derive(Copy)]
    pub enum Relation {
        Field,
        Base,
        /// All of a class but its virtual bases. It has the class's name and size.
        OwnPart,
    }

    pub struct BitField {
        pub name: String,
        pub first_bit: usize,
        pub width: usize,
        pub is_signed: bool,
    }

    #[derive(Copy)]
    pub enum Rule {
        /// A lock, whose bytes outside its members are zero.
        Unlocked,
        /// A polymorphic allocator, which has no resource.
        NoResource,
        /// libc++'s hash table has its greatest load factor at this offset.
        LoadFactor(usize),
        Sparse(Sparse),
    }

    /// Where an Eigen sparse matrix has its sizes and its arrays.
    #[derive(Copy)]
    pub struct Sparse {
        pub outer_size: usize,
        pub inner_size: usize,
        pub starts: usize,
        pub lengths: usize,
        pub values: usize,
        pub indices: usize,
        pub stored: usize,
        pub index_size: usize,
        pub value_size: usize,
    }

    /// `optional`, `variant` or `expected`.
    pub struct Sum {
        pub tag_offset: usize,
        pub tag_size: usize,
        /// By the tag's value.
        pub alternatives: Vec<Option<Member>>,
    }

    /// The pointers and sizes of a standard container.
    #[derive(Copy)]
    pub struct Container {
        pub shape: Shape,
        pub library: Library,
        pub element: TypeId,
        pub allocator: Allocator,
    }

    #[derive(Copy)]
    pub enum Shape {
        Unique,
        Vector,
        /// A vector without a capacity.
        Range,
        BitVector,
        String,
        Deque,
        List,
        ForwardList,
        /// An element starts with its key.
        Tree { key_size: usize },
        /// It has runs if it is a multi container that compares its keys with `==`.
        Hash { key_size: usize, hashes: Hashes, has_runs: bool },
        /// libstdc++'s `filesystem::path`. Its element is its string.
        Path,
        /// A circular buffer, with room for as many elements as its original.
        Ring,
    }

    /// How a node's hash can be had without the hash function.
    #[derive(Copy)]
    pub enum Hashes {
        Unknown,
        Cached,
        Key { is_signed: bool },
    }

    #[derive(Copy)]
    pub enum Library {
        Gnu,
        Llvm,
    }

    /// Whose control block a shared pointer has.
    #[derive(Copy)]
    pub enum ControlLibrary {
        Gnu,
        Llvm,
        Boost,
    }

    #[derive(Copy)]
    pub enum Allocator {
        /// The global `operator new`.
        New,
        /// `DeepCopyAlloc`.
        Tracked,
        Other,
    }
}

impl TypeId {
    pub const ROOT: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Index<TypeId> for Schema {
    type Output = Type;

    #[inline]
    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.index()]
    }
}

impl Library {
    pub fn name(self) -> &'static str {
        self.choose("libstdc++", "libc++")
    }

    /// The one of two values that is this library's.
    #[inline(always)]
    pub fn choose<T>(self, gnu: T, llvm: T) -> T {
        match self {
            Self::Gnu => gnu,
            Self::Llvm => llvm,
        }
    }
}

impl Role {
    /// As `Image::target`, for a pointer of this role.
    #[inline(always)]
    pub fn target(self, image: &Image, slot: usize) -> usize {
        match (self, image.word(slot)) {
            (Self::Relative { null }, word) if word == usize::from(null) => 0,
            (Self::Relative { .. }, word) => slot.wrapping_add(word).max(1),
            _ => image.target(slot),
        }
    }
}

impl ControlLibrary {
    /// In the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Gnu, Self::Llvm, Self::Boost];
}

impl From<Library> for ControlLibrary {
    #[inline(always)]
    fn from(library: Library) -> Self {
        library.choose(Self::Gnu, Self::Llvm)
    }
}

impl Named {
    /// Whether a pointer may lead this far into it.
    pub fn has_place(&self, distance: usize) -> bool {
        distance == 0 || (distance.is_multiple_of(self.step) && distance / self.step < self.count)
    }
}

impl Shape {
    /// Of a set or a map: how many bytes at the start of each element are its key.
    pub fn key_size(self) -> Option<usize> {
        match self {
            Self::Tree { key_size } | Self::Hash { key_size, .. } => Some(key_size),
            _ => None,
        }
    }

    pub fn nodes(self) -> Option<Nodes> {
        match self {
            Self::List => Some(Nodes::List),
            Self::ForwardList => Some(Nodes::ForwardList),
            Self::Tree { .. } => Some(Nodes::Tree),
            Self::Hash { .. } => Some(Nodes::Hash),
            _ => None,
        }
    }
}

/// The body of both `links` and `links_mut`.
macro_rules! links {
    ($kind:expr, $iter:ident, $($borrow:tt)*) => {
        match $kind {
            Kind::Pointer { target, .. } | Kind::Shared { target, .. } => target.$iter().collect(),
            Kind::Array { element, .. }
            | Kind::Elements { element, .. }
            | Kind::Storage { element, .. }
            | Kind::Rebuilt { form: element, .. }
            | Kind::Container(Container { element, .. }) => vec![element],
            Kind::Union { members, .. } | Kind::Record(Record { members, .. }) => {
                members.$iter().map(|member| $($borrow)* member.ty).collect()
            }
            Kind::Sum(sum) => {
                sum.alternatives.$iter().flatten().map(|member| $($borrow)* member.ty).collect()
            }
            _ => Vec::new(),
        }
    };
}

impl Type {
    fn is_modelled(&self) -> bool {
        self.notes.iter().any(|note| note == MODELLED)
    }

    /// Whether it is a pointer that counts bytes from itself.
    pub fn is_relative(&self) -> bool {
        matches!(self.kind, Kind::Pointer { role: Role::Relative { .. }, .. })
    }

    /// The types that it mentions, in the order of its encoding.
    pub fn links(&self) -> Vec<&TypeId> {
        links!(&self.kind, iter, &)
    }

    pub fn links_mut(&mut self) -> Vec<&mut TypeId> {
        links!(&mut self.kind, iter_mut, &mut)
    }

    /// Of a record, a union or a sum.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        let (always, alternatives): (&[_], &[_]) = match &self.kind {
            Kind::Union { members, .. } | Kind::Record(Record { members, .. }) => (members, &[]),
            Kind::Sum(sum) => (&[], &sum.alternatives),
            _ => (&[], &[]),
        };
        always.iter().chain(alternatives.iter().flatten())
    }

    /// Of a class with virtual bases: the type that it has as a base of another.
    pub(crate) fn own_part(&self) -> Option<TypeId> {
        let Kind::Record(record) = &self.kind else { return None };
        record.members.first().filter(|own| own.relation == Relation::OwnPart).map(|own| own.ty)
    }

    pub fn library(&self) -> Option<Library> {
        match self.kind {
            _ if self.is_modelled() => None,
            Kind::Container(Container { library, .. }) => Some(library),
            Kind::Shared { library: ControlLibrary::Gnu, .. } => Some(Library::Gnu),
            Kind::Shared { library: ControlLibrary::Llvm, .. } => Some(Library::Llvm),
            _ => None,
        }
    }

    /// The same, but for which types it mentions.
    fn unlinked(&self) -> Self {
        let mut copy = self.clone();
        copy.links_mut().into_iter().for_each(|link| *link = TypeId::ROOT);
        copy
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    // Writing these types to a vector cannot fail.
    postcard::to_allocvec(value).unwrap_or_default()
}

fn malformed() -> Refusal {
    Refusal::damaged("its schema cannot be read")
}

impl Schema {
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes::<Self>(bytes).ok().filter(Self::is_closed).ok_or_else(malformed)
    }

    fn is_closed(&self) -> bool {
        self.types.iter().flat_map(Type::links).all(|link| link.index() < self.types.len())
    }

    pub fn ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        (0..self.types.len() as u32).map(TypeId)
    }

    /// Whether a raw pointer that the first type reaches is to that type, or it has a flexible array.
    /// Then it matters to the program which call has allocated it.
    pub fn root_is_known_by_allocation(&self) -> bool {
        let is_flexible =
            |member: &Member| matches!(self[member.ty].kind, Kind::Elements { capacity: 0, .. });
        let points_to_root = |ty: &Type| matches!(ty.kind, Kind::Pointer { target: Some(TypeId::ROOT), role } if role != Role::Owner);
        self[TypeId::ROOT].members().any(is_flexible) || self.types.iter().any(points_to_root)
    }

    /// The standard library whose containers it has, if any.
    pub fn library(&self) -> Option<Library> {
        self.types.iter().find_map(Type::library)
    }

    /// A name to show, with nothing in it that a terminal would act on.
    pub fn name(&self, mut id: TypeId) -> String {
        const MAX_SUFFIX: usize = 64;
        let mut suffix = String::new();
        // A run of array extents reads from the outermost.
        let mut extents = String::new();
        let base = loop {
            let ty = &self[id];
            match ty.kind {
                _ if !ty.name.is_empty() => break printable(&ty.name),
                _ if suffix.len() + extents.len() > MAX_SUFFIX => break "...".into(),
                Kind::Array { element, count } | Kind::Elements { element, capacity: count } => {
                    extents += &if count == 0 { "[]".into() } else { format!("[{count}]") };
                    id = element;
                }
                Kind::Pointer { target, role } => {
                    let symbol = if role == Role::Reference { "&" } else { "*" };
                    suffix = format!("{symbol}{}{suffix}", std::mem::take(&mut extents));
                    let Some(target) = target else { break "void".into() };
                    id = target;
                }
                _ => break "(unnamed)".into(),
            }
        };
        base + &extents + &suffix
    }
}

/// `text` with its control characters escaped.
pub fn printable(text: &str) -> String {
    let turns_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| {
        if c.is_control() || turns_text(c) { c.escape_debug().to_string() } else { c.into() }
    };
    text.chars().map(shown).collect()
}

impl Description {
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    /// Every `TypeId` in the result is in range, and there is a root.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        match postcard::take_from_bytes::<Self>(bytes) {
            Ok((own, []))
                if own.schema.is_closed()
                    && own.used.first() == Some(&TypeId::ROOT)
                    && own.used.iter().all(|id| id.index() < own.schema.types.len()) =>
            {
                Ok(own)
            }
            _ => Err(malformed()),
        }
    }
}
