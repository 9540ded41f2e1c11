//! Functions that stay undefined through the optimizer, and that a later pass replaces.

use crate::commands::kernel::ir::Global;

/// Ends the thread, for a cause that it takes by number.
pub const FAIL: &str = "@hpvm_dc_fail";
/// `use_on_device`. It takes the snapshot and two fingerprints.
pub const USE: &str = "@hpvm_dc_use";
pub const BARRIER: &str = "@hpvm_dc_barrier";

/// Each of these gives a value that an entry point has, and passes down as a parameter.
pub const FAILURE: &str = "@hpvm_dc_failure";
pub const STATUS: &str = "@hpvm_dc_own_status";
pub const SIZES: [&str; 3] = ["@hpvm_dc_size.x", "@hpvm_dc_size.y", "@hpvm_dc_size.z"];

/// With the kernel's index, the name of the function that calls it.
pub const RUN: &str = "@hpvm_dc_run_";

/// What the stores and loads that keep one value on the stack have attached, with its number.
pub const SLOT: &str = "dc.slot";

/// The optimizer must not merge two of these, since each has its own line.
pub fn failing(cause: u32) -> String {
    format!("call void {FAIL}(i32 {cause}) noreturn nounwind cold nomerge")
}

/// Whether each group has one of its own.
pub fn is_shared(global: &Global) -> bool {
    global.section.as_ref().is_some_and(|name| name.starts_with("hpvm."))
}

/// Whether it is an `HPVM_GROUP_SHARED` of the user's.
pub fn is_users_shared(global: &Global) -> bool {
    global.section.as_deref() == Some("hpvm.shared")
}
