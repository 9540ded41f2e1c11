//! Where one object may start at the very end of another. That cannot happen on glibc's heap, which has
//! a header before each block.

use super::modules;
use crate::base::address::Address;
use std::{
    cell::OnceCell,
    ffi::{c_char, c_int, c_uint, c_void},
    mem::transmute,
    ops::Range,
    sync::OnceLock,
};

type Mallctl =
    unsafe extern "C" fn(*const c_char, *mut c_uint, *mut usize, *const Address, usize) -> c_int;
type GetOwnership = unsafe extern "C" fn(Address) -> c_int;

/// jemalloc can only be asked about a gibibyte in which it has memory.
const JEMALLOC_LEAF_BITS: u32 = 30;
const TCMALLOC_OWNS: c_int = 1;
/// A stack without a limit is said to reach down to the heap, which then grows into that range.
const MAX_STACK: usize = 64 << 20;

/// The size of the blocks among which `address` lies, if jemalloc or tcmalloc has it.
pub fn block_size(address: Address) -> Option<usize> {
    static CALLS: OnceLock<(Option<Mallctl>, Option<GetOwnership>)> = OnceLock::new();
    // SAFETY: the functions have these signatures, and are only asked what they can answer.
    unsafe {
        let calls = CALLS.get_or_init(|| {
            let ownership = modules::symbol(c"MallocExtension_GetOwnership");
            (
                transmute::<*mut c_void, Option<Mallctl>>(modules::symbol(c"mallctl")),
                transmute::<*mut c_void, Option<GetOwnership>>(ownership),
            )
        });
        let is_owned = match *calls {
            (Some(mallctl), _) => {
                let probe = Address::of(std::hint::black_box(libc::malloc(1)));
                libc::free(probe.pointer());
                let (mut arena, mut len) = (0, size_of::<c_uint>());
                let name = c"arenas.lookup".as_ptr();
                (probe.0 ^ address.0) >> JEMALLOC_LEAF_BITS == 0
                    && mallctl(name, &mut arena, &mut len, &address, size_of::<Address>()) == 0
            }
            (_, Some(ownership)) => ownership(address) == TCMALLOC_OWNS,
            _ => false,
        };
        is_owned.then(|| libc::malloc_usable_size(address.pointer()))
    }
}

/// The calling thread's. It is empty if the system does not say.
pub fn stack() -> Range<Address> {
    thread_local!(static STACK: OnceCell<Range<Address>> = const { OnceCell::new() });
    // SAFETY: the attributes are used only once they have been filled in.
    let ask = || unsafe {
        let (mut attributes, mut start, mut len) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut len);
            libc::pthread_attr_destroy(&mut attributes);
        }
        let end = Address::of(start) + len;
        Address(end.0 - len.min(MAX_STACK))..end
    };
    STACK.with(|known| known.get_or_init(ask).clone())
}

/// Whether another object may well start where the `len` bytes at `start` end.
pub fn may_follow(start: Address, len: usize) -> bool {
    stack().contains(&start)
        || modules::bytes_from(start).is_some()
        || block_size(start) == Some(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locals_and_statics_have_neighbours_and_glibcs_blocks_have_none() {
        static NUMBER: usize = 1;
        let (local, boxed) = (2usize, Box::new([3usize; 4]));
        let places = [Address::of(&NUMBER), Address::of(&local), Address::of(&*boxed)];
        assert_eq!(places.map(|start| may_follow(start, 32)), [true, true, false]);
    }
}
