//! What a container's check may ask of the validator.

use crate::{
    Refusal, Result,
    image::Image,
    schema::{Schema, TypeId},
};

pub(super) const BAD_SIZES: &str = "has sizes and pointers that do not agree";

/// A header, as the owner of storage.
#[derive(Clone, Copy)]
pub struct Owner {
    pub at: usize,
    pub ty: TypeId,
}

/// An array of live objects.
#[derive(Clone, Copy)]
pub struct Objects {
    pub ty: TypeId,
    pub at: usize,
    pub count: usize,
}

/// What a piece of storage is to its container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Elements,
    Node,
    /// A deque's map, a table's buckets, a path's components, or a `vector<bool>`'s words.
    Index,
}

pub trait Validator<'a> {
    fn image(&self) -> &Image<'a>;

    fn schema(&self) -> &'a Schema;

    /// Reads a slot that relocation must move. The target may be any number until it is claimed.
    fn pointer(&mut self, slot: usize) -> Result<usize>;

    /// The same for slots that lie side by side.
    fn pointers<const N: usize>(&mut self, first_slot: usize) -> Result<[usize; N]>;

    /// Records any number of slots that lie side by side among the objects, without reading them.
    fn slots(&mut self, first: usize, count: usize) -> Result;

    /// Takes `len` bytes for the header at `owner` alone, which also ends any cycle of nodes. A
    /// length that has overflowed is `usize::MAX`.
    fn claim(&mut self, owner: usize, at: usize, len: usize, align: usize) -> Result;

    /// Records claimed bytes, by their start and length, and queues the live elements in them.
    fn own(
        &mut self,
        owner: Owner,
        part: Part,
        bytes: (usize, usize),
        live: Option<Objects>,
    ) -> Result;

    /// Records that `slot` points just past its storage, and not at what follows that.
    fn note_end(&mut self, slot: usize);

    /// Records an object that `restore` must attend to.
    fn note(&mut self, object: Owner) -> Result;

    /// Counts work that no claim bounds.
    fn spend(&mut self, steps: usize) -> Result;

    /// `problem` completes "the field ...".
    fn fault(&self, at: usize, problem: &str) -> Refusal;

    /// The same for what an honest program's graph may have in it too. A trusted sender passes.
    fn doubt(&self, at: usize, problem: &str, remedy: &str) -> Result;

    /// Claims and queues a plain array of at least one element.
    #[inline(always)]
    fn own_array(&mut self, owner: Owner, elements: Objects) -> Result {
        let ty = &self.schema()[elements.ty];
        let len = elements.count.saturating_mul(ty.size);
        self.claim(owner.at, elements.at, len, ty.align)?;
        self.own(owner, Part::Elements, (elements.at, len), Some(elements))
    }
}
