//! Kernels on OpenCL drivers, and `hetero-dc kernel`.

mod bundles;
mod opencl;
mod refusals;
mod support;
