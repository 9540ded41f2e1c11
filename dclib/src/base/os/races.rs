//! Tells ThreadSanitizer, if it is in the process, of an order that libdclib keeps. It sees the
//! program's own use of a message, but none of this library's locks and atomics.

use super::modules;
use std::{ffi::c_void, sync::OnceLock};

type Call = unsafe extern "C" fn(*const c_void);

/// What a thread has done before this comes before what any other does after a later call.
#[inline]
pub fn synchronize() {
    static CALLS: OnceLock<Option<[Call; 2]>> = OnceLock::new();
    // SAFETY: both symbols have this signature, and a missing one is null.
    let find =
        |name| unsafe { std::mem::transmute::<*mut c_void, Option<Call>>(modules::symbol(name)) };
    let calls = CALLS.get_or_init(|| Some([find(c"__tsan_release")?, find(c"__tsan_acquire")?]));
    for call in calls.iter().flatten() {
        // SAFETY: the address is only a key.
        unsafe { call((&raw const CALLS).cast()) };
    }
}
