//! What generated code and hooks call while a snapshot is being written. An `hpvm_dc_writer*` is
//! the pass that called them, and an `hpvm_dc_type*` is never null.

use super::errors::guarded;
use crate::{
    base::{
        abi::HpvmBuf,
        address::{Address, Offset},
        error::{self, Result},
    },
    types::tables::{Root, Type},
    write::{Frame, Link, Pass, Task, room_from},
};

/// Runs `work` unless an earlier callback has failed, and keeps its failure for the pass.
#[inline(always)]
fn callback<T: Default>(pass: &mut Pass, work: impl FnOnce(&mut Pass) -> Result<T>) -> T {
    if pass.failure.is_some() {
        return T::default();
    }
    guarded(|| work(pass)).unwrap_or_else(|error| {
        pass.failure = Some(error);
        T::default()
    })
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_reserve_slow(pass: &mut Pass, count: usize, ty: Type) -> Offset {
    callback(pass, |pass| pass.out.reserve(count, ty.size(), ty.align()))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_mark_unaligned(pass: &mut Pass, slot: Offset) {
    callback(pass, |pass| pass.out.mark(slot));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_defer_slow(pass: &mut Pass, task: &Task) {
    callback(pass, |pass| pass.out.push_task(*task));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_link_slow(pass: &mut Pass, site: Type, slot: Offset) {
    callback(pass, |pass| pass.out.push_link(Link { site, slot }));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_claim(pass: &mut Pass, storage: &Task) {
    callback(pass, |pass| pass.claim(*storage));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unique_aliased(pass: &mut Pass, slot: Offset, target: Address, ty: Type) {
    callback(pass, |pass| pass.copy_unique(slot, target, ty));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_storage(pass: &mut Pass, at: Offset, from: Address, ty: Type, count: i64) {
    callback(pass, |pass| pass.copy_storage(Task { ty, at, from, count: 1 }, count));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_container(pass: &mut Pass, at: Offset, from: Address, ty: Type) {
    callback(pass, |pass| pass.copy_container(Task { ty, at, from, count: 1 }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_code_pointer(
    pass: &mut Pass,
    slot: Offset,
    from: Address,
    site: Type,
) {
    // SAFETY: `from` is the original pointer.
    callback(pass, |pass| pass.keep_code_pointer(Link { site, slot }, unsafe { from.read() }));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_run_hook(pass: &mut Pass, at: Offset, from: Address, ty: Type) {
    callback(pass, |pass| pass.run_hook(ty, at, from));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_sparse_gaps(pass: &mut Pass, at: Offset, _from: Address, ty: Type) {
    callback(pass, |pass| pass.clear_sparse_gaps(ty, at));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_skip(pass: &mut Pass, at: Offset, from: Address, ty: Type) {
    callback(pass, |pass| pass.skip(Task { ty, at, from, count: 1 }));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_vtable_pointer(pass: &mut Pass, at: Offset, from: Address, ty: Type) {
    callback(pass, |pass| pass.copy_vtable_pointer(Task { ty, at, from, count: 1 }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_counted(
    pass: &mut Pass,
    slot: Offset,
    from: Address,
    site: Type,
    count: i64,
) {
    // SAFETY: `from` is the original pointer.
    callback(pass, |pass| pass.add_counted(Link { site, slot }, unsafe { from.read() }, count));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_elements(pass: &mut Pass, at: Offset, from: Address, ty: Type, count: i64) {
    callback(pass, |pass| pass.copy_live_elements(Task { ty, at, from, count: 1 }, count));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_room(address: Address) -> i64 {
    room_from(address).map_or(-1, |room| room as i64)
}

unsafe fn frame<'a>(buf: *mut HpvmBuf) -> &'a mut Frame {
    // SAFETY: the caller's `buf` is some header.
    unsafe { Frame::from_buf(buf) }.unwrap_or_else(|| {
        error::abort("HpvmBuf::copy", "this works only on the `buf` that a hook is given")
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_hook_copy(
    buf: *mut HpvmBuf,
    member: Address,
    from: Address,
    root: Root,
) {
    // SAFETY: the header passes `this`.
    let (pass, call) = unsafe { frame(buf) }.parts();
    pass.out.align = pass.out.align.max(root.align());
    callback(pass, |pass| pass.hook_copy(call, member, from, root.ty()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_hook_copy_array(
    buf: *mut HpvmBuf,
    member: Address,
    from: Address,
    count: usize,
    root: Root,
) {
    // SAFETY: the header passes `this`.
    let (pass, call) = unsafe { frame(buf) }.parts();
    pass.out.align = pass.out.align.max(root.align());
    callback(pass, |pass| pass.hook_copy_array(call, member, (from, count), root.ty()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_hook_threw(buf: *mut HpvmBuf) {
    // SAFETY: the header passes the hook's own `buf`.
    unsafe { frame(buf) }.threw();
}
