//! What the dynamic loader knows of the program and its libraries.

use crate::base::address::Address;
use hpvm_format::WORD;
use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    sync::OnceLock,
};

/// How many bytes follow `address` in a read-only segment, where string literals live.
pub fn read_only_bytes_from(address: Address) -> Option<usize> {
    segment_of(address).filter(|segment| !segment.is_writable).map(|segment| segment.room)
}

/// How many bytes follow `address` in any loaded segment.
pub fn bytes_from(address: Address) -> Option<usize> {
    segment_of(address).map(|segment| segment.room)
}

/// The rest of a loaded module's segment, from some address on.
#[derive(Clone, Copy)]
pub struct ModuleBytes {
    start: Address,
    len: usize,
}

impl ModuleBytes {
    /// It is empty if no module has that address.
    pub fn from(start: Address) -> Self {
        Self { start, len: bytes_from(start).unwrap_or(0) }
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn word(self, at: usize) -> Option<usize> {
        // SAFETY: the word lies in a loaded module.
        (at < self.len.saturating_sub(WORD - 1)).then(|| unsafe { (self.start + at).read() })
    }
}

pub fn is_executable(address: Address) -> bool {
    segment_of(address).is_some_and(|segment| segment.is_executable)
}

struct Segment {
    start: Address,
    room: usize,
    /// How many of its bytes come from its file. The rest start as zeros.
    initialized: usize,
    is_writable: bool,
    is_executable: bool,
}

/// Visits the readable segments of all loaded modules, until `visit` gives true.
fn any_segment(mut visit: &mut dyn FnMut(Segment) -> bool) {
    unsafe extern "C" fn of_module(
        module: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid module, and `data` is the function below.
        let (module, visit) =
            unsafe { (&*module, &mut *data.cast::<&mut dyn FnMut(Segment) -> bool>()) };
        // SAFETY: the module has this many program headers.
        let segments =
            unsafe { std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) };
        let mut readable =
            segments.iter().filter(|s| s.p_type == libc::PT_LOAD && s.p_flags & libc::PF_R != 0);
        c_int::from(readable.any(|segment| {
            visit(Segment {
                start: Address(module.dlpi_addr as usize) + segment.p_vaddr as usize,
                room: segment.p_memsz as usize,
                initialized: segment.p_filesz as usize,
                is_writable: segment.p_flags & libc::PF_W != 0,
                is_executable: segment.p_flags & libc::PF_X != 0,
            })
        }))
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(of_module), (&raw mut visit).cast()) };
}

/// Its `room` counts from `address`.
fn segment_of(address: Address) -> Option<Segment> {
    let mut found = None;
    any_segment(&mut |segment| {
        let room = segment.room.checked_sub(address - segment.start).filter(|&room| room > 0);
        found = room.map(|room| Segment { room, ..segment });
        found.is_some()
    });
    found
}

/// Each aligned word of the loaded modules' files that has one of these values now.
pub fn places_of(values: &[usize]) -> Vec<Address> {
    let mut found = Vec::new();
    any_segment(&mut |Segment { start, initialized, .. }| {
        let words = start.0.div_ceil(WORD)..(start.0 + initialized) / WORD;
        // SAFETY: the word lies in a module, which the loader keeps while it is visited.
        let is_one =
            |at: &Address| values.contains(&unsafe { at.pointer::<usize>().read_volatile() });
        found.extend(words.map(|index| Address(index * WORD)).filter(is_one));
        false
    });
    found
}

/// The string that starts there, if it is a constant of a loaded module.
pub fn text_at(address: Address) -> Option<&'static CStr> {
    // SAFETY: so many bytes of the module follow.
    CStr::from_bytes_until_nul(unsafe { address.bytes(read_only_bytes_from(address)?) }).ok()
}

/// Null if no loaded module exports it.
pub fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the name is terminated. The second call clears the error of a failed first.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        found
    }
}

/// The file, and the exported symbol if any, that `address` lies in.
fn origin(address: Address) -> (Option<&'static CStr>, Option<&'static CStr>) {
    // SAFETY: all zeros is a valid `Dl_info`, and its strings are null or the loader's own.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address.pointer(), &mut info);
        let text = |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text));
        (text(info.dli_fname), text(info.dli_sname))
    }
}

pub fn has_address_sanitizer() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| !symbol(c"__asan_init").is_null())
}

/// The exact size of the live block that starts there, if a sanitizer has allocated one.
pub fn sanitized_len(start: Address) -> Option<usize> {
    type Owns = unsafe extern "C" fn(Address) -> c_int;
    type Size = unsafe extern "C" fn(Address) -> usize;
    static CALLS: OnceLock<Option<(Owns, Size)>> = OnceLock::new();
    let names = [c"__sanitizer_get_ownership", c"__sanitizer_get_allocated_size"];
    // SAFETY: the functions have these signatures. The first takes any address, and vouches for it.
    unsafe {
        let (owns, size) = (*CALLS.get_or_init(|| {
            let [owns, size] = names.map(symbol);
            std::mem::transmute::<*mut c_void, Option<Owns>>(owns)
                .zip(std::mem::transmute::<*mut c_void, Option<Size>>(size))
        }))?;
        (owns(start) != 0).then(|| size(start))
    }
}

/// Whether `operator new[]` hands out `malloc`'s blocks unchanged. The guard's own only passes them on.
pub fn new_is_malloc(is_guards: bool) -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let is_standard = |operator: &CStr| {
        let file = origin(Address::of(symbol(operator))).0.unwrap_or_default().to_string_lossy();
        ["/libstdc++.", "/libc++.", "/libc++abi.", "malloc"].iter().any(|name| file.contains(name))
    };
    *ANSWER.get_or_init(|| {
        has_address_sanitizer() || (is_standard(c"_Znwm") && (is_guards || is_standard(c"_Znam")))
    })
}

fn rtti_name(vtable: Address) -> Option<&'static CStr> {
    let word_at = |address| ModuleBytes::from(address).word(0).map(Address);
    let name = word_at(word_at(Address(vtable.0.wrapping_sub(8)))? + 8)?;
    // SAFETY: a `type_info` has a name after its own vtable pointer.
    bytes_from(name).map(|_| unsafe { CStr::from_ptr(name.pointer()) })
}

/// Whether the class of this vtable pointer is the only one of its name in the module that has the
/// string `literal`. Each file has its own copy of the name of a class with internal linkage.
pub fn is_only_class_beside(vtable: Address, literal: Address) -> bool {
    let Some((name, segment)) = rtti_name(vtable).zip(segment_of(literal)) else { return false };
    // SAFETY: the segment is loaded and readable.
    let all = unsafe { segment.start.bytes((literal + segment.room) - segment.start) };
    let name = name.to_bytes_with_nul();
    // Byte by byte, since a sanitizer's `memcmp` would refuse the gaps between strings.
    let is_copy = |own: &&[u8]| own.iter().zip(name).all(|(a, b)| a == b);
    let mut copies = all.windows(name.len()).filter(is_copy);
    copies.next().is_some_and(|own| own.as_ptr() == name.as_ptr()) && copies.next().is_none()
}

/// The name of the class that a vtable pointer belongs to, from its RTTI or its symbol.
pub fn class_name(vtable: Address) -> Option<String> {
    let mangled = match rtti_name(vtable) {
        Some(name) => name.to_bytes(),
        None => origin(vtable).1?.to_bytes().strip_prefix(b"_ZTV")?,
    };
    let mangled = CString::new(mangled.strip_prefix(b"*").unwrap_or(mangled)).ok()?;
    Some(demangle(&mangled).unwrap_or_else(|| mangled.to_string_lossy().into()))
}

fn demangle(mangled: &CStr) -> Option<String> {
    type Demangle = unsafe extern "C" fn(*const c_char, usize, usize, usize) -> *mut c_char;
    // SAFETY: the function has this signature, and gives null or a string from `malloc`.
    unsafe {
        let function =
            std::mem::transmute::<*mut c_void, Option<Demangle>>(symbol(c"__cxa_demangle"))?;
        let text = Some(function(mangled.as_ptr(), 0, 0, 0)).filter(|text| !text.is_null())?;
        let name = CStr::from_ptr(text).to_string_lossy().into_owned();
        libc::free(text.cast());
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_lie_whole_in_a_module_are_read() {
        static WORDS: [usize; 2] = [3, 4];
        let bytes = ModuleBytes::from(Address::of(&WORDS));
        assert_eq!((bytes.word(0), bytes.word(WORD)), (Some(3), Some(4)));
        assert!(bytes.word(bytes.len() - WORD).is_some());
        assert_eq!((bytes.word(bytes.len() - WORD + 1), bytes.word(usize::MAX)), (None, None));
        assert_eq!(ModuleBytes::from(Address::of(&bytes)).word(0), None);
    }
}
