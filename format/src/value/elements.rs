//! The elements of containers.

use super::{
    object::{Array, Object},
    snapshot::Snapshot,
};
use crate::{Result, containers, schema::TypeId};

/// The elements of a container that have not been visited yet, in the order of iteration.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    /// The container, for messages.
    owner: Object,
    /// What is left of the array that is being visited.
    current: Array,
    rest: Option<containers::Elements>,
    is_map: bool,
}

/// A `vector<bool>`.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) len: usize,
}

impl Elements {
    pub fn of_array(owner: Object, all: Array) -> Self {
        Self { owner, current: all, rest: None, is_map: false }
    }

    pub(super) fn of_container(
        owner: Object,
        element: TypeId,
        all: containers::Elements,
        is_map: bool,
    ) -> Self {
        let current = Array { first: Object::new(element, 0, 0), len: 0 };
        Self { owner, current, rest: Some(all), is_map }
    }

    pub fn owner(&self) -> Object {
        self.owner
    }

    pub fn element_type(&self) -> TypeId {
        self.current.first.ty
    }

    /// Whether each element is a record of a key and a value.
    pub fn is_map(&self) -> bool {
        self.is_map
    }

    pub fn len(&self) -> usize {
        self.current.len + self.rest.map_or(0, |rest| rest.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn next(&mut self, snapshot: &Snapshot) -> Result<Option<Object>> {
        let Some(array) = self.next_array(snapshot)? else { return Ok(None) };
        self.current = Array { first: snapshot.element(array, 1), len: array.len - 1 };
        Ok(Some(array.first))
    }

    /// As many of the next elements as lie side by side, and at least one. That is all of a vector
    /// or a matrix, whose bytes [`Snapshot::bytes_of`] then gives.
    pub fn next_array(&mut self, snapshot: &Snapshot) -> Result<Option<Array>> {
        if self.current.len > 0 {
            let len = std::mem::take(&mut self.current.len);
            return Ok(Some(Array { len, ..self.current }));
        }
        let Some(rest) = self.rest.as_mut().filter(|rest| !rest.is_empty()) else {
            return Ok(None);
        };
        let run = rest.next_run(snapshot.image());
        let run = run.ok_or_else(|| snapshot.out_of_bounds(self.owner))?;
        Ok(Some(Array { first: Object::new(self.element_type(), run.first, 0), len: run.count }))
    }
}

impl Bits<'_> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn get(&self, index: usize) -> Option<bool> {
        (index < self.len).then(|| self.bytes[index / 8] >> (index % 8) & 1 != 0)
    }
}
