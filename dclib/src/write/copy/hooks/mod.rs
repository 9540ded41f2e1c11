//! Runs a user's hook.
//!
//! The hook's `dst_obj` is a `scratch` copy outside the buffer, so its address holds while the buffer
//! grows. The `call` keeps a list of the hook's `requests`. When the hook returns, each part is
//! written from what was last done to it: a `copy`, a `copy_array`, an assignment, or nothing.

mod call;
mod in_bytes;
mod parts;
mod requests;
mod run;
mod scratch;
mod temporaries;

pub use call::Call;
pub use requests::{copy, copy_array};
pub use run::{run_hook, skip, write_blank};
