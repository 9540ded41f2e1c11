//! CUDA and HIP, which have the same calls for memory and for modules.

mod api;
pub mod cuda;
pub mod hip;
mod images;
mod module;
mod stream;

pub use images::{amd_rank, cuda_rank};
