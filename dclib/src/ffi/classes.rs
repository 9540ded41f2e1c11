//! What generated code calls when its program or library is loaded and unloaded.

use crate::{
    base::{abi, address::Address},
    types::{
        classes::{self, ClassId},
        tables::Class,
    },
};
use std::ffi::c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_register_v2(table: *const abi::hpvm_dc_class, count: usize) {
    // SAFETY: generated code passes its own table.
    unsafe { Class::table(table, count) }.for_each(classes::register);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_unregister(table: *const abi::hpvm_dc_class, count: usize) {
    // SAFETY: generated code passes its own table.
    unsafe { Class::table(table, count) }.for_each(classes::unregister);
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_register_control(is_libcxx: c_int, vtable: Address, file: Address) {
    classes::register_control(ClassId::control(is_libcxx != 0), vtable, file);
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unregister_control(is_libcxx: c_int, file: Address) {
    classes::unregister_control(ClassId::control(is_libcxx != 0), file);
}
