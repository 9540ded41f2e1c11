//! Kernels on OpenCL drivers, and `hetero-dc kernel`.

mod barriers;
mod bundles;
mod opencl;
mod openmp;
mod refusals;
mod support;
