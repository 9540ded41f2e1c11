//! What the rest of libdclib needs of a driver, to run code. `opencl` and `gpu` each provide it.
#![allow(unsafe_code)]

use super::grid::{Limits, Size};
use crate::base::error::{Code, Error, Result};

#[derive(Clone, Copy)]
pub enum ProgramCode<'a> {
    OpenClC {
        text: &'a [u8],
        options: &'a [u8],
    },
    Ptx(&'a [u8]),
    Binary(&'a [u8]),
    /// From a bundle. Its results are to be the host's, so it wants exact quotients and roots.
    Image(&'a [u8]),
}

/// What a driver knows of a kernel's parameter.
#[derive(Clone, Copy, Default)]
pub struct ParameterShape {
    pub is_pointer: Option<bool>,
    pub is_float: Option<bool>,
    pub size: Option<usize>,
}

/// Says what to launch, given what the device allows.
pub type Fit<'a> = dyn Fn(&Limits) -> Result<Size> + 'a;

/// Code that is loaded on a device.
pub trait Module: Send + Sync {
    fn binary(&self) -> Result<Vec<u8>>;
    /// `None` if the driver cannot say. An unknown kernel is an error.
    fn parameters(&self, kernel: &str) -> Result<Option<Vec<ParameterShape>>>;
    /// Does not wait for the kernel's end.
    ///
    /// # Safety
    /// The arguments are what the kernel takes, and it touches no memory but theirs.
    unsafe fn start(&self, kernel: &str, fit: &Fit, arguments: &[&[u8]]) -> Result;
}

/// `known` lists the program's kernels, or is empty if the driver cannot.
pub fn no_kernel(known: &str) -> Error {
    let remedy = if known.is_empty() {
        "check the name, and that the kernel is extern \"C\"".into()
    } else {
        format!("choose among {}", hpvm_format::schema::printable(known))
    };
    Error::new(Code::InvalidArgument, format!("the program has no such kernel; {remedy}"))
}
