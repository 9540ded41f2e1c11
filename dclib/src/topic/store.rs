//! Messages that only this process can see: in its own memory, or on one of its devices.
#![forbid(unsafe_code)]

use super::{locked::locked, memory::PrivateChunk};
use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        error::{Error, Result},
        snapshot::SnapshotMut,
    },
    device::{Accepted, Api, DeviceSnapshot, Memory, Queue, Seen},
    order::Sender,
    read::built::Built,
    types::{tables::Root, vtables},
};
use hpvm_format::{WORD, header::Header, image::Image};
use hpvm_topic::pool::{Allocator, Chunk, MAX_ALIGN, Pool};
use std::sync::{Arc, Mutex};

/// A pool whose chunks may be freed by any thread, also after its endpoint has closed.
pub struct Store<S>(Arc<Mutex<Pool<S, Error>>>);

pub struct Lease<S> {
    pool: Arc<Mutex<Pool<S, Error>>>,
    chunk: Chunk<S>,
    /// The message's objects that have a `stored_as`.
    built: Built,
}

/// A message in one domain, relocated for where it lies.
pub enum Replica {
    Host(Lease<Buffer>),
    /// Without a lease, it is an allocation that the user has handed over.
    Device {
        snapshot: DeviceSnapshot,
        _lease: Option<Lease<Arc<dyn Memory>>>,
    },
}

impl<S> Drop for Lease<S> {
    fn drop(&mut self) {
        drop(std::mem::take(&mut self.built));
        locked(&self.pool).free(&mut self.chunk);
    }
}

impl<S> Store<S> {
    fn lease(&self, header: &Header, align: usize) -> Result<Lease<S>> {
        let chunk =
            locked(&self.0).allocate(header.size as usize, align.max(header.alignment as usize))?;
        Ok(Lease { pool: self.0.clone(), chunk, built: Built::default() })
    }

    pub fn forget_custom_allocator(&self) {
        locked(&self.0).forget_custom_allocator();
    }
}

impl Lease<Buffer> {
    pub fn start(&self) -> Address {
        self.chunk.start()
    }

    pub fn image(&self) -> Result<Image<'_>> {
        Ok(Image::new(self.chunk.bytes())?)
    }
}

/// Relocates it for good, where it lies.
fn pin(snapshot: &mut SnapshotMut) -> Result {
    let start = snapshot.start();
    snapshot.pin();
    vtables::relocate(snapshot, start)
}

impl Store<Buffer> {
    pub fn on_host(allocator: Allocator) -> Result<Self> {
        Ok(Self(Arc::new(Pool::new(allocator, |len| Buffer::aligned(len, MAX_ALIGN))?.into())))
    }

    pub fn copy(&self, image: &Image, root: Root) -> Result<Lease<Buffer>> {
        let mut lease = self.lease(&image.header, root.align())?;
        let mut snapshot = SnapshotMut::copy(image, lease.chunk.bytes_mut())?;
        pin(&mut snapshot)?;
        lease.built = Built::in_place(&mut snapshot, root, Sender::Unknown)?;
        Ok(lease)
    }

    pub fn download(&self, snapshot: &DeviceSnapshot, align: usize) -> Result<Replica> {
        let mut lease = self.lease(snapshot.header(), align)?;
        pin(&mut snapshot.download_into(lease.chunk.bytes_mut())?)?;
        Ok(Replica::Host(lease))
    }
}

impl Store<Arc<dyn Memory>> {
    pub fn on_device(allocator: Allocator, queue: &Arc<dyn Queue>) -> Result<Self> {
        // OpenCL gives a buffer the alignment that it pleases.
        let (queue, align) =
            (queue.clone(), if queue.api() == Api::OpenCl { WORD } else { MAX_ALIGN });
        Ok(Self(Arc::new(
            Pool::new(allocator, move |len| queue.clone().allocate(len, align))?.into(),
        )))
    }

    /// It waits for the relocation, so that any queue of the context may use the result.
    pub fn upload(&self, image: &Image, accepted: Accepted) -> Result<Replica> {
        let mut lease = None;
        let snapshot = DeviceSnapshot::upload_to(image, accepted, Seen::Nothing, || {
            let chunk = &lease.insert(self.lease(&image.header, MAX_ALIGN)?).chunk;
            let bytes = chunk.offset()..chunk.offset() + image.bytes.len();
            chunk.segment().clone().part(bytes, image.header.alignment as usize)
        })?;
        snapshot.memory.queue().finish()?;
        Ok(Replica::Device { snapshot, _lease: lease })
    }
}

impl Replica {
    pub fn on_device(&self) -> Option<&DeviceSnapshot> {
        match self {
            Self::Device { snapshot, .. } => Some(snapshot),
            Self::Host(_) => None,
        }
    }
}
