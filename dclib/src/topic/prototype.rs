//! The shape of a publisher's borrowed messages.
#![forbid(unsafe_code)]

use crate::{
    base::{
        buffer::Buffer,
        error::{Error, Result},
        snapshot::{SnapshotMut, check_slots},
    },
    order,
    types::{forms, graph::Graph, new_pointers},
    write::{self, Untracked},
};
use hpvm_format::image::Image;

pub struct Prototype {
    buffer: Buffer,
    /// Listed, since reading the bitmap would take time in proportion to the message.
    slots: Vec<usize>,
}

impl Prototype {
    pub fn of(graph: Graph, untracked: Untracked) -> Result<Self> {
        let mut buffer = None;
        write::write(&mut buffer, graph, untracked)?;
        let buffer = buffer.ok_or(Error::OUT_OF_MEMORY)?;
        forms::refuse_any(&buffer.image()?, "so a borrowed message cannot have it; use publish")?;
        order::check_movable(&buffer.image()?)?;
        let slots = buffer.image()?.slots().collect();
        Ok(Self { buffer, slots })
    }

    pub fn image(&self) -> Result<Image<'_>> {
        self.buffer.image()
    }

    /// Refuses a copy, which is in use, if it has come to point outside itself.
    #[inline]
    pub fn check(&self, copy: &SnapshotMut) -> Result {
        check_slots(&copy.image(), self.slots.iter().copied())?;
        new_pointers::check_in_place(copy)
    }
}
