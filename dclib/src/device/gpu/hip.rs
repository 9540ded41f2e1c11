//! AMD's GPUs, through the part of `hip_runtime_api.h` that is used.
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
        driver::{functions, text_of},
        info::{Info, Listed, Targets},
        queue::Api,
    },
};
use std::{
    ffi::{CStr, c_char},
    sync::{Arc, LazyLock},
};

/// Only a development package has the last.
const FILES: [&str; 5] = [
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "libamdhip64.so.5",
    "/opt/rocm/lib/libamdhip64.so",
    "libamdhip64.so",
];

/// Where `hipDeviceProp_t` has `gcnArchName`. Later versions keep this layout for the unsuffixed symbol.
const ARCH_NAME: usize = 396;
/// More than any version's struct.
const PROPERTIES_WORDS: usize = 512;

functions! {
    Hip {
        hipGetErrorString(i32) -> *const c_char;
        hipGetDeviceCount(*mut i32) -> i32;
        hipGetDeviceProperties(*mut u64, i32) -> i32;
        hipDeviceTotalMem(*mut usize, i32) -> i32;
        hipGetDevice(*mut i32) -> i32;
        hipSetDevice(i32) -> i32;
        hipStreamSynchronize(Address) -> i32;
        hipMalloc(*mut Address, usize) -> i32;
        hipFree(Address) -> i32;
        hipMemcpyHtoDAsync(Address, *const u8, usize, Address) -> i32;
        hipMemcpyDtoHAsync(*mut u8, Address, usize, Address) -> i32;
        hipModuleLoadData(*mut Address, *const u8) -> i32;
        hipModuleUnload(Address) -> i32;
        hipModuleGetFunction(*mut Address, Address, *const u8) -> i32;
        hipFuncGetAttribute(*mut i32, u32, Address) -> i32;
        hipModuleLaunchKernel(Address, u32, u32, u32, u32, u32, u32, u32, Address, *const *const u8, Address) -> i32;
    }
    optional {}
}

/// HIP has no contexts, so one more than a device's number stands for one.
impl Driver for Hip {
    fn api(&self) -> Api {
        Api::Hip
    }

    fn calls(&self) -> Calls {
        Calls {
            synchronize: self.hipStreamSynchronize,
            allocate: self.hipMalloc,
            free: self.hipFree,
            write: self.hipMemcpyHtoDAsync,
            read: self.hipMemcpyDtoHAsync,
            load: self.hipModuleLoadData,
            unload: self.hipModuleUnload,
            function: self.hipModuleGetFunction,
            attribute: self.hipFuncGetAttribute,
            launch: self.hipModuleLaunchKernel,
        }
    }

    fn text_of(&self, status: i32) -> Option<String> {
        // SAFETY: the driver gives null or a string that lasts.
        unsafe {
            (self.hipGetErrorString)(status)
                .as_ref()
                .map(|text| CStr::from_ptr(text).to_string_lossy().into())
        }
    }

    fn enter(&self, context: Address) -> Result<i32> {
        let (driver, action): (&dyn Driver, _) = (self, "choose the device");
        // SAFETY: the first gets room for its answer, and the second a device that the driver has listed.
        unsafe {
            let outer = driver.get(action, |to| (self.hipGetDevice)(to))?;
            driver.check((self.hipSetDevice)(context.0 as i32 - 1), action).map(|()| outer)
        }
    }

    fn leave(&self, outer: i32) {
        // SAFETY: the thread had that device before.
        unsafe { (self.hipSetDevice)(outer) };
    }

    fn release(&self, _: i32) {}

    fn compile(&self, _: &[u8], _: &mut String) -> Result<Vec<u8>> {
        Err(Error::new(
            Code::NoImage,
            "HIP loads code objects only, and this is none; make one with hetero-dc kernel or hipcc --genco",
        ))
    }

    fn parameter_sizes(&self, _: Address) -> Option<Vec<usize>> {
        None
    }

    fn max_groups(&self, group: [usize; 3]) -> [usize; 3] {
        group.map(|side| u32::MAX as usize / side)
    }
}

pub fn devices() -> Result<Vec<Listed>> {
    static LOADED: LazyLock<std::result::Result<Hip, libloading::Error>> =
        LazyLock::new(|| Hip::load("hipModuleLaunchKernel", &FILES));
    let absent = |cause| {
        Error::new(
            Code::NoDevice,
            format!("HIP cannot be loaded ({cause}); for an AMD GPU, install ROCm"),
        )
    };
    let hip = LOADED.as_ref().map_err(absent)?;
    let (driver, action): (&'static dyn Driver, _) = (hip, "list its devices");
    // SAFETY: each call gets room for its answer, and a device that the driver has counted.
    let describe = |device| unsafe {
        let mut words = [0; PROPERTIES_WORDS];
        driver.check((hip.hipGetDeviceProperties)(words.as_mut_ptr(), device), action)?;
        let properties: &[u8] = bytemuck::cast_slice(&words);
        let info = Info {
            name: text_of(properties),
            platform: "HIP".into(),
            targets: Targets::Hip { arch: text_of(&properties[ARCH_NAME..]) },
            memory: driver.get(action, |to| (hip.hipDeviceTotalMem)(to, device))? as u64,
            is_gpu: true,
        };
        let context = Context { driver, handle: Address(device as usize + 1) };
        Ok(Listed {
            info,
            open: Box::new(move || Ok(Arc::new(Stream::new(context, Address::NULL, None)))),
        })
    };
    // SAFETY: it gets room for its answer. Without a device it fails.
    match driver.get(action, |to| unsafe { (hip.hipGetDeviceCount)(to) }).unwrap_or(0) {
        0 => Err(Error::new(
            Code::NoDevice,
            "HIP has no device; check HIP_VISIBLE_DEVICES, and your access to /dev/kfd",
        )),
        count => (0..count).map(describe).collect(),
    }
}
