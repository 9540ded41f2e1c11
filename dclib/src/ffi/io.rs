//! Snapshots that come from elsewhere or go there, and the way back to an ordinary graph.

use super::{
    arguments::{graph, image, path},
    errors::{ErrorOut, buffer_or_null, code, guarded, reported},
};
use crate::{
    base::{
        abi::{self, hpvm_read_options},
        address::Address,
        buffer::Buffer,
        changes, error,
        os::descriptor::Descriptor,
        program::ProgramMemoryMut,
        snapshot::{SharedBytes, SharedSnapshot, SmallSnapshot},
        snapshot_ranges,
    },
    io::{self, Packing},
    read::{validate::Options, views},
    rebuild::{
        restore::{self, Operators},
        write_back::write_back,
    },
    types::{revival::MemoryFunction, tables::Root},
};
use hpvm_format::{header::Header, image::Image};
use std::ffi::c_char;

type ReadOptions<'a> = Option<&'a hpvm_read_options>;

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_open_v2(
    bytes: Address,
    size: usize,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    // SAFETY: the caller has this many writable bytes there.
    let bytes = unsafe { SharedBytes::new(bytes, size) };
    reported(error, || views::open(bytes, root, Options::from_abi(options))).unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_view_v2(buf: Address, root: Root) -> Address {
    // SAFETY: the caller vouches for all but the header.
    unsafe {
        let object = SmallSnapshot::at(buf).and_then(|small| views::begin_small(small, root));
        object.unwrap_or_else(|| view_any(buf, root))
    }
}

#[inline(never)]
unsafe fn view_any(buf: Address, root: Root) -> Address {
    // SAFETY: the caller vouches for all but the header.
    let object = guarded(|| views::begin(&mut unsafe { SharedSnapshot::at(buf) }?, root));
    object.unwrap_or_else(|error| error::abort("Snapshot::view", error.message()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_close(bytes: Address) {
    // SAFETY: it is null or has been opened.
    unsafe {
        if !bytes.is_null() && SmallSnapshot::at(bytes).and_then(views::end_small).is_none() {
            close_any(bytes);
        }
    }
}

#[inline(never)]
unsafe fn close_any(bytes: Address) {
    // SAFETY: it has been opened.
    let close = || views::end(&mut unsafe { SharedSnapshot::at(bytes) }?);
    if let Err(error) = guarded(close) {
        error::abort("closing a view", error.message());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_save(buf: Address, name: *const c_char, error: ErrorOut) -> u32 {
    // SAFETY: the caller passes a snapshot and a string.
    code(error, || unsafe {
        io::save(&image(buf)?, path(name)?, Buffer::is_strict(buf), Packing::Plain)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_save_compressed(
    buf: Address,
    name: *const c_char,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes a snapshot and a string.
    code(error, || unsafe {
        io::save(&image(buf)?, path(name)?, Buffer::is_strict(buf), Packing::Compressed)
    })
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
unsafe extern "C" fn hpvm_dc_load_bytes_v2(
    bytes: Address,
    size: usize,
    root: Root,
    options: ReadOptions,
    error: ErrorOut,
) -> Address {
    // SAFETY: the caller has this many bytes there.
    let bytes = if bytes.is_null() { &[] } else { unsafe { bytes.bytes(size) } };
    buffer_or_null(error, || io::unpack_copy(bytes, root, Options::from_abi(options)))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_changes(buf: Address, count: Option<&mut usize>) -> Address {
    let (first, len) = changes::of(buf);
    count.into_iter().for_each(|count| *count = len);
    first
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

/// # Safety
/// As for `image`.
unsafe fn outgoing<'a>(buf: Address) -> error::Result<Image<'a>> {
    // SAFETY: the caller's promise.
    let (image, is_strict) = unsafe { (image(buf)?, Buffer::is_strict(buf)) };
    crate::types::readable::check_before_sending(&image, is_strict).map(|()| image)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_send(descriptor: Descriptor, buf: Address, error: ErrorOut) -> u32 {
    // SAFETY: the caller passes a snapshot.
    code(error, || io::send(descriptor, &unsafe { outgoing(buf) }?, Packing::Plain))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_send_compressed(
    descriptor: Descriptor,
    buf: Address,
    error: ErrorOut,
) -> u32 {
    // SAFETY: the caller passes a snapshot.
    code(error, || io::send(descriptor, &unsafe { outgoing(buf) }?, Packing::Compressed))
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
    single: Option<MemoryFunction>,
    array: Option<MemoryFunction>,
    error: ErrorOut,
) -> Address {
    let work = || {
        // SAFETY: the caller passes a snapshot.
        let (image, is_trusted) = unsafe { (image(buf)?, is_trusted(buf)) };
        restore::restore(&image, is_trusted, root, Operators { single, array })
    };
    reported(error, work).unwrap_or_default()
}

/// Whether this process has written or validated the snapshot, or uses it in place as a message.
///
/// # Safety
/// A snapshot lies there.
#[inline]
unsafe fn is_trusted(buf: Address) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        Buffer::is_at(buf)
            || snapshot_ranges::around(buf + 1).is_some_and(|(start, _)| {
                start == buf || SharedSnapshot::at(buf).is_ok_and(|own| own.is_pinned())
            })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_write_back_v2(
    buf: Address,
    object: Address,
    root: Root,
    error: ErrorOut,
) -> u32 {
    code(error, || {
        // SAFETY: the caller passes a snapshot, and an object of the root's type that nothing else uses.
        let (graph, changed, memory) =
            unsafe { (graph(object, root)?, image(buf)?, ProgramMemoryMut::new()) };
        write_back(&changed, graph, memory)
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
            let own = io::Parcel::of(&outgoing(buf)?)?;
            Address::of(parcel).write(own.header);
            (*parcel).body = own.body().as_ptr().cast();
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
        Buffer::with_header(header)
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
    buffer_or_null(error, || io::unpack(buffer, root, Options::from_abi(options)))
}
