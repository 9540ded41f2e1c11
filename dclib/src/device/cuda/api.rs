//! The part of CUDA's driver interface that is used, from `cuda.h`. Handles are addresses.
#![allow(unsafe_code)]

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::driver::functions,
};
use std::{
    ffi::{CStr, c_char},
    sync::LazyLock,
};

pub const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub const COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub const MAX_THREADS_PER_BLOCK: u32 = 0;
pub const JIT_ERROR_LOG_BUFFER: u32 = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE: u32 = 6;
pub const JIT_INPUT_PTX: u32 = 1;
pub const NOT_FOUND: i32 = 500;
const OUT_OF_MEMORY: i32 = 2;

functions! {
    Cu {
        cuInit(u32) -> i32;
        cuGetErrorString(i32, *mut *const c_char) -> i32;
        cuDeviceGetCount(*mut i32) -> i32;
        cuDeviceGet(*mut i32, i32) -> i32;
        cuDeviceGetName(*mut u8, i32, i32) -> i32;
        cuDeviceGetAttribute(*mut i32, u32, i32) -> i32;
        cuDeviceTotalMem_v2(*mut usize, i32) -> i32;
        cuDevicePrimaryCtxRetain(*mut Address, i32) -> i32;
        cuDevicePrimaryCtxRelease_v2(i32) -> i32;
        cuCtxGetCurrent(*mut Address) -> i32;
        cuCtxSetCurrent(Address) -> i32;
        cuCtxPushCurrent_v2(Address) -> i32;
        cuCtxPopCurrent_v2(*mut Address) -> i32;
        cuStreamGetCtx(Address, *mut Address) -> i32;
        cuStreamSynchronize(Address) -> i32;
        cuMemAlloc_v2(*mut Address, usize) -> i32;
        cuMemFree_v2(Address) -> i32;
        cuMemcpyHtoDAsync_v2(Address, *const u8, usize, Address) -> i32;
        cuMemcpyDtoHAsync_v2(*mut u8, Address, usize, Address) -> i32;
        cuLinkCreate_v2(u32, *mut u32, *mut usize, *mut Address) -> i32;
        cuLinkAddData_v2(Address, u32, *const u8, usize, *const c_char, u32, Address, Address) -> i32;
        cuLinkComplete(Address, *mut Address, *mut usize) -> i32;
        cuLinkDestroy(Address) -> i32;
        cuModuleLoadData(*mut Address, *const u8) -> i32;
        cuModuleUnload(Address) -> i32;
        cuModuleGetFunction(*mut Address, Address, *const u8) -> i32;
        cuFuncGetAttribute(*mut i32, u32, Address) -> i32;
        cuLaunchKernel(Address, u32, u32, u32, u32, u32, u32, u32, Address, *const *const u8, Address) -> i32;
    }
    optional {
        cuFuncGetParamInfo(Address, usize, *mut usize, *mut usize) -> i32;
    }
}

pub fn cu() -> Result<&'static Cu> {
    static LOADED: LazyLock<std::result::Result<Cu, libloading::Error>> =
        LazyLock::new(|| Cu::load("cuInit", "libcuda.so.1"));
    let absent = |cause: &dyn std::fmt::Display| {
        Error::new(
            Code::NoDevice,
            format!("CUDA cannot be loaded ({cause}); for an NVIDIA GPU, install its driver"),
        )
    };
    let cu = LOADED.as_ref().map_err(|cause| absent(cause))?;
    // SAFETY: it may be called any number of times.
    match unsafe { (cu.cuInit)(0) } {
        0 => Ok(cu),
        status => Err(absent(&cu.meaning(status))),
    }
}

impl Cu {
    pub fn meaning(&self, status: i32) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives null or a string that lasts.
        let text = unsafe {
            (self.cuGetErrorString)(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        };
        format!("error {status}: {}", text.unwrap_or("unknown".into()))
    }

    /// `action` completes "cannot ...".
    pub fn check(&self, status: i32, action: &str) -> Result {
        let (code, remedy) = match status {
            0 => return Ok(()),
            OUT_OF_MEMORY => (Code::OutOfMemory, "free some of the device's memory, or send less"),
            700..=719 => (Code::Device, "if a kernel has crashed, compute-sanitizer shows where"),
            _ => (Code::Device, "see that code in CUDA's driver manual"),
        };
        Err(Error::new(code, format!("CUDA cannot {action} ({}); {remedy}", self.meaning(status))))
    }

    /// For the calls that give their result through a pointer.
    pub fn get<T: Default>(&self, action: &str, call: impl FnOnce(*mut T) -> i32) -> Result<T> {
        let mut value = T::default();
        self.check(call(&mut value), action).map(|()| value)
    }
}

/// A context that whoever has this keeps alive.
#[derive(Clone, Copy)]
pub struct Context {
    pub cu: &'static Cu,
    pub handle: Address,
}

impl Context {
    /// Leaves the thread with the context that it had.
    pub fn enter<T>(self, work: impl FnOnce(&'static Cu) -> Result<T>) -> Result<T> {
        // SAFETY: the context is live.
        let status = unsafe { (self.cu.cuCtxPushCurrent_v2)(self.handle) };
        self.cu.check(status, "enter its context")?;
        let (result, mut left) = (work(self.cu), Address::NULL);
        // SAFETY: it gets room for its answer.
        unsafe { (self.cu.cuCtxPopCurrent_v2)(&mut left) };
        result
    }
}
