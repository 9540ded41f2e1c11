//! Taking, using and releasing snapshots.

use super::{arguments::graph, errors::guarded};
use crate::{
    base::{
        abi::{self, HpvmBuf},
        address::Address,
        buffer::Buffer,
        error::{self, Code, Error, Result},
        snapshot::{SharedSnapshot, SmallSnapshot},
        snapshot_ranges, threads,
    },
    read::{live, uses},
    types::tables::Root,
    write::{self, Options, Untracked},
};
use std::ffi::{CStr, c_char, c_void};

fn untracked_choice(options: &abi::hpvm_options) -> Result<Untracked> {
    match options.untracked {
        abi::HPVM_UNTRACKED_KEEP => Ok(Untracked::Keep),
        abi::HPVM_UNTRACKED_NULL => Ok(Untracked::Null),
        abi::HPVM_UNTRACKED_ERROR => Ok(Untracked::Error),
        _ => Err(Error::new(Code::InvalidArgument, "options.untracked is not keep, null or error")),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_snapshot_v2(
    buf: &mut *mut HpvmBuf,
    object: *const c_void,
    root: Root,
    options: &abi::hpvm_options,
    error: *mut abi::hpvm_error,
) -> u32 {
    let result = guarded(|| {
        // SAFETY: the caller passes an object of the root's type.
        let graph = unsafe { graph(Address::of(object), root) }?;
        let untracked = untracked_choice(options)?;
        let is_audit = options.reserved[0] == abi::HPVM_DC_AUDIT;
        // SAFETY: a non-null buffer came from an earlier call.
        if unsafe { buf.as_ref() }.is_some_and(|old| old.detail.uses != 0) {
            return Err(Error::new(
                Code::InUse,
                "the snapshot is in use; destroy its views, or call done_use_on_device, before writing over it",
            ));
        }
        let old = std::mem::replace(buf, std::ptr::null_mut());
        // SAFETY: as above, and the caller's pointer to it is gone.
        let mut buffer = (!old.is_null()).then(|| unsafe { Buffer::from_raw(Address::of(old)) });
        buffer.take_if(|old| old.is_file());
        let result = write::write(&mut buffer, graph, Options { untracked, is_audit });
        *buf = buffer.map_or(Address::NULL, Buffer::into_raw).pointer();
        result
    });
    let Err(failure) = result else { return abi::HPVM_OK };
    // SAFETY: the header passes room for an error.
    unsafe { error.write(failure.to_abi()) };
    failure.code() as u32
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_set_threads(count: u32) {
    threads::allow(count as usize);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_release(buf: *mut HpvmBuf) {
    if !buf.is_null() {
        // SAFETY: libdclib made it, and its owner gives it up.
        let (header, buffer) = unsafe { (&(*buf).detail, Buffer::from_raw(Address::of(buf))) };
        if header.classes > 0 && header.uses > 0 {
            live::release(buffer.bytes());
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_use_v2(buf: *mut HpvmBuf, root: Root) -> *mut c_void {
    // SAFETY: the caller vouches for all but the header.
    unsafe {
        let object =
            SmallSnapshot::at(Address::of(buf)).and_then(|small| uses::begin_small(small, root));
        object.map_or_else(|| use_any(buf, root), Address::pointer)
    }
}

#[inline(never)]
unsafe fn use_any(buf: *mut HpvmBuf, root: Root) -> *mut c_void {
    // SAFETY: the caller vouches for all but the header.
    let object =
        guarded(|| uses::begin(&mut unsafe { SharedSnapshot::at(Address::of(buf)) }?, root));
    let object = object.unwrap_or_else(|error| error::abort("use_on_device", error.message()));
    snapshot_ranges::note_used_root(object);
    object.pointer()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_done(buf: *mut HpvmBuf) {
    // SAFETY: the caller vouches for all but the header.
    unsafe {
        if SmallSnapshot::at(Address::of(buf)).and_then(uses::end_small).is_none() {
            end_any(buf);
        }
    }
}

#[inline(never)]
unsafe fn end_any(buf: *mut HpvmBuf) {
    // SAFETY: the caller vouches for all but the header.
    if let Err(error) = guarded(|| uses::end(&mut unsafe { SharedSnapshot::at(Address::of(buf)) }?))
    {
        error::abort("done_use_on_device", error.message());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_abort(call: *const c_char, message: *const c_char) -> ! {
    // SAFETY: the header passes two strings.
    let [call, message] =
        [call, message].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    error::abort(&call, message)
}
