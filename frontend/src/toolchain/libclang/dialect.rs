//! What will compile the generated code.

use crate::{base::input::Input, toolchain::cuda};
use std::ffi::OsString;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    C,
    Cxx,
    Nvcc,
}

impl Dialect {
    pub fn of(input: &Input, flags: &[OsString]) -> Self {
        match input.is_c() {
            true => Self::C,
            false if cuda::is_cuda(input, flags) && !cuda::is_for_clang(flags) => Self::Nvcc,
            false => Self::Cxx,
        }
    }
}
