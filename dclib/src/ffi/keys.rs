//! How generated code registers its containers' hashes and comparisons.

use crate::{
    base::{abi, address::Address},
    order::functions,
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
