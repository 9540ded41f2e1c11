//! Turns the arguments that several functions have into safe values.

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    types::{graph::Graph, tables::Root},
};
use hpvm_format::{header::Header, image::Image};
use std::{
    ffi::{CStr, OsStr, c_char},
    os::unix::ffi::OsStrExt,
    path::Path,
};

/// # Safety
/// `object` is null, or as `Graph::new` asks.
#[inline(always)]
pub unsafe fn graph(object: Address, root: Root) -> Result<Graph> {
    if object.is_null() {
        return Err(Error::new(
            Code::InvalidArgument,
            "the object is null; pass an object's address",
        ));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { Graph::new(object, root) })
}

/// # Safety
/// `buf` is null, or a snapshot that the caller vouches for and that holds still.
#[inline(always)]
pub unsafe fn image<'a>(buf: Address) -> Result<Image<'a>> {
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
        Ok(Image { header, bytes: buf.bytes(header.size as usize), parts: header.parts() })
    }
}

/// # Safety
/// `text` is null or a string.
pub unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path> {
    // SAFETY: the caller's promise.
    let bytes = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes());
    let bytes = bytes.filter(|bytes| !bytes.is_empty());
    Ok(Path::new(OsStr::from_bytes(bytes.ok_or_else(|| {
        Error::new(Code::InvalidArgument, "the path is null or empty; name a file")
    })?)))
}

#[inline]
pub fn require<'a, T>(handle: Option<&'a T>, what: &str) -> Result<&'a T> {
    let message = || format!("the {what} is empty; check the call that should have made it");
    handle.ok_or_else(|| Error::new(Code::InvalidArgument, message()))
}

/// # Safety
/// `text` is null, which is taken as empty, or a string.
pub unsafe fn text<'a>(text: *const c_char) -> &'a CStr {
    // SAFETY: the caller's promise.
    if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } }
}

/// # Safety
/// `start` is null or has `len` bytes.
pub unsafe fn bytes<'a>(start: Address, len: Option<usize>) -> Result<&'a [u8]> {
    match len.filter(|&len| len <= isize::MAX as usize && (len == 0 || !start.is_null())) {
        // SAFETY: the caller's promise.
        Some(len) => Ok(unsafe { start.bytes(len) }),
        None => {
            Err(Error::new(Code::InvalidArgument, "its address is null, or its size is impossible"))
        }
    }
}
