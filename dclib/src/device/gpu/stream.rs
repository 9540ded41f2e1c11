//! Streams and memory.
#![allow(unsafe_code)]

use super::{
    api::{Calls, Context},
    module::Loaded,
};
use crate::{
    base::{
        address::Address,
        error::{Error, Result},
    },
    device::{
        module::{Module, ProgramCode},
        queue::{Api, Memory, Queue},
    },
};
use hpvm_format::image::Image;
use std::{ops::Range, sync::Arc};

/// What both drivers promise.
const ALLOCATION_ALIGN: usize = 256;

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

impl Stream {
    pub(super) fn new(context: Context, handle: Address, retained: Option<i32>) -> Self {
        Self { context, handle, retained }
    }

    /// Starts a copy, and waits for the stream.
    fn copy(&self, action: &str, start: impl FnOnce(&Calls) -> i32) -> Result {
        self.context.enter(|driver, calls| {
            driver.check(start(&calls), action)?;
            // SAFETY: the stream is live.
            driver.check(unsafe { (calls.synchronize)(self.handle) }, action)
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.retained.into_iter().for_each(|device| self.context.driver.release(device));
    }
}

impl Queue for Stream {
    fn api(&self) -> Api {
        self.context.driver.api()
    }

    fn context(&self) -> Address {
        self.context.handle
    }

    fn allocate(self: Arc<Self>, len: usize, align: usize) -> Result<Arc<dyn Memory>> {
        let size = len.saturating_add(align.saturating_sub(ALLOCATION_ALIGN));
        let block: Address = self.context.enter(|driver, calls| {
            // SAFETY: it gets room for its answer.
            driver.get("allocate memory", |to| unsafe { (calls.allocate)(to, size) })
        })?;
        let start = Address(block.0.next_multiple_of(align));
        Ok(Arc::new(Allocation { stream: self, start, len, owner: Owner::Itself(block) }))
    }

    fn finish(&self) -> Result {
        self.copy("wait for the stream", |_| 0)
    }

    fn load(self: Arc<Self>, code: ProgramCode, log: &mut String) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(Loaded::new(self.context, self.handle, self, code, log)?))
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
            let _ = self.stream.context.enter(|_, calls| Ok(unsafe { (calls.free)(block) }));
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
        self.stream.copy("write to the device", |calls| unsafe {
            (calls.write)(to, bytes.as_ptr(), bytes.len(), self.stream.handle)
        })
    }

    fn write_snapshot(&self, image: &Image) -> Result {
        self.write(0, image.bytes)
    }

    fn relocate(&self) -> Result {
        Ok(())
    }

    fn read(&self, at: usize, bytes: &mut [u8]) -> Result {
        let from = self.address_of(at, bytes.len())?;
        // SAFETY: so many are there. The copy is waited for, so the bytes outlast it.
        self.stream.copy("read from the device", |calls| unsafe {
            (calls.read)(bytes.as_mut_ptr(), from, bytes.len(), self.stream.handle)
        })
    }
}
