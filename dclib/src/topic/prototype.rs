//! The shape of a publisher's borrowed messages.
#![allow(unsafe_code)]

use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        error::{Error, Result},
    },
    read::relocate::Landed,
    types::tables::Root,
    write::{self, Untracked},
};
use hpvm_format::{header::Header, image::Image};

pub struct Prototype {
    buffer: Buffer,
    /// Listed, since reading the bitmap would take time in proportion to the message.
    slots: Vec<usize>,
}

impl Prototype {
    pub fn of(object: Address, root: Root, untracked: Untracked) -> Result<Self> {
        let mut buffer = None;
        write::write(&mut buffer, object, root, untracked)?;
        let mut own = Self { buffer: buffer.ok_or(Error::OUT_OF_MEMORY)?, slots: Vec::new() };
        own.slots = own.image()?.slots().collect();
        Ok(own)
    }

    pub fn header(&self) -> Header {
        // SAFETY: it is a snapshot.
        unsafe { self.buffer.bytes().read() }
    }

    pub fn image(&self) -> Result<Image<'_>> {
        // SAFETY: it is a whole snapshot, which never changes.
        Ok(Image::new(unsafe { self.buffer.bytes().bytes(self.header().size as usize) })?)
    }

    /// Refuses a borrowed message that has come to point outside itself.
    ///
    /// # Safety
    /// A copy of this prototype is pinned at `start`.
    #[inline]
    pub unsafe fn check(&self, start: Address) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            let landed = Landed::at(start)?;
            landed.check_slots(self.slots.iter().copied())?;
            landed.check_no_new_pointer()
        }
    }
}
