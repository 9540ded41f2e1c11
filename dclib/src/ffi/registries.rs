//! How generated code registers its hashes and comparisons, its stored forms, its initializers, and what has a name.

use crate::{
    base::{abi, address::Address},
    order::functions,
    types::{forms, initials, named},
};

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_register_keys(table: *const abi::hpvm_dc_keys, count: usize) {
    // SAFETY: generated code passes its own table.
    unsafe { functions::register(table, count) };
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unregister_keys(file: Address) {
    functions::unregister(file);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_register_forms(table: *const abi::hpvm_dc_form, count: usize) {
    // SAFETY: generated code passes its own table.
    unsafe { forms::register(table, count) };
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unregister_forms(file: Address) {
    forms::unregister(file);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_register_named(table: *const abi::hpvm_dc_named, count: usize) {
    // SAFETY: generated code passes its own table.
    unsafe { named::register(table, count) };
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unregister_named(table: Address) {
    named::unregister(table);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpvm_dc_register_initials(table: *const abi::hpvm_dc_initial, count: usize) {
    // SAFETY: generated code passes its own table.
    unsafe { initials::register(table, count) };
}

#[unsafe(no_mangle)]
extern "C" fn hpvm_dc_unregister_initials(file: Address) {
    initials::unregister(file);
}
