//! Has a device's own quotients and roots of floats used where they are exact.
//!
//! OpenCL lets them be off in the last bits. So a SPIR-V image computes them by hand, unless its one
//! specialization constant is true.
#![allow(unsafe_code)]

use super::api::{self, DeviceInContext, query};
use crate::base::error::Result;
use std::borrow::Cow;

const HEADER_SIZE: usize = 20;
/// The first word of each, which has its length and its opcode.
const SPEC_CONSTANT_TRUE: u32 = 3 << 16 | 48;
const SPEC_CONSTANT_FALSE: u32 = 3 << 16 | 49;

/// Where the constant is declared.
fn constant_in(spirv: &[u8]) -> Option<usize> {
    let word = |at: usize| spirv.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let next = |&at: &usize| Some(at + (word(at)? >> 16).max(1) as usize * 4);
    std::iter::successors(Some(HEADER_SIZE), next).find(|&at| word(at) == Some(SPEC_CONSTANT_FALSE))
}

/// Gives the image to load, and the options to build it with.
pub fn prepared(
    on: DeviceInContext,
    image: &[u8],
    is_spirv: bool,
) -> Result<(Cow<'_, [u8]>, &'static str)> {
    let config: u64 =
        query!(number, on.cl.clGetDeviceInfo, on.device, api::DEVICE_SINGLE_FP_CONFIG)?;
    let kind: u64 = query!(number, on.cl.clGetDeviceInfo, on.device, api::DEVICE_TYPE)?;
    let (has_option, mut image) =
        (config & api::FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0, Cow::from(image));
    // A CPU's instructions are exact, whether or not its driver promises that.
    if let Some(at) = (is_spirv && (has_option || kind & api::DEVICE_TYPE_CPU != 0))
        .then(|| constant_in(&image))
        .flatten()
    {
        image.to_mut()[at..at + 4].copy_from_slice(&SPEC_CONSTANT_TRUE.to_le_bytes());
    }
    Ok((image, if has_option { "-cl-fp32-correctly-rounded-divide-sqrt" } else { "" }))
}
