//! A snapshot's way to a device and back, in one transfer each.
#![forbid(unsafe_code)]

use super::{
    host_only::{self, Accepted},
    queue::{Api, Memory, Queue},
};
use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        error::{Code, Error, Result},
        snapshot::SnapshotMut,
    },
    order::{self, Reader},
    types::{new_pointers, vtables},
};

use hpvm_format::{
    Refusal,
    header::{self, Header},
    image::Image,
};
use std::{mem::offset_of, sync::Arc};

pub struct DeviceSnapshot {
    pub memory: Arc<dyn Memory>,
    /// As it was uploaded.
    header: Header,
}

impl DeviceSnapshot {
    pub fn upload(queue: &Arc<dyn Queue>, image: &Image, accepted: Accepted) -> Result<Self> {
        Self::upload_to(image, accepted, || {
            queue.clone().allocate(image.bytes.len(), image.header.alignment as usize)
        })
    }

    pub fn upload_to(
        image: &Image,
        accepted: Accepted,
        allocate: impl FnOnce() -> Result<Arc<dyn Memory>>,
    ) -> Result<Self> {
        host_only::check(image, accepted)?;
        // One that is in use here has been checked.
        if image.header.base != image.bytes.as_ptr() as u64 || image.header.uses == 0 {
            order::check(image, Reader::ANY)?;
        }
        let (header, memory) = (image.header, allocate()?);
        let (api, has_vtables) = (memory.queue().api(), header.base != 0 && header.symbols > 0);
        if api == Api::OpenCl && !has_vtables && header.flags == 0 {
            memory.write_snapshot(image)?;
        } else {
            // Other threads may be reading the original, so a copy is relocated.
            let base = if api == Api::Cuda { memory.handle() } else { Address::NULL };
            let mut copy = Buffer::copy_of(image)?;
            let mut snapshot = copy.snapshot()?;
            snapshot.clear_uses();
            snapshot.relocate_without_vtables(base)?;
            memory.write_snapshot(&snapshot.image())?;
        }
        Ok(Self { memory, header })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Gives the header as a kernel has left it, if that kernel has refused the snapshot.
    pub fn take_refusal(&self) -> Result<Option<Header>> {
        let mut header = Header::default();
        self.memory.read(bytemuck::bytes_of_mut(&mut header))?;
        Ok(self.clear_refusal(&header)?.map(|_| header))
    }

    /// A refusal is reported once, and the snapshot stays usable.
    fn clear_refusal(&self, header: &Header) -> Result<Option<Refusal>> {
        let refusal = header.kernel_refusal();
        if refusal.is_some() {
            let flags = header.without_kernel_refusal().flags.to_le_bytes();
            self.memory.write(offset_of!(Header, flags), &flags)?;
        }
        Ok(refusal)
    }

    /// The snapshot as the kernels have left it, at rest.
    pub fn download(&self) -> Result<Buffer> {
        self.download_for(Address::NULL)
    }

    /// The same, with the pointers that it needs at `base`.
    pub fn download_for(&self, base: Address) -> Result<Buffer> {
        let mut buffer = Buffer::with_header(&self.header)?;
        vtables::relocate(&mut self.download_into(buffer.as_bytes_mut())?, base)?;
        Ok(buffer)
    }

    /// Its pointers are still the device's. Panics if `room` is too short.
    pub fn download_into<'a>(&self, room: &'a mut [u8]) -> Result<SnapshotMut<'a>> {
        let bytes = &mut room[..self.header.size as usize];
        self.memory.read(bytes)?;
        let header: Header = bytemuck::pod_read_unaligned(&bytes[..header::SIZE]);
        if fixed_fields(&header) != fixed_fields(&self.header) {
            return Err(overwritten());
        }
        if let Some(refusal) = self.clear_refusal(&header)? {
            return Err(refusal.into());
        }
        let mut snapshot = SnapshotMut::new(bytes)?;
        snapshot.clear_uses();
        new_pointers::check_in_place(&snapshot).map(|()| snapshot)
    }

    /// Stores the objects that `download_for` gave into the snapshot that was uploaded.
    pub fn store(&self, downloaded: &Buffer, original: &mut [u8]) {
        let objects = header::SIZE..self.header.bitmap as usize;
        original[objects.clone()].copy_from_slice(&downloaded.as_bytes()[objects]);
        original[offset_of!(Header, flags)..][..size_of::<u32>()].fill(0);
        original[offset_of!(Header, checksum)..][..size_of::<u64>()].fill(0);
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
