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
extern "C" fn hpvm_dc_register_control(library: c_int, vtable: Address, file: Address) {
    ClassId::control(library as usize).inspect(|&id| classes::register_control(id, vtable, file));
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unregister_control(library: c_int, file: Address) {
    ClassId::control(library as usize).inspect(|&id| classes::unregister_control(id, file));
}
