//! The read-only parts of the program and its libraries, where string literals live.

use crate::units::Address;
use std::ffi::{c_int, c_void};

/// How many bytes follow `address` in a read-only segment, if it lies in one.
pub fn read_only_bytes_from(address: Address) -> Option<usize> {
    struct Search {
        address: Address,
        found: Option<usize>,
    }
    unsafe extern "C" fn visit(
        module: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid module, and `data` is the `Search` below.
        let (module, search) = unsafe { (&*module, &mut *data.cast::<Search>()) };
        // SAFETY: the module has this many program headers.
        let segments =
            unsafe { std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) };
        search.found = segments
            .iter()
            .filter(|s| {
                s.p_type == libc::PT_LOAD && s.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R
            })
            .find_map(|segment| {
                let start = Address(module.dlpi_addr as usize) + segment.p_vaddr as usize;
                (segment.p_memsz as usize).checked_sub(search.address - start).filter(|&n| n > 0)
            });
        c_int::from(search.found.is_some())
    }
    let mut search = Search { address, found: None };
    // SAFETY: `search` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}
