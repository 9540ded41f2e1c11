//! NVIDIA's GPUs, through the part of `cuda.h` that is used.
#![allow(unsafe_code)]

use super::{
    api::{Calls, Context, Driver},
    stream::Stream,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        driver::{functions, terminated, text_of},
        info::{Info, Listed, Targets},
        queue::Api,
    },
};
use std::{
    ffi::{CStr, c_char},
    sync::{Arc, LazyLock},
};

const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const COMPUTE_CAPABILITY_MINOR: u32 = 76;
const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE: u32 = 6;
const JIT_INPUT_PTX: u32 = 1;
const LOG_SIZE: usize = 64 << 10;
/// The handles up to this one name default streams, which belong to the current context.
const LAST_DEFAULT_STREAM: Address = Address(2);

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

fn cu() -> Result<&'static Cu> {
    static LOADED: LazyLock<std::result::Result<Cu, libloading::Error>> =
        LazyLock::new(|| Cu::load("cuInit", &["libcuda.so.1"]));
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
        status => Err(absent(&(cu as &dyn Driver).meaning(status))),
    }
}

impl Driver for Cu {
    fn api(&self) -> Api {
        Api::Cuda
    }

    fn calls(&self) -> Calls {
        Calls {
            synchronize: self.cuStreamSynchronize,
            allocate: self.cuMemAlloc_v2,
            free: self.cuMemFree_v2,
            write: self.cuMemcpyHtoDAsync_v2,
            read: self.cuMemcpyDtoHAsync_v2,
            load: self.cuModuleLoadData,
            unload: self.cuModuleUnload,
            function: self.cuModuleGetFunction,
            attribute: self.cuFuncGetAttribute,
            launch: self.cuLaunchKernel,
        }
    }

    fn text_of(&self, status: i32) -> Option<String> {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives null or a string that lasts.
        unsafe {
            (self.cuGetErrorString)(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into())
        }
    }

    fn enter(&self, context: Address) -> Result<i32> {
        // SAFETY: the context is live.
        let status = unsafe { (self.cuCtxPushCurrent_v2)(context) };
        (self as &dyn Driver).check(status, "enter its context").map(|()| 0)
    }

    fn leave(&self, _: i32) {
        let mut left = Address::NULL;
        // SAFETY: it gets room for its answer.
        unsafe { (self.cuCtxPopCurrent_v2)(&mut left) };
    }

    fn release(&self, device: i32) {
        // SAFETY: `open` has retained it.
        unsafe { (self.cuDevicePrimaryCtxRelease_v2)(device) };
    }

    /// The linker is the way to have PTX compiled and get the machine code back.
    fn compile(&self, ptx: &[u8], log: &mut String) -> Result<Vec<u8>> {
        let ptx = terminated(ptx.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(ptx));
        let driver: &dyn Driver = self;
        let mut errors = vec![0; LOG_SIZE];
        let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE];
        let mut values = [errors.as_mut_ptr() as usize, LOG_SIZE];
        let (mut start, mut size, none) = (Address::NULL, 0, Address::NULL);
        // SAFETY: the options and the log outlast the linker, whose output is copied before it goes.
        let cubin = unsafe {
            let linker = driver.get("start its linker", |to| {
                (self.cuLinkCreate_v2)(2, options.as_mut_ptr(), values.as_mut_ptr(), to)
            })?;
            let status = match (self.cuLinkAddData_v2)(
                linker,
                JIT_INPUT_PTX,
                ptx.as_ptr(),
                ptx.len(),
                c"ptx".as_ptr(),
                0,
                none,
                none,
            ) {
                0 => (self.cuLinkComplete)(linker, &mut start, &mut size),
                status => status,
            };
            let cubin = driver
                .check_build(status, "mend the PTX, or upgrade a driver that is older than it")
                .map(|()| start.bytes(size).to_vec());
            (self.cuLinkDestroy)(linker);
            cubin
        };
        *log = text_of(&errors);
        cubin
    }

    fn parameter_sizes(&self, function: Address) -> Option<Vec<usize>> {
        let ask = self.cuFuncGetParamInfo?;
        let size_of = |index| {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the function is live. The call fails past its last parameter.
            (unsafe { ask(function, index, &mut offset, &mut size) } == 0).then_some(size)
        };
        Some((0..).map_while(size_of).collect())
    }

    fn max_groups(&self, _: [usize; 3]) -> [usize; 3] {
        [(1 << 31) - 1, 65535, 65535]
    }
}

pub fn devices() -> Result<Vec<Listed>> {
    let (cu, action) = (cu()?, "list its devices");
    let driver: &dyn Driver = cu;
    // SAFETY: each call gets room for its answer, and a device that the driver has listed.
    let describe = |ordinal| unsafe {
        let device = driver.get(action, |to| (cu.cuDeviceGet)(to, ordinal))?;
        let attribute =
            |which| driver.get(action, |to| (cu.cuDeviceGetAttribute)(to, which, device));
        let capability =
            attribute(COMPUTE_CAPABILITY_MAJOR)? * 10 + attribute(COMPUTE_CAPABILITY_MINOR)?;
        let mut name = [0; 256];
        driver.check((cu.cuDeviceGetName)(name.as_mut_ptr(), name.len() as i32, device), action)?;
        let info = Info {
            name: text_of(&name),
            platform: "CUDA".into(),
            targets: Targets::Cuda { capability: capability as u32 },
            memory: driver.get(action, |to| (cu.cuDeviceTotalMem_v2)(to, device))? as u64,
            is_gpu: true,
        };
        Ok(Listed { info, open: Box::new(move || Ok(Arc::new(open(cu, device)?))) })
    };
    // SAFETY: it gets room for its answer.
    match driver.get(action, |to| unsafe { (cu.cuDeviceGetCount)(to) })? {
        0 => Err(Error::new(Code::NoDevice, "CUDA has no device; check CUDA_VISIBLE_DEVICES")),
        count => (0..count).map(describe).collect(),
    }
}

/// The default stream of the context that CUDA's runtime uses too.
fn open(cu: &'static Cu, device: i32) -> Result<Stream> {
    let driver: &dyn Driver = cu;
    // SAFETY: it gets room for its answer.
    let handle =
        driver.get("open the device", |to| unsafe { (cu.cuDevicePrimaryCtxRetain)(to, device) })?;
    Ok(Stream::new(Context { driver, handle }, Address::NULL, Some(device)))
}

/// # Safety
/// `stream` is a stream that outlives the result, or names a default stream.
pub unsafe fn users_stream(stream: Address) -> Result<Stream> {
    let (cu, action) = (cu()?, "find the stream's context");
    let driver: &dyn Driver = cu;
    // SAFETY: the caller's promise, and each call gets room for its answer.
    let handle = unsafe {
        if stream <= LAST_DEFAULT_STREAM
            && driver.get(action, |to| (cu.cuCtxGetCurrent)(to))?.is_null()
        {
            // The runtime's first call on this thread would do the same, and never undo it.
            let device = driver.get(action, |to| (cu.cuDeviceGet)(to, 0))?;
            let first = driver.get(action, |to| (cu.cuDevicePrimaryCtxRetain)(to, device))?;
            driver.check((cu.cuCtxSetCurrent)(first), action)?;
        }
        driver.get(action, |to| (cu.cuStreamGetCtx)(stream, to))?
    };
    Ok(Stream::new(Context { driver, handle }, stream, None))
}
