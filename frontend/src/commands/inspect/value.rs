//! An object's value, whose parts are read only when they are asked for.

use super::{fields::Field, leaf::Leaf, names::Name, snapshot::RegionId};
use hpvm_format::{
    schema::{Role, TypeId},
    validate::Region,
};
use std::rc::Rc;

#[derive(Clone, Copy)]
pub struct Object {
    pub ty: TypeId,
    pub at: usize,
    /// What its member's annotation says.
    pub count: Option<usize>,
    /// Where a flexible array may run to.
    pub room_end: usize,
}

pub enum Value<'a> {
    Leaf(Leaf<'a>),
    Pointer(Pointer),
    /// A `unique_ptr`'s object.
    Owned(Object),
    Group(Group<'a>),
}

#[derive(Clone, Copy)]
pub struct Pointer {
    pub slot: usize,
    pub target: Option<TypeId>,
    pub role: Role,
    pub count: Option<usize>,
    pub is_weak: bool,
    /// It is a string or a string's view, whatever its characters' type.
    pub is_string: bool,
}

pub struct Group<'a> {
    pub len: usize,
    pub next: usize,
    /// Its parts are leaves that fit on one line.
    pub is_flat: bool,
    pub parts: Parts<'a>,
}

pub enum Parts<'a> {
    Fields(Rc<[Field<'a>]>, Object),
    /// A pair in a map.
    Entry(Rc<[Field<'a>]>, Object),
    Array(Object),
    Bytes(&'a [u8]),
    Bits(&'a [u8]),
    /// `used` of the first region's elements have been given.
    Storage {
        regions: &'a [(usize, RegionId)],
        used: usize,
        is_map: bool,
    },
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
    pub value: Value<'a>,
}

impl Object {
    pub fn first_in(region: &Region, ty: TypeId) -> Self {
        Self { ty, at: region.first, count: None, room_end: region.end() }
    }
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
