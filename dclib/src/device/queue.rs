//! What the rest of libdclib needs of a driver, to move data. `opencl` and `gpu` each provide it.
#![forbid(unsafe_code)]

use super::module::{Module, ProgramCode};
use crate::base::{address::Address, error::Result};
use hpvm_format::image::Image;
use std::{ops::Range, sync::Arc};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    OpenCl,
    Cuda,
    Hip,
}

/// A command queue or a stream.
pub trait Queue: Send + Sync {
    fn api(&self) -> Api;
    /// Memory is usable by the queues that share this.
    fn context(&self) -> Address;
    fn allocate(self: Arc<Self>, size: usize, align: usize) -> Result<Arc<dyn Memory>>;
    fn finish(&self) -> Result;
    /// Leaves the driver's log in `log`, whether or not it fails.
    fn load(self: Arc<Self>, code: ProgramCode, log: &mut String) -> Result<Arc<dyn Module>>;
}

/// Owns memory on a device. A transfer waits for all that is in the memory's queue, and is an error if
/// it would pass the memory's end.
pub trait Memory: Send + Sync {
    fn queue(&self) -> &dyn Queue;
    /// What a kernel takes as its argument: a `cl_mem`, or an address.
    fn handle(&self) -> Address;
    /// A stretch whose offset is a multiple of 4096. It keeps the whole alive.
    fn part(self: Arc<Self>, bytes: Range<usize>, align: usize) -> Result<Arc<dyn Memory>>;
    fn write(&self, at: usize, bytes: &[u8]) -> Result;
    /// Also has the device relocate it, if only the device knows its address.
    fn write_snapshot(&self, image: &Image) -> Result;
    /// For a snapshot that the driver has moved since then.
    fn relocate(&self) -> Result;
    fn read(&self, at: usize, bytes: &mut [u8]) -> Result;
}
