//! CUDA's devices, streams and memory.
#![allow(unsafe_code)]

use super::{
    api::{self, Context, Cu, cu},
    module::Loaded,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        driver::text_of,
        info::{Info, Listed, Targets},
        module::{Module, ProgramCode},
        queue::{Api, Memory, Queue},
    },
};
use hpvm_format::image::Image;
use std::{ops::Range, sync::Arc};

/// What `cuMemAlloc` promises.
const ALLOCATION_ALIGN: usize = 256;
/// The handles up to this one name default streams, which belong to the current context.
const LAST_DEFAULT_STREAM: Address = Address(2);

pub struct Stream {
    context: Context,
    handle: Address,
    /// Whose primary context this holds.
    retained: Option<i32>,
}

struct Allocation {
    stream: Arc<Stream>,
    start: Address,
    len: usize,
    owner: Owner,
}

enum Owner {
    /// What is freed, which lies before a start that had to be aligned.
    Itself(Address),
    Whole {
        _kept_alive: Arc<Allocation>,
    },
}

pub fn devices() -> Result<Vec<Listed>> {
    let (cu, action) = (cu()?, "list its devices");
    // SAFETY: each call gets room for its answer, and a device that the driver has listed.
    let describe = |ordinal| unsafe {
        let device = cu.get(action, |to| (cu.cuDeviceGet)(to, ordinal))?;
        let attribute = |which| cu.get(action, |to| (cu.cuDeviceGetAttribute)(to, which, device));
        let capability = attribute(api::COMPUTE_CAPABILITY_MAJOR)? * 10
            + attribute(api::COMPUTE_CAPABILITY_MINOR)?;
        let mut name = [0; 256];
        cu.check((cu.cuDeviceGetName)(name.as_mut_ptr(), name.len() as i32, device), action)?;
        let info = Info {
            name: text_of(&name),
            platform: "CUDA".into(),
            targets: Targets::Cuda { capability: capability as u32 },
            memory: cu.get(action, |to| (cu.cuDeviceTotalMem_v2)(to, device))? as u64,
            is_gpu: true,
        };
        Ok(Listed { info, open: Box::new(move || Ok(Arc::new(Stream::open(device)?))) })
    };
    // SAFETY: it gets room for its answer.
    match cu.get(action, |to| unsafe { (cu.cuDeviceGetCount)(to) })? {
        0 => Err(Error::new(Code::NoDevice, "CUDA has no device; check CUDA_VISIBLE_DEVICES")),
        count => (0..count).map(describe).collect(),
    }
}

impl Stream {
    /// The default stream of the context that CUDA's runtime uses too.
    fn open(device: i32) -> Result<Self> {
        let cu = cu()?;
        // SAFETY: it gets room for its answer.
        let handle =
            cu.get("open the device", |to| unsafe { (cu.cuDevicePrimaryCtxRetain)(to, device) })?;
        Ok(Self { context: Context { cu, handle }, handle: Address::NULL, retained: Some(device) })
    }

    /// # Safety
    /// `stream` is a stream that outlives the result, or names a default stream.
    pub unsafe fn of_user(stream: Address) -> Result<Self> {
        let (cu, action) = (cu()?, "find the stream's context");
        // SAFETY: the caller's promise, and each call gets room for its answer.
        let handle = unsafe {
            if stream <= LAST_DEFAULT_STREAM
                && cu.get(action, |to| (cu.cuCtxGetCurrent)(to))?.is_null()
            {
                // The runtime's first call on this thread would do the same, and never undo it.
                let device = cu.get(action, |to| (cu.cuDeviceGet)(to, 0))?;
                let first = cu.get(action, |to| (cu.cuDevicePrimaryCtxRetain)(to, device))?;
                cu.check((cu.cuCtxSetCurrent)(first), action)?;
            }
            cu.get(action, |to| (cu.cuStreamGetCtx)(stream, to))?
        };
        Ok(Self { context: Context { cu, handle }, handle: stream, retained: None })
    }

    /// Starts a copy, and waits for the stream.
    fn copy(&self, action: &str, start: impl FnOnce(&Cu) -> i32) -> Result {
        self.context.enter(|cu| {
            cu.check(start(cu), action)?;
            // SAFETY: the stream is live.
            cu.check(unsafe { (cu.cuStreamSynchronize)(self.handle) }, action)
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(device) = self.retained {
            // SAFETY: `open` has retained it.
            unsafe { (self.context.cu.cuDevicePrimaryCtxRelease_v2)(device) };
        }
    }
}

impl Queue for Stream {
    fn api(&self) -> Api {
        Api::Cuda
    }

    fn context(&self) -> Address {
        self.context.handle
    }

    fn allocate(self: Arc<Self>, len: usize, align: usize) -> Result<Arc<dyn Memory>> {
        let size = len.saturating_add(align.saturating_sub(ALLOCATION_ALIGN));
        // SAFETY: it gets room for its answer.
        let allocate =
            |cu: &Cu| cu.get("allocate memory", |to| unsafe { (cu.cuMemAlloc_v2)(to, size) });
        let block: Address = self.context.enter(allocate)?;
        let start = Address(block.0.next_multiple_of(align));
        Ok(Arc::new(Allocation { stream: self, start, len, owner: Owner::Itself(block) }))
    }

    fn finish(&self) -> Result {
        self.copy("wait for the stream", |_| 0)
    }

    fn load(self: Arc<Self>, code: ProgramCode, log: &mut String) -> Result<Box<dyn Module>> {
        Ok(Box::new(Loaded::new(self.context, self.handle, self, code, log)?))
    }
}

impl Allocation {
    /// The driver cannot tell where a part ends.
    fn address_of(&self, at: usize, len: usize) -> Result<Address> {
        let is_inside = at <= self.len && len <= self.len - at;
        is_inside
            .then(|| self.start + at)
            .ok_or_else(|| Error::internal("a transfer passes the end of its memory"))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Owner::Itself(block) = self.owner {
            // SAFETY: `allocate` made it. If the context has gone, so has the memory.
            let _ = self.stream.context.enter(|cu| Ok(unsafe { (cu.cuMemFree_v2)(block) }));
        }
    }
}

impl Memory for Allocation {
    fn queue(&self) -> &dyn Queue {
        &*self.stream
    }

    fn handle(&self) -> Address {
        self.start
    }

    fn part(self: Arc<Self>, bytes: Range<usize>, _: usize) -> Result<Arc<dyn Memory>> {
        let (stream, start) = (self.stream.clone(), self.address_of(bytes.start, bytes.len())?);
        Ok(Arc::new(Self {
            stream,
            start,
            len: bytes.len(),
            owner: Owner::Whole { _kept_alive: self },
        }))
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result {
        let to = self.address_of(at, bytes.len())?;
        // SAFETY: there is room. The copy is waited for, so the bytes outlast it.
        self.stream.copy("write to the device", |cu| unsafe {
            (cu.cuMemcpyHtoDAsync_v2)(to, bytes.as_ptr(), bytes.len(), self.stream.handle)
        })
    }

    fn write_snapshot(&self, image: &Image) -> Result {
        self.write(0, image.bytes)
    }

    fn read(&self, bytes: &mut [u8]) -> Result {
        let from = self.address_of(0, bytes.len())?;
        // SAFETY: so many are there. The copy is waited for, so the bytes outlast it.
        self.stream.copy("read from the device", |cu| unsafe {
            (cu.cuMemcpyDtoHAsync_v2)(bytes.as_mut_ptr(), from, bytes.len(), self.stream.handle)
        })
    }
}
