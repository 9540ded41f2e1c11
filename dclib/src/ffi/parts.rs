//! The functions of `device.h` that move an array, or a part of a snapshot.

use super::{
    arguments::{bytes, require},
    device::{Opened, boxed, release},
    errors::{ErrorOut, code},
};
use crate::{
    base::{address::Address, error::Result},
    device::{DeviceArray, DeviceSnapshot},
};

const SNAPSHOT: &str = "device's snapshot";
const ARRAY: &str = "device's array";

/// # Safety
/// So many bytes may be written there.
unsafe fn room<'a>(start: Address, size: usize) -> Result<&'a mut [u8]> {
    // SAFETY: the caller's promise. `bytes` refuses what cannot be a slice.
    unsafe {
        bytes(start, Some(size)).map(|_| if size == 0 { &mut [] } else { start.bytes_mut(size) })
    }
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_buf_root(snapshot: Option<&DeviceSnapshot>) -> usize {
    snapshot.map_or(0, |own| own.header().root as usize)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_buf_write(
    snapshot: Option<&DeviceSnapshot>,
    at: usize,
    from: Address,
    size: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes this many bytes.
    code(error, || require(snapshot, SNAPSHOT)?.write_part(at, unsafe { bytes(from, Some(size)) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_buf_read(
    snapshot: Option<&DeviceSnapshot>,
    at: usize,
    to: Address,
    size: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes room for this many bytes.
    code(error, || require(snapshot, SNAPSHOT)?.read_part(at, unsafe { room(to, size) }?))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_buf_follow(
    snapshot: Option<&DeviceSnapshot>,
    at: usize,
    target: Option<&mut usize>,
    error: ErrorOut,
) -> u32 {
    code(error, || {
        require(target.as_ref(), "target")?;
        require(snapshot, SNAPSHOT)?
            .follow(at)
            .map(|own| target.into_iter().for_each(|target| *target = own))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_device_buf_peek(
    snapshot: Option<&DeviceSnapshot>,
    at: usize,
    to: Address,
    size: usize,
    base: &mut usize,
    error: ErrorOut,
) -> u32 {
    code(error, || {
        // SAFETY: the caller passes room for this many bytes.
        require(snapshot, SNAPSHOT)?.peek(at, unsafe { room(to, size) }?).map(|own| *base = own)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_array_new(
    opened: Option<&Opened>,
    from: Address,
    size: usize,
    error: ErrorOut,
) -> Option<Box<DeviceArray>> {
    boxed(error, || {
        let device = &require(opened, "device")?.device;
        // SAFETY: the caller passes null or this many bytes.
        let bytes = (!from.is_null()).then(|| unsafe { bytes(from, Some(size)) }).transpose()?;
        DeviceArray::new(&device.queue, device.pending.clone(), bytes, size)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_array_write(
    array: Option<&DeviceArray>,
    at: usize,
    from: Address,
    size: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes this many bytes.
    code(error, || require(array, ARRAY)?.write(at, unsafe { bytes(from, Some(size)) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_array_read(
    array: Option<&DeviceArray>,
    at: usize,
    to: Address,
    size: usize,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes room for this many bytes.
    code(error, || require(array, ARRAY)?.read(at, unsafe { room(to, size) }?))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_array_free(array: Option<Box<DeviceArray>>) {
    release(array);
}
