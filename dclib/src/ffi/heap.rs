//! Allocation.

use crate::{
    base::{abi, address::Address, error, snapshot_ranges},
    heap::{self, Contents, DEFAULT_ALIGN, Misuse, new_arrays},
    rebuild::restore::roots,
    types::tables::tag_id,
};
use std::ffi::{CStr, c_char, c_int, c_void};

#[cold]
fn fail(errno: c_int) -> *mut c_void {
    // SAFETY: every thread has an errno.
    unsafe { *libc::__errno_location() = errno };
    std::ptr::null_mut()
}

#[inline(always)]
fn or_null(block: Option<Address>) -> *mut c_void {
    block.map_or_else(|| fail(libc::ENOMEM), Address::pointer)
}

#[cold]
fn refuse(call: &str, block: *const c_void, misuse: Misuse) -> ! {
    snapshot_ranges::check_free(call, Address::of(block));
    error::abort(call, format_args!("{block:p} {misuse}"))
}

#[inline(always)]
fn untyped(size: usize, align: usize, zeroed: bool) -> *mut c_void {
    or_null(heap::allocate(size, align, Contents::Untyped { align }, zeroed))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_malloc(size: usize) -> *mut c_void {
    untyped(size, DEFAULT_ALIGN, false)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_calloc(count: usize, size: usize) -> *mut c_void {
    untyped(count.saturating_mul(size), DEFAULT_ALIGN, true)
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_aligned_alloc(align: usize, size: usize) -> *mut c_void {
    if !align.is_power_of_two() {
        return fail(libc::EINVAL);
    }
    untyped(size, align.max(DEFAULT_ALIGN), false)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    if block.is_null() {
        return hpvm_malloc(size);
    }
    // SAFETY: the caller gives up the block.
    let moved = unsafe { heap::reallocate(Address::of(block), size) };
    or_null(moved.unwrap_or_else(|misuse| refuse("hpvm_realloc", block, misuse)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_strdup(text: *const c_char) -> *mut c_char {
    if text.is_null() {
        return fail(libc::EINVAL).cast();
    }
    // SAFETY: `text` is a string, and the copy has room for it.
    unsafe {
        let size = CStr::from_ptr(text).count_bytes() + 1;
        let copy = hpvm_malloc(size).cast::<c_char>();
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(text, size);
        }
        copy
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_free(block: *mut c_void) {
    // SAFETY: the caller gives up the block.
    unsafe {
        if let Err(misuse) = heap::free(Address::of(block))
            && !block.is_null()
        {
            free_restored(block, misuse);
        }
    }
}

/// Out of line, so that the usual free saves no registers for it.
#[cold]
#[inline(never)]
unsafe fn free_restored(block: *mut c_void, misuse: Misuse) {
    let root =
        roots::take(Address::of(block)).unwrap_or_else(|| refuse("hpvm_free", block, misuse));
    // SAFETY: the caller gives up the block.
    unsafe { root.free() };
}

#[inline(always)]
unsafe fn typed(tag: *mut abi::hpvm_dc_tag, count: usize, is_storage: bool) -> *mut c_void {
    // SAFETY: the header passes its own tag.
    let (id, size, align) = unsafe { (tag_id(tag), (*tag).size as usize, (*tag).align as usize) };
    let contents = if is_storage { Contents::Storage(id) } else { Contents::Objects(id) };
    or_null(heap::allocate(count.saturating_mul(size), align, contents, is_storage))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_new(tag: *mut abi::hpvm_dc_tag, count: usize) -> *mut c_void {
    // SAFETY: the header passes its own tag.
    unsafe { typed(tag, count, false) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_new_storage(tag: *mut abi::hpvm_dc_tag, count: usize) -> *mut c_void {
    // SAFETY: the header passes its own tag.
    unsafe { typed(tag, count, true) }
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_new_numbers(align: usize, size: usize) -> *mut c_void {
    let align = align.max(DEFAULT_ALIGN);
    or_null(heap::allocate(size, align, Contents::Numbers { align }, false))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_operator_new(align: usize, size: usize, is_array: c_int) -> *mut c_void {
    let align = align.max(DEFAULT_ALIGN);
    or_null(heap::allocate(size, align, Contents::New { align, is_array: is_array != 0 }, false))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_live_size(object: *const c_void, call: *const c_char) -> usize {
    match heap::block_around(Address::of(object)) {
        Ok((_, block)) => block.size,
        Err(misuse) => roots::size_around(Address::of(object)).unwrap_or_else(|| {
            // SAFETY: the header passes a literal.
            refuse(&unsafe { CStr::from_ptr(call) }.to_string_lossy(), object, misuse)
        }),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_check_free(block: Address) {
    snapshot_ranges::check_free("operator delete", block);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_watch_arrays(table: *const abi::hpvm_dc_array_operator, count: usize) {
    // SAFETY: the guard passes its own table, from its constructor.
    unsafe { new_arrays::watch(std::slice::from_raw_parts(table, count)) }
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_note_array(block: Address, size: usize) {
    new_arrays::note(block, size);
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_forget_array(block: Address) {
    new_arrays::forget(block);
}
