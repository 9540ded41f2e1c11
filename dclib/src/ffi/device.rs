//! The functions of `device.h` for devices, snapshots and programs. Each handle is a box.

use super::{
    arguments::{bytes, image, path, require, text},
    errors::{ErrorOut, buffer_or_null, guarded, reported},
};
use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        self, Accepted, Api, Device, DeviceSnapshot, Info, ProgramCode, Queue, Seen,
        gpu::cuda,
        opencl,
        program::{self, Program},
    },
};
use std::{
    ffi::c_char,
    sync::{Arc, LazyLock},
};

type UploadOptions<'a> = Option<&'a abi::hpvm_upload_options>;

pub(super) struct Opened {
    pub device: Device,
    info: abi::hpvm_device_info,
}

pub(super) fn boxed<T>(error: ErrorOut, work: impl FnOnce() -> Result<T>) -> Option<Box<T>> {
    reported(error, work).ok().map(Box::new)
}

pub(super) fn release<T>(handle: Option<Box<T>>) {
    let _ = guarded(|| {
        drop(handle);
        Ok(())
    });
}

fn info_of(info: &Info) -> abi::hpvm_device_info {
    fn field<const N: usize>(text: &str) -> [c_char; N] {
        let text = crate::base::error::truncated(text, N - 1).as_bytes();
        std::array::from_fn(|index| text.get(index).map_or(0, |&byte| byte as c_char))
    }
    abi::hpvm_device_info {
        api: field(info.api()),
        name: field(&info.name),
        platform: field(&info.platform),
        targets: field(&info.target_names().join(" ")),
        memory: info.memory,
        is_gpu: info.is_gpu.into(),
        ..Default::default()
    }
}

/// # Safety
/// `buf` is null or a snapshot.
unsafe fn upload(
    queue: &Arc<dyn Queue>,
    buf: Address,
    options: UploadOptions,
    seen: Seen,
) -> Result<DeviceSnapshot> {
    let accepted = options.map_or_else(Accepted::default, |options| Accepted {
        vtables: options.accept_vtables != 0,
        untracked: options.accept_untracked != 0,
    });
    // SAFETY: the caller's promise.
    DeviceSnapshot::upload(queue, &unsafe { image(buf) }?, accepted, seen)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_upload_opencl(
    queue: Address,
    buf: Address,
    options: UploadOptions,
    error: ErrorOut,
) -> Option<Box<DeviceSnapshot>> {
    // SAFETY: the caller passes a queue and a snapshot.
    boxed(error, || unsafe {
        upload(&(Arc::new(opencl::CommandQueue::of_user(queue)?) as _), buf, options, Seen::Nothing)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_upload_cuda(
    stream: Address,
    buf: Address,
    options: UploadOptions,
    error: ErrorOut,
) -> Option<Box<DeviceSnapshot>> {
    // SAFETY: the caller passes a stream and a snapshot.
    boxed(error, || unsafe {
        upload(&(Arc::new(cuda::users_stream(stream)?) as _), buf, options, Seen::Nothing)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_upload(
    opened: Option<&Opened>,
    buf: Address,
    options: UploadOptions,
    error: ErrorOut,
) -> Option<Box<DeviceSnapshot>> {
    boxed(error, || {
        let device = &require(opened, "device")?.device;
        // SAFETY: the caller passes a snapshot.
        let mut snapshot =
            device.with_seen(|seen| unsafe { upload(&device.queue, buf, options, seen) })?;
        snapshot.pending = Some(device.pending.clone());
        Ok(snapshot)
    })
}

fn handle_for(snapshot: Option<&DeviceSnapshot>, is_opencl: bool) -> Address {
    let memory = snapshot
        .map(|own| &own.memory)
        .filter(|memory| (memory.queue().api() == Api::OpenCl) == is_opencl);
    memory.map_or(Address::NULL, |memory| memory.handle())
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_buf_mem(snapshot: Option<&DeviceSnapshot>) -> Address {
    handle_for(snapshot, true)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_buf_address(snapshot: Option<&DeviceSnapshot>) -> Address {
    handle_for(snapshot, false)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_download(snapshot: Option<&DeviceSnapshot>, error: ErrorOut) -> Address {
    buffer_or_null(error, || require(snapshot, "device's snapshot")?.download())
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_buf_free(snapshot: Option<Box<DeviceSnapshot>>) {
    release(snapshot);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_list(
    to: *mut abi::hpvm_device_info,
    room: usize,
    error: ErrorOut,
) -> usize {
    let list = || {
        let all = device::list()?;
        for (index, info) in all.iter().take(if to.is_null() { 0 } else { room }).enumerate() {
            // SAFETY: the caller has room for this many.
            unsafe { to.add(index).write(info_of(info)) };
        }
        Ok(all.len())
    };
    reported(error, list).unwrap_or(0)
}

fn opened(error: ErrorOut, open: impl FnOnce() -> Result<Device>) -> Option<Box<Opened>> {
    boxed(error, || open().map(|device| Opened { info: info_of(&device.info), device }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_open(
    choice: *const c_char,
    error: ErrorOut,
) -> Option<Box<Opened>> {
    // SAFETY: the caller passes a string.
    opened(error, || device::open(&unsafe { text(choice) }.to_string_lossy(), &|_| Ok(())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_device_open_for(
    name: *const c_char,
    choice: *const c_char,
    error: ErrorOut,
) -> Option<Box<Opened>> {
    // SAFETY: the caller passes two strings.
    opened(error, || unsafe { program::open_for(path(name)?, &text(choice).to_string_lossy()) })
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_open_at(index: usize, error: ErrorOut) -> Option<Box<Opened>> {
    opened(error, || device::open_at(index))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_describe(opened: Option<&Opened>) -> &abi::hpvm_device_info {
    static EMPTY: LazyLock<abi::hpvm_device_info> = LazyLock::new(Default::default);
    opened.map_or_else(|| &*EMPTY, |opened| &opened.info)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_device_close(opened: Option<Box<Opened>>) {
    release(opened);
}

fn loaded(
    opened: Option<&Opened>,
    error: ErrorOut,
    load: impl FnOnce(&Device) -> Result<Program>,
) -> Option<Box<Program>> {
    boxed(error, || {
        program::keep_log("");
        load(&require(opened, "device")?.device)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_program_load(
    opened: Option<&Opened>,
    kind: u32,
    start: Address,
    size: usize,
    options: *const c_char,
    error: ErrorOut,
) -> Option<Box<Program>> {
    loaded(opened, error, |device| {
        // SAFETY: the caller passes this many bytes, and a string.
        let (bytes, options) = unsafe { (bytes(start, Some(size))?, text(options).to_bytes()) };
        match kind {
            abi::HPVM_PROGRAM_BUNDLE => Program::from_bundle(device, bytes),
            abi::HPVM_PROGRAM_OPENCL_C => {
                Program::load(device, ProgramCode::OpenClC { text: bytes, options })
            }
            abi::HPVM_PROGRAM_PTX => Program::load(device, ProgramCode::Ptx(bytes)),
            abi::HPVM_PROGRAM_BINARY => Program::load(device, ProgramCode::Binary(bytes)),
            _ => Err(Error::new(Code::InvalidArgument, "the kind is not an hpvm_program_kind")),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_program_load_file(
    opened: Option<&Opened>,
    name: *const c_char,
    error: ErrorOut,
) -> Option<Box<Program>> {
    // SAFETY: the caller passes a string.
    loaded(opened, error, |device| Program::from_file(device, unsafe { path(name) }?))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_build_log() -> *const c_char {
    program::build_log()
}

fn lend(bytes: Option<&[u8]>, size: Option<&mut usize>) -> *const u8 {
    size.into_iter().for_each(|size| *size = bytes.map_or(0, <[u8]>::len));
    bytes.map_or(std::ptr::null(), <[u8]>::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_program_image(program: Option<&Program>, size: Option<&mut usize>) -> *const u8 {
    lend(program.map(|program| program.image.as_slice()), size)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_program_binary(
    program: Option<&Program>,
    size: Option<&mut usize>,
    error: ErrorOut,
) -> *const u8 {
    lend(reported(error, || require(program, "program")?.binary()).ok(), size)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_program_free(program: Option<Box<Program>>) {
    release(program);
}
