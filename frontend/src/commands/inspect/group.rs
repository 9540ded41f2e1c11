//! A value as it is shown: a leaf, or a group whose parts are read only when they are asked for.

use super::{leaf::Leaf, names::Name};
use hpvm_format::value::{Array, Bits, Elements, Object, Pointer, Record};

pub enum Item<'a> {
    Leaf(Leaf<'a>),
    Pointer(Pointer),
    /// A `unique_ptr`'s object.
    Owned(Object),
    Group(Group<'a>),
}

pub struct Group<'a> {
    pub len: usize,
    pub next: usize,
    /// Its parts are leaves that fit on one line.
    pub is_flat: bool,
    pub parts: Parts<'a>,
}

pub enum Parts<'a> {
    Fields(Record<'a>),
    /// A pair in a map.
    Entry(Record<'a>),
    Array(Array),
    Bytes(&'a [u8]),
    Bits(Bits<'a>),
    /// Boxed, since the walk keeps a group for each level of a long list.
    Elements(Box<Elements>),
    /// A pointer's target that is a pointer too.
    Target(Object),
}

pub enum Label {
    Root,
    Field(Name),
    Index(usize),
    Target,
}

pub struct Child<'a> {
    pub label: Label,
    /// `None` for a bit or an untyped byte.
    pub object: Option<Object>,
    pub item: Item<'a>,
}

impl<'a> Group<'a> {
    pub fn new(parts: Parts<'a>, len: usize, is_flat: bool) -> Self {
        Self { len, next: 0, is_flat, parts }
    }

    pub fn around(target: Object) -> Self {
        Self::new(Parts::Target(target), 1, false)
    }

    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::new(Parts::Bytes(bytes), bytes.len(), true)
    }

    /// A list whose elements its maker gives.
    pub fn list(len: usize) -> Self {
        Self::new(Parts::Bytes(&[]), len, false)
    }

    pub fn is_record(&self) -> bool {
        matches!(self.parts, Parts::Fields(..) | Parts::Entry(..) | Parts::Target(_))
    }

    pub fn is_entry(&self) -> bool {
        matches!(self.parts, Parts::Entry(..))
    }
}
