//! The part of OpenCL's C interface that is used, from `CL/cl.h`. Handles are addresses.
#![allow(unsafe_code)]

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::driver::{functions, text_of},
};
use bytemuck::Pod;
use std::sync::LazyLock;

pub const PLATFORM_NAME: u32 = 0x0902;
pub const DEVICE_TYPE: u32 = 0x1000;
pub const DEVICE_ADDRESS_BITS: u32 = 0x100D;
pub const DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
pub const DEVICE_MEM_BASE_ADDR_ALIGN: u32 = 0x1019;
pub const DEVICE_SINGLE_FP_CONFIG: u32 = 0x101B;
pub const DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
pub const DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101F;
pub const DEVICE_ENDIAN_LITTLE: u32 = 0x1026;
pub const DEVICE_NAME: u32 = 0x102B;
pub const DRIVER_VERSION: u32 = 0x102D;
pub const DEVICE_VERSION: u32 = 0x102F;
pub const DEVICE_EXTENSIONS: u32 = 0x1030;
pub const DEVICE_IL_VERSION: u32 = 0x105B;
pub const QUEUE_CONTEXT: u32 = 0x1090;
pub const QUEUE_DEVICE: u32 = 0x1091;
pub const PROGRAM_BINARY_SIZES: u32 = 0x1165;
pub const PROGRAM_BINARIES: u32 = 0x1166;
pub const PROGRAM_KERNEL_NAMES: u32 = 0x1168;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const KERNEL_NUM_ARGS: u32 = 0x1191;
pub const KERNEL_ARG_ADDRESS_QUALIFIER: u32 = 0x1196;
pub const KERNEL_ARG_TYPE_NAME: u32 = 0x1198;
pub const KERNEL_ARG_ADDRESS_LOCAL: u32 = 0x119C;
pub const KERNEL_ARG_ADDRESS_PRIVATE: u32 = 0x119E;
pub const KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;
pub const KERNEL_COMPILE_WORK_GROUP_SIZE: u32 = 0x11B1;
pub const FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;
pub const DEVICE_TYPE_CPU: u64 = 2;
pub const DEVICE_TYPE_GPU: u64 = 4;
pub const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
pub const MEM_READ_WRITE: u64 = 1;
pub const BUFFER_CREATE_TYPE_REGION: u32 = 0x1220;
pub const BLOCKING: u32 = 1;
pub const INVALID_COMMAND_QUEUE: i32 = -36;
pub const INVALID_KERNEL_NAME: i32 = -46;

/// Stands for each list, callback and event that is left out.
pub const NONE: Address = Address::NULL;

type Text = *const u8;

functions! {
    Cl {
        clGetPlatformIDs(u32, *mut Address, *mut u32) -> i32;
        clGetPlatformInfo(Address, u32, usize, *mut u8, *mut usize) -> i32;
        clGetDeviceIDs(Address, u64, u32, *mut Address, *mut u32) -> i32;
        clGetDeviceInfo(Address, u32, usize, *mut u8, *mut usize) -> i32;
        clCreateContext(Address, u32, *const Address, Address, Address, *mut i32) -> Address;
        clReleaseContext(Address) -> i32;
        clCreateCommandQueue(Address, Address, u64, *mut i32) -> Address;
        clGetCommandQueueInfo(Address, u32, usize, *mut u8, *mut usize) -> i32;
        clRetainCommandQueue(Address) -> i32;
        clReleaseCommandQueue(Address) -> i32;
        clCreateBuffer(Address, u64, usize, Address, *mut i32) -> Address;
        clCreateSubBuffer(Address, u64, u32, *const [usize; 2], *mut i32) -> Address;
        clReleaseMemObject(Address) -> i32;
        clEnqueueWriteBuffer(Address, Address, u32, usize, usize, *const u8, u32, Address, Address) -> i32;
        clEnqueueReadBuffer(Address, Address, u32, usize, usize, *mut u8, u32, Address, Address) -> i32;
        clEnqueueBarrierWithWaitList(Address, u32, Address, Address) -> i32;
        clEnqueueNDRangeKernel(Address, Address, u32, Address, *const usize, *const usize, u32, Address, Address) -> i32;
        clFlush(Address) -> i32;
        clFinish(Address) -> i32;
        clCreateProgramWithSource(Address, u32, *const Text, *const usize, *mut i32) -> Address;
        clCreateProgramWithBinary(Address, u32, *const Address, *const usize, *const Text, *mut i32, *mut i32) -> Address;
        clBuildProgram(Address, u32, *const Address, Text, Address, Address) -> i32;
        clCompileProgram(Address, u32, *const Address, Text, u32, *const Address, *const Text, Address, Address) -> i32;
        clLinkProgram(Address, u32, *const Address, Text, u32, *const Address, Address, Address, *mut i32) -> Address;
        clGetProgramInfo(Address, u32, usize, *mut u8, *mut usize) -> i32;
        clGetProgramBuildInfo(Address, Address, u32, usize, *mut u8, *mut usize) -> i32;
        clReleaseProgram(Address) -> i32;
        clCreateKernel(Address, Text, *mut i32) -> Address;
        clGetKernelInfo(Address, u32, usize, *mut u8, *mut usize) -> i32;
        clGetKernelArgInfo(Address, u32, u32, usize, *mut u8, *mut usize) -> i32;
        clGetKernelWorkGroupInfo(Address, Address, u32, usize, *mut u8, *mut usize) -> i32;
        clSetKernelArg(Address, u32, usize, *const u8) -> i32;
        clReleaseKernel(Address) -> i32;
    }
    optional {
        clCreateProgramWithIL(Address, *const u8, usize, *mut i32) -> Address;
    }
}

pub const INSTALL: &str =
    "install the device's OpenCL driver, or for the CPU: apt-get install pocl-opencl-icd";

pub fn cl() -> Result<&'static Cl> {
    static LOADED: LazyLock<std::result::Result<Cl, libloading::Error>> =
        LazyLock::new(|| Cl::load("clGetPlatformIDs", &["libOpenCL.so.1"]));
    let absent =
        |cause| Error::new(Code::NoDevice, format!("OpenCL cannot be loaded ({cause}); {INSTALL}"));
    LOADED.as_ref().map_err(absent)
}

/// `action` completes "cannot ...".
pub fn check(status: i32, action: &str) -> Result {
    let (code, meaning) = match status {
        0 => return Ok(()),
        -4 | -6 | -61 => (Code::OutOfMemory, "it is out of memory; free some, or send less"),
        -5 => (
            Code::Device,
            "it is out of resources, or a kernel has crashed; look for an access out of bounds",
        ),
        -2 => (Code::NoDevice, "the device is not available; end what else is using it"),
        -3 | -16 => (Code::BuildFailed, "the driver has no compiler; load a binary"),
        -11 | -15 | -17 => (Code::BuildFailed, "the compiler has found errors"),
        -42 => (Code::BuildFailed, "the binary is damaged, or is for another device or driver"),
        -43 | -66 => (Code::BuildFailed, "the driver does not know one of the build options"),
        // The queue was valid when it was retained. NVIDIA's driver says these after a fault.
        INVALID_COMMAND_QUEUE | -9999 => (
            Code::Device,
            "a kernel has crashed, and the driver has given up its queue; look for an access out of bounds, and open the device again",
        ),
        -52..=-49 | -38 => {
            (Code::InvalidArgument, "it does not fit the parameter; pass that very type")
        }
        -55 | -54 | -63 => (
            Code::InvalidArgument,
            "the device refuses this number of threads; launch fewer, or a multiple of the kernel's group",
        ),
        _ => (Code::Device, "see that code in the OpenCL specification"),
    };
    Err(Error::new(code, format!("OpenCL cannot {action} (error {status}): {meaning}")))
}

/// For the calls that give an object, and their status through a pointer.
pub fn create(action: &str, call: impl FnOnce(*mut i32) -> Address) -> Result<Address> {
    let mut status = 0;
    let object = call(&mut status);
    check(status, action).map(|()| object)
}

/// For the `clGet...Info` calls, given their last three arguments.
pub fn number<T: Pod>(query: impl Fn(usize, *mut u8, *mut usize) -> i32) -> Result<T> {
    let mut value = T::zeroed();
    let room = bytemuck::bytes_of_mut(&mut value);
    check(query(room.len(), room.as_mut_ptr(), NONE.pointer()), "answer a query").map(|()| value)
}

/// Likewise. It is empty if the driver does not know the query.
pub fn text(query: impl Fn(usize, *mut u8, *mut usize) -> i32) -> String {
    let mut size = 0;
    query(0, NONE.pointer(), &mut size);
    let mut bytes = vec![0; size];
    if size > 0 && query(size, bytes.as_mut_ptr(), NONE.pointer()) == 0 {
        text_of(&bytes)
    } else {
        String::new()
    }
}

/// Calls a `clGet...Info` through `number` or `text`.
macro_rules! query {
    ($kind:ident, $function:expr, $($argument:expr),*) => {
        // SAFETY: the objects are live, and the last three arguments describe the room for the answer.
        $crate::device::opencl::api::$kind(|size, to, written| unsafe { $function($($argument,)* size, to, written) })
    };
}
pub(super) use query;

/// A device in a context, both of which whoever has this keeps alive.
#[derive(Clone, Copy)]
pub struct DeviceInContext {
    pub cl: &'static Cl,
    pub context: Address,
    pub device: Address,
}

/// Releases an object when it goes.
pub struct Owned(pub Address, pub unsafe extern "C" fn(Address) -> i32);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this holds one reference to the object.
        unsafe { self.1(self.0) };
    }
}
