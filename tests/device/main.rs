//! Kernels on OpenCL drivers, and `hetero-dc kernel`.

mod bundles;
mod opencl;
mod openmp;
mod refusals;
mod support;
