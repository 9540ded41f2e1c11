//! Copies the containers that generated code does not copy inline, each in a file of its own.
//!
//! A container's layout is known to `hpvm_format::containers` alone. Its file here has one function,
//! `copy(copier, task)`, whose task names one live container. That function
//!
//! 1. reads the original through `copier.memory()`,
//! 2. reserves its storage with `copier.out.reserve`,
//! 3. has the format link the copy, through `copier.out`, and
//! 4. hands the elements to `copier.copy_elements`, or each node to `Nodes::copy`.
#![forbid(unsafe_code)]

mod alignment;
mod bit_vector;
mod chain;
mod deque;
mod forward_list;
mod hash;
mod keys;
mod list;
mod nodes;
mod path;
mod range;
mod ring;
mod shared;
mod sparse;
mod storage;
#[cfg(test)]
mod tests;
mod tree;

pub use alignment::align_storage;
pub use keys::check_keys;
pub use sparse::clear_sparse_gaps;
pub use storage::copy_storage;

use super::{copy::Copier, field_path::path_to, raw::Task};
use crate::base::{
    abi,
    error::{Code, Error, Result},
};

#[inline(always)]
pub fn copy_container(copier: &mut Copier, container: Task) -> Result {
    match container.ty.kind() {
        abi::HPVM_DC_SHARED_COUNT | abi::HPVM_DC_WEAK_COUNT => shared::copy(copier, container),
        _ => copy_with_elements(copier, container),
    }
}

/// Apart from the others, so that a `shared_ptr` does not pay for their registers.
#[inline(never)]
fn copy_with_elements(copier: &mut Copier, container: Task) -> Result {
    match container.ty.kind() {
        abi::HPVM_DC_BIT_VECTOR => bit_vector::copy(copier, container),
        abi::HPVM_DC_DEQUE => deque::copy(copier, container),
        abi::HPVM_DC_FORWARD_LIST => forward_list::copy(copier, container),
        abi::HPVM_DC_HASH => hash::copy(copier, container),
        abi::HPVM_DC_LIST => list::copy(copier, container),
        abi::HPVM_DC_PATH => path::copy(copier, container),
        abi::HPVM_DC_RANGE => range::copy(copier, container),
        abi::HPVM_DC_RING => ring::copy(copier, container),
        abi::HPVM_DC_TREE => tree::copy(copier, container),
        _ => Err(Error::new(
            Code::BadObject,
            format!(
                "the graph holds {}, a `{}`, which cannot be copied; mark it HPVM_SKIP",
                path_to(copier.root(), container.ty),
                container.ty.name()
            ),
        )),
    }
}
