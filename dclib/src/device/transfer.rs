//! A snapshot's way to a device and back, in one transfer each.
#![allow(unsafe_code)]

pub use super::host_only::Accepted;
use super::{Api, Memory, Queue, host_only};
use crate::{
    buffer::Buffer,
    error::{Code, Error, Result},
    io,
    relocate::Landed,
    units::Address,
};
use hpvm_format::{
    Refusal,
    header::{self, Header},
    image::Image,
};
use std::{mem::offset_of, sync::Arc};

/// Owns memory on a device.
pub struct Allocation {
    pub queue: Arc<dyn Queue>,
    pub memory: Memory,
}

impl Allocation {
    pub fn new(queue: &Arc<dyn Queue>, size: usize, align: usize) -> Result<Self> {
        Ok(Self { memory: queue.allocate(size, align)?, queue: queue.clone() })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.queue.free(self.memory);
    }
}

pub struct DeviceSnapshot {
    pub allocation: Allocation,
    /// As it was uploaded.
    header: Header,
}

impl DeviceSnapshot {
    pub fn upload(queue: &Arc<dyn Queue>, image: &Image, accepted: Accepted) -> Result<Self> {
        host_only::check(image, accepted)?;
        let (header, size) = (image.header, image.bytes.len());
        let allocation = Allocation::new(queue, size, header.alignment as usize)?;
        let memory = allocation.memory;
        let base = if queue.api() == Api::Cuda { memory.handle } else { Address::NULL };
        if (base.0, header.base, header.uses, header.flags) == (0, 0, 0, 0) {
            queue.write(memory, 0, image.bytes)?;
        } else {
            // Other threads may be reading the original, so a copy is relocated.
            let copy = io::copy_of(image)?;
            // SAFETY: the copy is a whole snapshot, which nothing else refers to.
            unsafe {
                (*copy.bytes().pointer::<Header>()).uses = 0;
                Landed::at(copy.bytes())?.rebase_for_device(base)?;
                queue.write(memory, 0, copy.bytes().bytes(size))?;
            }
        }
        queue.relocate(memory, &header)?;
        Ok(Self { allocation, header })
    }

    /// Gives the header as a kernel has left it, if that kernel has refused the snapshot.
    pub fn take_refusal(&self) -> Result<Option<Header>> {
        let mut header = Header::default();
        let Allocation { queue, memory } = &self.allocation;
        queue.read(*memory, bytemuck::bytes_of_mut(&mut header))?;
        Ok(self.clear_refusal(&header)?.map(|_| header))
    }

    /// A refusal is reported once, and the snapshot stays usable.
    fn clear_refusal(&self, header: &Header) -> Result<Option<Refusal>> {
        let refusal = header.kernel_refusal();
        if refusal.is_some() {
            let flags = header.without_kernel_refusal().flags.to_le_bytes();
            let Allocation { queue, memory } = &self.allocation;
            queue.write(*memory, offset_of!(Header, flags), &flags)?;
        }
        Ok(refusal)
    }

    /// The snapshot as the kernels have left it, at rest.
    pub fn download(&self) -> Result<Buffer> {
        self.download_for(Address::NULL)
    }

    /// The same, with the pointers that it needs at `base`.
    pub fn download_for(&self, base: Address) -> Result<Buffer> {
        let buffer = io::expect(&self.header)?;
        let (start, size) = (buffer.bytes(), self.header.size as usize);
        // SAFETY: the buffer has this many bytes, and nothing else refers to it.
        let header: Header = unsafe {
            let bytes = std::slice::from_raw_parts_mut(start.pointer(), size);
            self.allocation.queue.read(self.allocation.memory, bytes)?;
            start.read()
        };
        if fixed_fields(&header) != fixed_fields(&self.header) {
            return Err(overwritten());
        }
        if let Some(refusal) = self.clear_refusal(&header)? {
            return Err(refusal.into());
        }
        // SAFETY: the header has the size of the buffer.
        let landed = unsafe { Landed::at(start) }?;
        landed.check_no_new_pointer()?;
        landed.rebase(base)?;
        Ok(buffer)
    }

    /// Stores what `download_for` gave into the snapshot that was uploaded.
    ///
    /// # Safety
    /// That snapshot lies at `to`, and nothing else is reading or writing it.
    pub unsafe fn store(&self, downloaded: &Buffer, to: Address) {
        let objects = self.header.bitmap as usize - header::SIZE;
        // SAFETY: the caller's promise; the two buffers are distinct, and their parts are alike.
        unsafe {
            let from = (downloaded.bytes() + header::SIZE).pointer();
            (to + header::SIZE).pointer::<u8>().copy_from_nonoverlapping(from, objects);
            let header = to.pointer::<Header>();
            ((*header).flags, (*header).checksum) = (0, 0);
        }
    }

    /// The address that the host's pointers assumed.
    pub fn host_base(&self) -> Address {
        Address(self.header.base as usize)
    }
}

fn fixed_fields(header: &Header) -> Header {
    Header { base: 0, uses: 0, flags: 0, checksum: 0, ..*header }
}

fn overwritten() -> Error {
    Error::new(
        Code::Damaged,
        "the snapshot's header has been overwritten on the device; look for a kernel that writes \
         out of bounds, or that takes the buffer for its root",
    )
}
