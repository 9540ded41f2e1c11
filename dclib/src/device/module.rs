//! What the rest of libdclib needs of a driver, to run code. `opencl` and `cuda` each provide it.
#![allow(unsafe_code)]

use crate::base::error::{Code, Error, Result};

#[derive(Clone, Copy)]
pub enum ProgramCode<'a> {
    OpenClC { text: &'a [u8], options: &'a [u8] },
    Ptx(&'a [u8]),
    Binary(&'a [u8]),
}

/// What a driver knows of a kernel's parameter.
#[derive(Clone, Copy, Default)]
pub struct ParameterShape {
    pub is_pointer: Option<bool>,
    pub is_float: Option<bool>,
    pub size: Option<usize>,
}

/// Code that is loaded on a device.
pub trait Module: Send + Sync {
    fn binary(&self) -> Result<Vec<u8>>;
    /// `None` if the driver cannot say. An unknown kernel is an error.
    fn parameters(&self, kernel: &str) -> Result<Option<Vec<ParameterShape>>>;
    /// Waits for the kernel's end.
    ///
    /// # Safety
    /// The arguments are what the kernel takes, and it touches no memory but theirs.
    unsafe fn run(&self, kernel: &str, threads: [usize; 3], arguments: &[&[u8]]) -> Result;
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

/// A kernel has no way to know that it is past the count, so each side of a group divides its count.
pub fn group_for(threads: [usize; 3], limit: usize) -> [usize; 3] {
    let mut room = limit.max(1);
    [0, 1, 2].map(|axis| {
        let mut sides = (1..=room.min([1024, 1024, 64][axis])).rev();
        let side = sides.find(|&side| threads[axis].is_multiple_of(side)).unwrap_or(1);
        room /= side;
        side
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_cover_the_threads_exactly() {
        assert_eq!(group_for([1 << 20, 1, 1], 256), [256, 1, 1]);
        assert_eq!(group_for([1000, 1, 1], 256), [250, 1, 1]);
        assert_eq!(group_for([1009, 480, 1], 256), [1, 240, 1]);
        assert_eq!(group_for([1, 1, 512], 256), [1, 1, 64]);
        assert_eq!(group_for([8, 8, 8], 128), [8, 8, 2]);
    }
}
