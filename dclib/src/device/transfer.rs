//! A snapshot's way to a device and back, in one transfer each.
#![forbid(unsafe_code)]

use super::{
    host_only::{self, Accepted, Classes},
    pending::Pending,
    queue::{Api, Memory, Queue},
    status,
    tokens::Seen,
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
    header::{self, Header},
    image::Image,
};
use std::{
    mem::offset_of,
    sync::{Arc, OnceLock},
};

pub struct DeviceSnapshot {
    pub memory: Arc<dyn Memory>,
    /// As it was uploaded.
    header: Box<Header>,
    classes: Classes,
    /// The launches of the `Device` that has uploaded it, if one has.
    pub pending: Option<Arc<Pending>>,
    pub(super) listed_pointers: OnceLock<Vec<u64>>,
}

impl DeviceSnapshot {
    pub fn upload(
        queue: &Arc<dyn Queue>,
        image: &Image,
        accepted: Accepted,
        seen: Seen,
    ) -> Result<Self> {
        Self::upload_to(image, accepted, seen, || {
            queue.clone().allocate(image.bytes.len(), image.header.alignment as usize)
        })
    }

    pub fn upload_to(
        image: &Image,
        accepted: Accepted,
        seen: Seen,
        allocate: impl FnOnce() -> Result<Arc<dyn Memory>>,
    ) -> Result<Self> {
        let classes = host_only::check(image, accepted, seen)?;
        // One that is in use here has been checked.
        if image.header.base != image.bytes.as_ptr() as u64 || image.header.uses == 0 {
            order::check(image, Reader::ANY)?;
        }
        let (header, memory) = (image.header, allocate()?);
        let (api, has_vtables) = (memory.queue().api(), header.base != 0 && header.symbols > 0);
        let has_tokens = classes.starts.iter().any(|own| !own.is_null());
        if api == Api::OpenCl && !has_vtables && !has_tokens && header.flags == 0 {
            memory.write_snapshot(image)?;
        } else {
            // Other threads may be reading the original, so a copy is relocated.
            let base = if api == Api::OpenCl { Address::NULL } else { memory.handle() };
            let mut copy = Buffer::copy_of(image)?;
            let mut snapshot = copy.snapshot()?;
            snapshot.clear_uses();
            snapshot.relocate_without_vtables(base)?;
            if has_tokens {
                snapshot.set_vtables(Some(&classes.starts))?;
            }
            memory.write_snapshot(&snapshot.image())?;
        }
        Ok(Self {
            memory,
            header: header.into(),
            classes,
            pending: None,
            listed_pointers: OnceLock::new(),
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Refuses it if it has a class or a function that these kernels do not know.
    pub fn check_seen(&self, seen: Seen) -> Result {
        if self.classes.required.iter().all(|&token| seen.has(token)) {
            return Ok(());
        }
        host_only::check(&self.download()?.image()?, Accepted::default(), seen).map(drop)
    }

    pub(super) fn wait(&self) -> Result {
        self.pending.as_deref().map_or(Ok(()), Pending::wait)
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
        self.wait()?;
        self.memory.read(0, bytes)?;
        let header: Header = bytemuck::pod_read_unaligned(&bytes[..header::SIZE]);
        if fixed_fields(&header) != fixed_fields(&self.header) {
            return Err(overwritten());
        }
        if let Some(refusal) = header.kernel_refusal() {
            status::clear_refusal(&*self.memory, &header)?;
            return Err(refusal.into());
        }
        let mut snapshot = SnapshotMut::new(bytes)?;
        snapshot.clear_uses();
        if header.symbols > 0 {
            host_only::check_classes_kept(&snapshot.image(), &self.classes.starts)?;
            snapshot.set_vtables(None)?;
        }
        host_only::check_no_tokens(&snapshot.image())?;
        new_pointers::check_in_place(&snapshot).map(|()| snapshot)
    }

    /// Stores the objects that `download_for` gave into the snapshot that was uploaded.
    pub fn store(&self, downloaded: &Buffer, original: &mut [u8]) {
        // A function pointer's target is in its symbol.
        for part in [header::SIZE..self.header.bitmap as usize, self.header.parts().symbols] {
            original[part.clone()].copy_from_slice(&downloaded.as_bytes()[part]);
        }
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
