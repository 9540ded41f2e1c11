//! What runs when the library is loaded.

use crate::base::os::lock::{ForkLock, hold_across_forks};

/// From the highest layer down, which is the order in which they can nest.
static LOCKS: [&dyn ForkLock; 17] = [
    &crate::topic::LOCK,
    &crate::rebuild::restore::roots::LOCK,
    &crate::rebuild::restore::owners::LOCK,
    &crate::read::views::LOCK,
    &crate::read::live::LOCK,
    &crate::base::small_views::CELLS,
    &crate::write::LOCK,
    &crate::order::functions::LOCK,
    &crate::types::classes::LOCK,
    &crate::types::forms::LOCK,
    &crate::types::initials::LOCK,
    &crate::types::named::LOCK,
    &crate::types::numbers::LOCK,
    &crate::base::changes::LOCK,
    &crate::base::literals::LOCK,
    &crate::base::snapshot_ranges::LOCK,
    &crate::heap::LOCKS,
];

/// Runs when the library is loaded, before the program can have a thread inside it.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        crate::heap::prepare();
        hold_across_forks(&LOCKS);
    }
    start
};
