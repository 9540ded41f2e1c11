//! The writer's contact with raw memory and with generated code. The program's objects are read
//! through the `ProgramMemory` of a `Graph`.
//!
//! | type | stands for | is sound because |
//! | --- | --- | --- |
//! | `Output` | the buffer being written | it checks each offset |
//! | `Context` | calls of generated functions | of the promises of `Graph` and `Callbacks` |
//! | `SnapshotInUse` | a snapshot that the graph lies in | the graph keeps it alive |
//! | `Relocated` | the finished buffer, as the program's functions see it | the writer has just made it |
//! | `WeakHold` | a weak reference to a control block | a pointer of the graph has the block when it is taken |
//! | `SharedOutput` | the buffer, for other threads | its callers keep apart: its methods are `unsafe` |
//!
//! Generated code writes without checks, so a `Task` must name room that has been reserved for it.
//! Only a debug build checks that, since the check would be paid for each object.
#![allow(unsafe_code)]

mod context;
mod in_use;
mod linking;
mod memory;
mod output;
mod relocated;
mod shared;
mod task;
#[cfg(test)]
mod tests;
mod weak_hold;
mod worklists;

pub use context::{Callbacks, Context, HookFrame, Returned};
pub use in_use::SnapshotInUse;
pub use output::{ALL_STORAGE, Output, Tables};
pub use relocated::PointerKeyed;
pub use shared::SharedOutput;
pub use task::{Link, Task};
pub use weak_hold::WeakHold;
