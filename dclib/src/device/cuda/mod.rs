//! CUDA's devices, streams and memory.
#![allow(unsafe_code)]

mod api;
mod module;

use super::{Api, Info, Memory, Module, Queue, Source, Targets, driver::text_of};
use crate::base::{
    address::Address,
    error::{Code, Error, Result},
};
use api::{Cu, cu};
use hpvm_format::{bundle, header::Header};
use std::ops::Range;

/// What `cuMemAlloc` promises.
const ALLOCATION_ALIGN: usize = 256;
/// The handles up to this one name default streams, which belong to the current context.
const LAST_DEFAULT_STREAM: Address = Address(2);

#[derive(Clone, Copy)]
struct Context {
    cu: &'static Cu,
    handle: Address,
}

pub struct Stream {
    context: Context,
    handle: Address,
    /// Whose primary context this holds.
    retained: Option<i32>,
}

pub fn devices() -> Result<Vec<Info>> {
    let (cu, action) = (cu()?, "list its devices");
    // SAFETY: each call gets room for its answer, and a device that the driver has listed.
    let describe = |ordinal| unsafe {
        let device = cu.get(action, |to| (cu.cuDeviceGet)(to, ordinal))?;
        let attribute = |which| cu.get(action, |to| (cu.cuDeviceGetAttribute)(to, which, device));
        let capability = attribute(api::COMPUTE_CAPABILITY_MAJOR)? * 10
            + attribute(api::COMPUTE_CAPABILITY_MINOR)?;
        let mut name = [0; 256];
        cu.check((cu.cuDeviceGetName)(name.as_mut_ptr(), name.len() as i32, device), action)?;
        Ok(Info {
            name: text_of(&name),
            platform: "CUDA".into(),
            targets: Targets::Cuda { capability: capability as u32 },
            memory: cu.get(action, |to| (cu.cuDeviceTotalMem_v2)(to, device))? as u64,
            is_gpu: true,
            id: device as usize,
        })
    };
    // SAFETY: it gets room for its answer.
    match cu.get(action, |to| unsafe { (cu.cuDeviceGetCount)(to) })? {
        0 => Err(Error::new(Code::NoDevice, "CUDA has no device; check CUDA_VISIBLE_DEVICES")),
        count => (0..count).map(describe).collect(),
    }
}

/// The newest image that runs is the best, and of those one that needs no compiling. PTX runs on any
/// later device, and machine code within its major version. `sm_90a` runs on 9.0 alone.
pub(super) fn rank(image: &bundle::Image, capability: u32) -> Option<(u32, u32)> {
    let arch = str::from_utf8(image.arch()).ok()?;
    let name = arch.strip_prefix("sm_").or(arch.strip_prefix("compute_"))?;
    let number: u32 = name.trim_end_matches(['a', 'f']).parse().ok()?;
    let is_ptx = module::is_text(image.bytes);
    let runs = match name.as_bytes().last()? {
        b'a' => number == capability,
        last => {
            number <= capability && ((is_ptx && *last != b'f') || number / 10 == capability / 10)
        }
    };
    runs.then_some((number, u32::from(!is_ptx)))
}

impl Context {
    /// Leaves the thread with the context that it had.
    fn enter<T>(self, work: impl FnOnce(&'static Cu) -> Result<T>) -> Result<T> {
        // SAFETY: the context is live.
        let status = unsafe { (self.cu.cuCtxPushCurrent_v2)(self.handle) };
        self.cu.check(status, "enter its context")?;
        let (result, mut left) = (work(self.cu), Address::NULL);
        // SAFETY: it gets room for its answer.
        unsafe { (self.cu.cuCtxPopCurrent_v2)(&mut left) };
        result
    }
}

impl Stream {
    /// The default stream of the context that CUDA's runtime uses too.
    pub(super) fn open(device: i32) -> Result<Self> {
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

    fn allocate(&self, size: usize, align: usize) -> Result<Memory> {
        let size = size + align.saturating_sub(ALLOCATION_ALIGN);
        // SAFETY: it gets room for its answer.
        let allocation = self
            .context
            .enter(|cu| cu.get("allocate memory", |to| unsafe { (cu.cuMemAlloc_v2)(to, size) }))?;
        Ok(Memory { handle: Address(allocation.0.next_multiple_of(align)), allocation })
    }

    fn part(&self, whole: Memory, bytes: Range<usize>, _: usize) -> Result<Memory> {
        Ok(Memory { handle: whole.handle + bytes.start, allocation: Address::NULL })
    }

    fn finish(&self) -> Result {
        self.copy("wait for the stream", |_| 0)
    }

    fn free(&self, memory: Memory) {
        if memory.allocation.is_null() {
            return;
        }
        // SAFETY: `allocate` made it. If the context has gone, so has the memory.
        let _ = self.context.enter(|cu| Ok(unsafe { (cu.cuMemFree_v2)(memory.allocation) }));
    }

    fn write(&self, to: Memory, at: usize, bytes: &[u8]) -> Result {
        // SAFETY: the copy is waited for, so the bytes outlast it.
        self.copy("write to the device", |cu| unsafe {
            (cu.cuMemcpyHtoDAsync_v2)(to.handle + at, bytes.as_ptr(), bytes.len(), self.handle)
        })
    }

    fn read(&self, from: Memory, bytes: &mut [u8]) -> Result {
        // SAFETY: the copy is waited for, so the bytes outlast it.
        self.copy("read from the device", |cu| unsafe {
            (cu.cuMemcpyDtoHAsync_v2)(bytes.as_mut_ptr(), from.handle, bytes.len(), self.handle)
        })
    }

    fn relocate(&self, _: Memory, _: &Header) -> Result {
        Ok(())
    }

    fn load(&self, source: Source, log: &mut String) -> Result<Box<dyn Module>> {
        Ok(Box::new(module::Loaded::new(self, source, log)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_runs_where_nvidia_says_that_it_does() {
        let (ptx, cubin) = (&b".version 7.8"[..], &b"\x7fELF"[..]);
        let on = |capability, arch: &str, bytes| {
            let strings = vec![(&b"arch"[..], arch.as_bytes())];
            rank(&bundle::Image { strings, bytes, ..Default::default() }, capability)
        };
        assert!(
            on(90, "sm_90", cubin) > on(90, "sm_90", ptx)
                && on(90, "sm_90", ptx) > on(90, "sm_80", ptx)
        );
        assert!(on(120, "sm_75", ptx).is_some() && on(86, "sm_80", cubin).is_some());
        assert!(on(90, "sm_90a", ptx).is_some() && on(103, "sm_100f", ptx).is_some());
        for (arch, bytes) in
            [("sm_80", cubin), ("sm_120", ptx), ("sm_90a", ptx), ("gfx90a", cubin), ("", ptx)]
        {
            assert_eq!(on(100, arch, bytes), None, "{arch}");
        }
    }
}
