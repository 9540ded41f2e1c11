//! The functions of `device.h` and `detail/threads.h` that run kernels.

use super::{
    arguments::{bytes, image, require, text},
    device::Opened,
    errors::{ErrorOut, code},
};
use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
    },
    device::{self, Argument, DeviceArray, DeviceSnapshot, Size, on_host, program::Program},
};
use hpvm_format::kernels::Value;
use std::ffi::c_char;

/// # Safety
/// Its `data` is what its kind says.
unsafe fn argument<'a>(raw: &abi::hpvm_argument) -> Result<Argument<'a>> {
    let (data, invalid) = (Address::of(raw.data), |what| Error::new(Code::InvalidArgument, what));
    let value = match raw.type_ {
        abi::HPVM_VALUE_INTEGER => Value::Integer(raw.size),
        abi::HPVM_VALUE_FLOAT => Value::Float(raw.size),
        abi::HPVM_VALUE_STRUCT => Value::Struct(raw.size, raw.fingerprint),
        _ => return Err(invalid("its type is not an hpvm_value_type")),
    };
    // SAFETY: the caller's promise.
    unsafe {
        Ok(match raw.kind {
            abi::HPVM_ARGUMENT_VALUE => {
                Argument::Value(value, bytes(data, Some(raw.size).filter(|&size| size > 0))?)
            }
            abi::HPVM_ARGUMENT_ARRAY | abi::HPVM_ARGUMENT_CONST_ARRAY => Argument::Array {
                element: value,
                bytes: bytes(data, raw.size.checked_mul(raw.count))?,
                comes_back: raw.kind == abi::HPVM_ARGUMENT_ARRAY,
            },
            abi::HPVM_ARGUMENT_SNAPSHOT | abi::HPVM_ARGUMENT_CONST_SNAPSHOT => Argument::Snapshot {
                image: image(data)?.into(),
                comes_back: raw.kind == abi::HPVM_ARGUMENT_SNAPSHOT,
            },
            abi::HPVM_ARGUMENT_DEVICE_SNAPSHOT => Argument::Resident(require(
                data.pointer::<DeviceSnapshot>().as_ref(),
                "device's snapshot",
            )?),
            abi::HPVM_ARGUMENT_DEVICE_ARRAY => Argument::ResidentArray(
                value,
                require(data.pointer::<DeviceArray>().as_ref(), "device's array")?,
            ),
            _ => return Err(invalid("its kind is not an hpvm_argument_kind")),
        })
    }
}

/// # Safety
/// `kernel` is a string, so many arguments are there, and `how` may be called with them.
unsafe fn run(
    how: unsafe fn(&Program, &str, Size, Vec<Argument>) -> Result,
    program: Option<&Program>,
    kernel: *const c_char,
    [threads, group]: [Option<&[usize; 3]>; 2],
    (arguments, count): (*const abi::hpvm_argument, usize),
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let (program, kernel) = (require(program, "program")?, text(kernel).to_string_lossy());
        let each = |index: usize| {
            let raw =
                require(arguments.as_ref(), "list of arguments").map(|_| &*arguments.add(index))?;
            argument(raw).map_err(|error| error.about(device::numbered(index)))
        };
        let launch = || {
            let all = (0..count).map(each).collect::<Result<_>>()?;
            how(
                program,
                &kernel,
                Size::new(*require(threads, "number of threads")?, group.copied())?,
                all,
            )
        };
        launch().map_err(|error| error.about(format_args!("kernel {kernel:?}")))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_launch(
    program: Option<&Program>,
    kernel: *const c_char,
    threads: Option<&[usize; 3]>,
    arguments: *const abi::hpvm_argument,
    count: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes a string and this many arguments, and lends what those point to.
    code(error, || unsafe {
        run(device::launch, program, kernel, [threads, None], (arguments, count))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_launch_in_groups(
    program: Option<&Program>,
    kernel: *const c_char,
    threads: Option<&[usize; 3]>,
    group: Option<&[usize; 3]>,
    arguments: *const abi::hpvm_argument,
    count: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes a string and this many arguments, and lends what those point to.
    code(error, || unsafe {
        run(device::launch, program, kernel, [threads, group], (arguments, count))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_start(
    program: Option<&Program>,
    kernel: *const c_char,
    threads: Option<&[usize; 3]>,
    group: Option<&[usize; 3]>,
    arguments: *const abi::hpvm_argument,
    count: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes a string and this many arguments, and lends what those point to.
    code(error, || unsafe {
        run(device::start, program, kernel, [threads, group], (arguments, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_wait(opened: Option<&Opened>, error: ErrorOut) -> u32 {
    code(error, || require(opened, "device")?.device.pending.wait())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_run_groups(
    thread: *mut abi::hpvm_dc_thread,
    group: Option<&[usize; 3]>,
    kernel: Option<unsafe extern "C" fn(Address) -> i32>,
    context: Address,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the headers pass their own thread, and a function that does not unwind.
    code(error, || unsafe {
        let (kernel, size) =
            (*require(kernel.as_ref(), "kernel")?, Size::new((*thread).size, group.copied())?);
        on_host::run(thread, size, &|| kernel(context) != 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_host_group(dimension: u32) -> usize {
    on_host::group_size(dimension as usize)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_host_barrier() {
    on_host::barrier();
}
