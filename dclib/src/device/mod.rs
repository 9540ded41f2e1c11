//! Snapshots and kernels on OpenCL and CUDA devices.
//!
//! 1. `queue`, `module`, `info`: what is needed of a driver
//! 2. `opencl`, `cuda`: the drivers, loaded by `driver`. Their handles stay inside them.
//! 3. `find` opens a device, `transfer` moves snapshots, and `program` picks and loads code
//! 4. `launch` checks a kernel's `arguments`, moves them (`staging`), and runs it

mod arguments;
pub mod cuda;
mod driver;
mod find;
mod host_only;
mod info;
mod launch;
mod module;
pub mod opencl;
pub mod program;
mod queue;
mod refusals;
mod staging;
mod transfer;

pub use arguments::{Argument, numbered};
pub use find::{Device, list, open, open_at};
pub use host_only::Accepted;
pub use info::Info;
pub use launch::launch;
pub use module::ProgramCode;
pub use queue::{Api, Memory, Queue};
pub use transfer::DeviceSnapshot;
