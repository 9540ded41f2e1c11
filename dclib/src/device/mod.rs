//! Snapshots and kernels on OpenCL, CUDA and HIP devices.
//!
//! 1. `queue`, `module`, `info`, `grid`: what is needed of a driver
//! 2. `opencl`, `gpu`: the drivers, loaded by `driver`. Their handles stay inside them.
//! 3. `status` reads what kernels report and `printing` prints; `pending` has the launches that have not been waited for
//! 4. `transfer` moves snapshots, with the `tokens` that `host_only` allows, and `parts` moves less
//! 5. `find` opens a device, and `program` picks and loads code
//! 6. `launch` checks a kernel's `arguments`, moves them (`staging`), and runs it
//!
//! `on_host` runs a kernel's threads without a device.

mod arguments;
mod driver;
mod find;
pub mod gpu;
mod grid;
mod host_only;
mod info;
mod launch;
mod module;
pub mod on_host;
pub mod opencl;
mod parts;
mod pending;
mod printing;
pub mod program;
mod queue;
mod refusals;
mod staging;
mod status;
mod tokens;
mod transfer;

pub use arguments::{Argument, numbered};
pub use find::{Device, list, open, open_at};
pub use grid::Size;
pub use host_only::Accepted;
pub use info::Info;
pub use launch::{launch, start};
pub use module::ProgramCode;
pub use parts::DeviceArray;
pub use queue::{Api, Memory, Queue};
pub use tokens::Seen;
pub use transfer::DeviceSnapshot;
