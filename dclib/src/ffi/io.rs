//! Snapshots that come from elsewhere or go there, and the way back to an ordinary graph.

use super::{guarded, reported};
use crate::{
    base::{
        abi::{self, hpvm_error, hpvm_read_options},
        address::Address,
        buffer::Buffer,
        error::{self, Code, Error, Result},
        os::descriptor::Descriptor,
    },
    io,
    read::{
        relocate::{self, Landed},
        validate::Options,
    },
    rebuild::{
        restore::{self, Operators},
        write_back::write_back,
    },
    types::tables::Root,
};
use hpvm_format::{header::Header, image::Image};
use std::{
    ffi::{CStr, OsStr, c_char},
    os::unix::ffi::OsStrExt,
    path::Path,
};

pub(super) type ErrorOut<'a> = Option<&'a mut std::mem::MaybeUninit<hpvm_error>>;
type ReadOptions<'a> = Option<&'a hpvm_read_options>;

pub(super) fn code(error: ErrorOut, work: impl FnOnce() -> Result) -> u32 {
    reported(error, work).err().map_or(abi::HPVM_OK, |code| code as u32)
}

pub(super) fn buffer_or_null(error: ErrorOut, work: impl FnOnce() -> Result<Buffer>) -> Address {
    reported(error, work).map_or(Address::NULL, Buffer::into_raw)
}

/// # Safety
/// `buf` is null, or a snapshot that the caller vouches for and that holds still.
pub(super) unsafe fn image<'a>(buf: Address) -> Result<Image<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        // A snapshot whose taking has failed is zeros.
        if buf.is_null() || buf.read::<u64>() == 0 {
            return Err(Error::new(
                Code::InvalidArgument,
                "the snapshot is empty; take, load or receive one first",
            ));
        }
        let header: Header = buf.read();
        header.check()?;
        Ok(Image::new(buf.bytes(header.size as usize))?)
    }
}

/// # Safety
/// `text` is null or a string.
pub(super) unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path> {
    // SAFETY: the caller's promise.
    let bytes = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes());
    let bytes = bytes.filter(|bytes| !bytes.is_empty());
    Ok(Path::new(OsStr::from_bytes(bytes.ok_or_else(|| {
        Error::new(Code::InvalidArgument, "the path is null or empty; name a file")
    })?)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_open_v2(
    bytes: Address,
    size: usize,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    // SAFETY: the caller has this many writable bytes there.
    reported(error, || unsafe { relocate::open(bytes, size, root, Options::from_abi(options)) })
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_view_v2(buf: Address, root: Root) -> Address {
    // SAFETY: the caller vouches for all but the header.
    let object = guarded(|| unsafe { Landed::at(buf) }?.begin_view(root));
    object.unwrap_or_else(|error| error::abort("Snapshot::view", error.message()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_close(bytes: Address) {
    // SAFETY: it has been opened.
    let close = || unsafe { Landed::at(bytes) }?.end_view();
    if !bytes.is_null()
        && let Err(error) = guarded(close)
    {
        error::abort("closing a view", error.message());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_save(buf: Address, name: *const c_char, error: ErrorOut) -> u32 {
    // SAFETY: the caller passes a snapshot and a string.
    code(error, || unsafe { io::save(&image(buf)?, path(name)?) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_load_v2(
    name: *const c_char,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    // SAFETY: the caller passes a string.
    buffer_or_null(error, || io::load(unsafe { path(name) }?, root, Options::from_abi(options)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_map_v2(
    name: *const c_char,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    // SAFETY: the caller passes a string.
    buffer_or_null(error, || io::map(unsafe { path(name) }?, root, Options::from_abi(options)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_send(descriptor: Descriptor, buf: Address, error: ErrorOut) -> u32 {
    // SAFETY: the caller passes a snapshot.
    code(error, || io::send(descriptor, &unsafe { image(buf) }?))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_receive_v2(
    descriptor: Descriptor,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    buffer_or_null(error, || io::receive(descriptor, root, Options::from_abi(options)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_restore_v2(
    buf: Address,
    root: Root,
    single: abi::hpvm_dc_memory,
    array: abi::hpvm_dc_memory,
    error: ErrorOut,
) -> Address {
    // SAFETY: the caller passes a snapshot.
    reported(error, || restore::restore(&unsafe { image(buf) }?, root, Operators { single, array }))
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_write_back_v2(
    buf: Address,
    object: Address,
    root: Root,
    error: ErrorOut,
) -> u32 {
    code(error, || {
        super::snapshot::require_object(object)?;
        // SAFETY: the caller passes a snapshot, and a live object of the root's type.
        unsafe { write_back(&image(buf)?, object, root) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_pack(
    buf: Address,
    parcel: *mut abi::hpvm_dc_parcel,
    error: ErrorOut,
) -> u32 {
    code(error, || {
        // SAFETY: the caller passes a snapshot, and room for a parcel, which starts with a header.
        unsafe {
            let own = io::Parcel::of(&image(buf)?)?;
            Address::of(parcel).write(own.header);
            (*parcel).body = own.body.as_ptr().cast();
            (*parcel).copy = own.copy.map_or(Address::NULL, Buffer::into_raw).pointer();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_expect(header: &Header, options: ReadOptions, error: ErrorOut) -> Address {
    buffer_or_null(error, || {
        header.check()?;
        Options::from_abi(options).check_size(header)?;
        io::expect(header)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_accept_v2(
    buf: Address,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    // SAFETY: it came from `hpvm_dc_expect`, and the caller gives it up.
    let buffer = unsafe { Buffer::from_raw(buf) };
    buffer_or_null(error, || io::admit(buffer, root, Options::from_abi(options)))
}
