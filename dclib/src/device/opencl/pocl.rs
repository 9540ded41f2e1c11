//! Keeps PoCL 7 from miscompiling barriers.
//!
//! Its usual way to run a group's threads repeats loads after a barrier, and takes one thread's branch
//! for that of all, in OpenCL C too. Its other way is right, and only the environment can choose that.
#![allow(unsafe_code)]

use super::api::{self, DeviceInContext, query};
use std::sync::Once;

/// Before a program is built. A choice that the user has made stays.
pub fn choose_method(on: DeviceInContext) {
    static CHOSEN: Once = Once::new();
    let [device, driver] = [api::DEVICE_VERSION, api::DRIVER_VERSION]
        .map(|which| query!(text, on.cl.clGetDeviceInfo, on.device, which));
    if device.contains("PoCL")
        && driver.split('.').next().and_then(|major| major.parse().ok()) >= Some(7_u32)
    {
        // SAFETY: both are strings. The manual says that the first load may write to the environment.
        CHOSEN.call_once(|| unsafe {
            libc::setenv(c"POCL_WORK_GROUP_METHOD".as_ptr(), c"cbs".as_ptr(), 0);
        });
    }
}
