//! OpenCL, through its loader.

mod api;
mod exactness;
mod module;
mod opencl_c;
mod pocl;
mod queue;

pub use queue::{CommandQueue, devices};
