//! What generated code and hooks call while a snapshot is being written. An `hpvm_dc_writer*` is
//! the copier that called them, and an `hpvm_dc_type*` is never null.

use super::{arguments::text, errors::guarded};
use crate::{
    base::{
        abi::HpvmBuf,
        address::{Address, Offset},
        error::{self, Result},
    },
    types::{
        forms::Form,
        tables::{Root, Type},
    },
    write::callbacks::*,
};
use std::ffi::{c_char, c_int};

// SAFETY: each function below takes its writer for a `Copier`, and a hook's `buf` for a `Frame`.
unsafe impl Callbacks for State {
    type HookCall = hooks::Call;
}

type Frame = HookFrame<State>;

#[inline(always)]
fn callback<T: Default>(copier: &mut Copier, work: impl FnOnce(&mut Copier) -> Result<T>) -> T {
    copier.callback(|copier| guarded(|| work(copier)))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_reserve_slow(copier: &mut Copier, count: usize, ty: Type) -> Offset {
    callback(copier, |copier| copier.out.reserve(count, ty.size(), ty.align()))
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_mark_unaligned(copier: &mut Copier, slot: Offset) {
    callback(copier, |copier| copier.out.mark(slot));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_defer_slow(copier: &mut Copier, task: &Task) {
    callback(copier, |copier| copier.out.push_task(*task));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_link_slow(copier: &mut Copier, site: Type, slot: Offset) {
    callback(copier, |copier| copier.out.push_link(Link { site, slot }));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_claim(copier: &mut Copier, storage: &Task) {
    callback(copier, |copier| copier.record_storage(*storage));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unique_aliased(copier: &mut Copier, slot: Offset, target: Address, ty: Type) {
    callback(copier, |copier| copy_unique(copier, slot, target, ty));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_storage(
    copier: &mut Copier,
    at: Offset,
    from: Address,
    ty: Type,
    count: i64,
) {
    callback(copier, |copier| copy_storage(copier, Task::one(ty, at, from), count));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_align_storage(copier: &mut Copier, from: Address, ty: Type) {
    callback(copier, |copier| align_storage(copier, ty, from));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_container(copier: &mut Copier, at: Offset, from: Address, ty: Type) {
    callback(copier, |copier| copy_container(copier, Task::one(ty, at, from)));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_code_pointer(copier: &mut Copier, slot: Offset, from: Address, site: Type) {
    callback(copier, |copier| copy_code_pointer(copier, Link { site, slot }, from));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_relative(
    copier: &mut Copier,
    slot: Offset,
    from: Address,
    site: Type,
    null: u8,
) {
    callback(copier, |copier| copy_relative(copier, Link { site, slot }, from, null));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_rebuilt(
    copier: &mut Copier,
    at: Offset,
    from: Address,
    ty: Type,
    form: Form,
) {
    callback(copier, |copier| copy_rebuilt(copier, Task::one(ty, at, from), form));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_run_hook(copier: &mut Copier, at: Offset, from: Address, ty: Type) {
    callback(copier, |copier| hooks::run_hook(copier, Task::one(ty, at, from)));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_sparse_gaps(copier: &mut Copier, at: Offset, _from: Address, ty: Type) {
    callback(copier, |copier| clear_sparse_gaps(&mut copier.out, ty, at));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_skip(copier: &mut Copier, at: Offset, from: Address, ty: Type) {
    callback(copier, |copier| hooks::skip(copier, Task::one(ty, at, from)));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_vtable_pointer(copier: &mut Copier, at: Offset, from: Address, ty: Type) {
    callback(copier, |copier| copy_vtable_pointer(copier, Task::one(ty, at, from)));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_counted(
    copier: &mut Copier,
    slot: Offset,
    from: Address,
    site: Type,
    count: i64,
) {
    callback(copier, |copier| {
        add_counted(copier, Link { site, slot }, copier.memory().read(from), count)
    });
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_elements(
    copier: &mut Copier,
    at: Offset,
    from: Address,
    ty: Type,
    count: i64,
) {
    callback(copier, |copier| copy_live_elements(copier, Task::one(ty, at, from), count));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_hidden(
    copier: &mut Copier,
    at: Offset,
    len: usize,
    site: Type,
    is_sure: c_int,
) {
    callback(copier, |copier| hidden::note_plain(copier, site, at, len, is_sure != 0));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_hidden_bits(
    copier: &mut Copier,
    from: Address,
    first: u32,
    width: u32,
    record: Type,
    name: *const c_char,
) {
    // SAFETY: generated code passes a literal.
    let name = unsafe { text(name) };
    callback(copier, |copier| {
        hidden::check_bits(copier, (record, name), from, first..first + width)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_refuse(copier: &mut Copier, ty: Type, why: *const c_char) {
    // SAFETY: generated code passes a literal.
    let why = unsafe { text(why) };
    callback::<()>(copier, |copier| Err(copier.bad_field(ty, why.to_string_lossy())));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_distance(copier: &mut Copier, from: Address, offset: usize, site: Type) {
    callback(copier, |copier| hidden::note_distance(copier, site, from, offset));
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
    let (copier, call) = unsafe { frame(buf) }.parts();
    callback(copier, |copier| hooks::copy(copier, call, member, from, root));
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
    let (copier, call) = unsafe { frame(buf) }.parts();
    callback(copier, |copier| hooks::copy_array(copier, call, member, (from, count), root));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_hook_threw(buf: *mut HpvmBuf) {
    // SAFETY: the header passes the hook's own `buf`.
    unsafe { frame(buf) }.threw();
}
