//! What `cuda` and `hip` each provide. Handles are addresses.
#![allow(unsafe_code)]

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::queue::Api,
};

/// Both number these errors alike.
pub const NOT_FOUND: i32 = 500;
const OUT_OF_MEMORY: i32 = 2;
pub const MAX_THREADS_PER_BLOCK: u32 = 0;

type Launch = unsafe extern "C" fn(
    Address,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    Address,
    *const *const u8,
    Address,
) -> i32;

/// The functions that differ only in their names.
pub struct Calls {
    pub synchronize: unsafe extern "C" fn(Address) -> i32,
    pub allocate: unsafe extern "C" fn(*mut Address, usize) -> i32,
    pub free: unsafe extern "C" fn(Address) -> i32,
    pub write: unsafe extern "C" fn(Address, *const u8, usize, Address) -> i32,
    pub read: unsafe extern "C" fn(*mut u8, Address, usize, Address) -> i32,
    pub load: unsafe extern "C" fn(*mut Address, *const u8) -> i32,
    pub unload: unsafe extern "C" fn(Address) -> i32,
    pub function: unsafe extern "C" fn(*mut Address, Address, *const u8) -> i32,
    pub attribute: unsafe extern "C" fn(*mut i32, u32, Address) -> i32,
    pub launch: Launch,
}

pub trait Driver: Send + Sync {
    fn api(&self) -> Api;
    fn calls(&self) -> Calls;
    /// The driver's own text for an error.
    fn text_of(&self, status: i32) -> Option<String>;
    /// Makes a context current, and gives what `leave` needs to undo that.
    fn enter(&self, context: Address) -> Result<i32>;
    fn leave(&self, outer: i32);
    /// Gives up a context that opening the device has made.
    fn release(&self, device: i32);
    /// Gives machine code. The context is current.
    fn compile(&self, text: &[u8], log: &mut String) -> Result<Vec<u8>>;
    /// `None` if the driver cannot say.
    fn parameter_sizes(&self, function: Address) -> Option<Vec<usize>>;
    /// The most groups along each dimension, where a group has this size.
    fn max_groups(&self, group: [usize; 3]) -> [usize; 3];
}

impl dyn Driver {
    pub fn name(&self) -> &'static str {
        if self.api() == Api::Cuda { "CUDA" } else { "HIP" }
    }

    pub fn meaning(&self, status: i32) -> String {
        format!("error {status}: {}", self.text_of(status).unwrap_or("unknown".into()))
    }

    /// `action` completes "cannot ...".
    pub fn check(&self, status: i32, action: &str) -> Result {
        let (name, finder) =
            (self.name(), if self.api() == Api::Cuda { "compute-sanitizer" } else { "rocgdb" });
        let (code, remedy) = match status {
            0 => return Ok(()),
            OUT_OF_MEMORY => (Code::OutOfMemory, "free some of the device's memory, send less, or give kernels a smaller --stack-size".into()),
            700 | 710 | 714..=719 => (
                Code::Device,
                format!("a kernel has crashed, and {name} refuses every later call of this process; {finder} shows where"),
            ),
            _ => (Code::Device, format!("see that code in {name}'s manual")),
        };
        Err(Error::new(
            code,
            format!("{name} cannot {action} ({}); {remedy}", self.meaning(status)),
        ))
    }

    /// For the calls that give their result through a pointer.
    pub fn get<T: Default>(&self, action: &str, call: impl FnOnce(*mut T) -> i32) -> Result<T> {
        let mut value = T::default();
        self.check(call(&mut value), action).map(|()| value)
    }

    pub fn check_build(&self, status: i32, remedy: &str) -> Result {
        let failure = |_| {
            Error::new(
                Code::BuildFailed,
                format!("{} gives {}; {remedy}", self.name(), self.meaning(status)),
            )
        };
        self.check(status, "load it").map_err(failure)
    }
}

/// A context that whoever has this keeps alive.
#[derive(Clone, Copy)]
pub struct Context {
    pub driver: &'static dyn Driver,
    pub handle: Address,
}

impl Context {
    /// Leaves the thread with the context that it had.
    pub fn enter<T>(self, work: impl FnOnce(&'static dyn Driver, Calls) -> Result<T>) -> Result<T> {
        let outer = self.driver.enter(self.handle)?;
        let result = work(self.driver, self.driver.calls());
        self.driver.leave(outer);
        result
    }
}
