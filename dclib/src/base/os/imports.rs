//! The words in which the dynamic loader gives each module the addresses of others' functions.

use crate::base::address::Address;
use hpvm_format::WORD;
use std::{
    borrow::Cow,
    ffi::{CStr, c_int, c_void},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// The tags of the dynamic section.
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// An `Elf64_Rela`.
#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// The program or a library, while the loader keeps it from being unloaded.
pub struct Module<'a> {
    info: &'a libc::dl_phdr_info,
}

/// Symbols, each with an address.
type Targets<'a> = &'a [(&'a CStr, Address)];

/// Whether `test` holds for a loaded module. It stops at the first.
pub fn any_module<F: FnMut(&Module) -> bool>(mut test: F) -> bool {
    unsafe extern "C" fn visit<F: FnMut(&Module) -> bool>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        test: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid module, and the closure below.
        c_int::from(unsafe { (*test.cast::<F>())(&Module { info: &*info }) })
    }
    // SAFETY: `test` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit::<F>), (&raw mut test).cast()) != 0 }
}

/// How many modules have been loaded so far, and how many unloaded.
pub fn loads_and_unloads() -> (u64, u64) {
    let mut counts = (0, 0);
    any_module(|module| {
        counts = (module.info.dlpi_adds, module.info.dlpi_subs);
        true
    });
    counts
}

impl Module<'_> {
    pub fn name(&self) -> Cow<'_, str> {
        // SAFETY: the loader's name is a string.
        unsafe { CStr::from_ptr(self.info.dlpi_name) }.to_string_lossy()
    }

    pub fn is_program(&self) -> bool {
        self.name().is_empty()
    }

    pub fn has(&self, address: Address) -> bool {
        self.segments(libc::PT_LOAD).any(|(start, len, _)| address - start < len)
    }

    /// Whether each of its imports of these symbols leads to the address that is given for it.
    pub fn leads_to(&self, targets: Targets) -> bool {
        // SAFETY: an import is a word of the module.
        self.imports(targets).all(|(slot, target)| unsafe { slot.read::<Address>() } == target)
    }

    /// Makes them lead there, and gives whether it could.
    ///
    /// # Safety
    /// The module is relocated, and each target can stand in for its symbol.
    pub unsafe fn redirect(&self, targets: Targets) -> bool {
        // SAFETY: it only asks.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: Address| Address(address.0 & !(page_size - 1));
        self.imports(targets).all(|(slot, target)| {
            let is_data = self.segments(libc::PT_LOAD).any(|(start, len, flags)| {
                slot - start < len && flags & (libc::PF_W | libc::PF_X) == libc::PF_W
            });
            let is_sealed = self
                .segments(libc::PT_GNU_RELRO)
                .any(|(start, len, _)| (page_of(start)..page_of(start + len)).contains(&slot));
            // SAFETY: the slot is an aligned word of the module's data, and its page ends as it was.
            unsafe {
                let allow = |access| {
                    !is_sealed || libc::mprotect(page_of(slot).pointer(), page_size, access) == 0
                };
                is_data
                    && slot.0.is_multiple_of(WORD)
                    && allow(libc::PROT_READ | libc::PROT_WRITE)
                    && {
                        AtomicUsize::from_ptr(slot.pointer()).store(target.0, Relaxed);
                        allow(libc::PROT_READ)
                    }
            }
        })
    }

    fn base(&self) -> Address {
        Address(self.info.dlpi_addr as usize)
    }

    /// The start, length and flags of each segment of a kind.
    fn segments(&self, kind: u32) -> impl Iterator<Item = (Address, usize, u32)> {
        // SAFETY: the module has this many program headers.
        let all =
            unsafe { std::slice::from_raw_parts(self.info.dlpi_phdr, self.info.dlpi_phnum.into()) };
        all.iter()
            .filter(move |segment| segment.p_type == kind)
            .map(|own| (self.base() + own.p_vaddr as usize, own.p_memsz as usize, own.p_flags))
    }

    fn dynamic(&self, tag: usize) -> Option<usize> {
        let (start, len, _) = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the segment is an array of tags and values.
        let entries: &[[usize; 2]] =
            unsafe { std::slice::from_raw_parts(start.pointer(), len / (2 * WORD)) };
        entries
            .iter()
            .take_while(|entry| entry[0] != 0)
            .find(|entry| entry[0] == tag)
            .map(|entry| entry[1])
    }

    /// Some loaders add the module's base to the addresses in the dynamic section, and some do not.
    fn table(&self, tag: usize) -> Option<Address> {
        let value = self.dynamic(tag)?;
        [Address(value), self.base() + value].into_iter().find(|&address| self.has(address))
    }

    /// The slot of each import of one of the symbols, with the address that is given for it.
    fn imports<'a>(
        &'a self,
        targets: Targets<'a>,
    ) -> impl Iterator<Item = (Address, Address)> + 'a {
        let names = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter();
        let relocations = tables.filter_map(|(start, size)| {
            let count = self.dynamic(size)? / size_of::<Relocation>();
            // SAFETY: the dynamic section says that they lie there.
            Some(unsafe {
                std::slice::from_raw_parts(self.table(start)?.pointer::<Relocation>(), count)
            })
        });
        relocations.flatten().filter_map(move |relocation| {
            let (symbols, texts) =
                names.filter(|_| relocation.symbol != 0 && relocation.addend == 0)?;
            // SAFETY: a relocation names an entry of the symbol table, and that a string.
            let name = unsafe {
                let symbol = &*symbols.pointer::<libc::Elf64_Sym>().add(relocation.symbol as usize);
                CStr::from_ptr((texts + symbol.st_name as usize).pointer())
            };
            let &(_, target) = targets.iter().find(|(symbol, _)| *symbol == name)?;
            Some((self.base() + relocation.offset, target))
        })
    }
}
