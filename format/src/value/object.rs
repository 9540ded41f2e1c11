//! Places in a snapshot. They are plain numbers, and nothing is read to make one.

use crate::schema::TypeId;

/// Where an object lies, and its type.
///
/// Two objects of one snapshot are the same if `at` and `ty` are. `at` alone is not enough, since
/// a record starts where its first field does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    pub ty: TypeId,
    /// From the snapshot's first byte.
    pub at: usize,
    /// For a pointer or an array whose record says how many elements it has.
    pub count: Option<usize>,
    /// The offset that a flexible array in it may run to.
    pub room_end: usize,
}

/// Objects of one type that lie side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array {
    /// Its type is the elements', also if there are none.
    pub first: Object,
    pub len: usize,
}

impl Object {
    pub fn new(ty: TypeId, at: usize, room_end: usize) -> Self {
        Self { ty, at, count: None, room_end }
    }

    /// What lies `offset` bytes into it.
    #[inline]
    pub fn part(self, ty: TypeId, offset: usize) -> Self {
        Self::new(ty, self.at.saturating_add(offset), self.room_end)
    }
}
