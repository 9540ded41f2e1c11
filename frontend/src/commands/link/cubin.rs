//! The symbols of NVIDIA's ELF images, and the repair of clang's declarations of kernels in them.

use super::inputs::Symbols;
use crate::toolchain::objects::archive::{Result, offset_in};
use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable},
};
use std::{collections::HashSet, mem::offset_of};

type Header = elf::FileHeader64<LE>;

/// The bit of `st_other` that marks a kernel.
const STO_ENTRY: u8 = 0x10;

/// The names of a table of symbols and of the data's relocations start so, and by this type of
/// relocation data refers to a kernel. From sm_100 on, an image has both sets.
const TABLES: [(&str, u32); 2] = [("", 0x23), (".nv.merc", 0x1_000f)];

fn tables(cubin: &[u8]) -> Result<(SectionTable<'_, Header>, SymbolTable<'_, Header>)> {
    let sections = Header::parse(cubin)?.sections(LE, cubin)?;
    let symbols = sections.symbols(LE, cubin, elf::SHT_SYMTAB)?;
    Ok((sections, symbols))
}

pub fn read_symbols(cubin: &[u8], into: &mut Symbols) -> Result<()> {
    let (_, symbols) = tables(cubin)?;
    for symbol in symbols.iter().filter(|symbol| !symbol.is_local()) {
        let name = symbols.symbol_name(LE, symbol)?.to_vec();
        if !symbol.is_undefined(LE) {
            into.kernels.extend((symbol.st_other.0 & STO_ENTRY != 0).then(|| name.clone()));
            into.defined.push(name);
        } else if !symbol.is_weak() {
            into.needed.push(name);
        }
    }
    Ok(())
}

/// Where host code launches a kernel of another file, clang declares it to the device as a plain
/// function, and nvlink then refuses the link. This gives the bytes to change, by their offsets in
/// `cubin`, for the symbols and relocations to be what ptxas makes of a kernel's declaration.
pub fn repairs(cubin: &[u8], kernels: &HashSet<Vec<u8>>) -> Result<Vec<(usize, u8)>> {
    let (sections, symbols) = tables(cubin)?;
    let mut changes = Vec::new();
    for (prefix, kind) in TABLES {
        let section = |name: &str| {
            let found = sections.section_by_name(LE, [prefix, name].concat().as_bytes());
            found.map_or(Ok(&[][..]), |(_, section)| section.data(LE, cubin))
        };
        let table: &[elf::Sym64<LE>] = object::slice_from_all_bytes(section(".symtab")?)
            .map_err(|()| "a damaged table of symbols")?;
        let mut repaired = HashSet::new();
        for (number, symbol) in table.iter().enumerate() {
            if symbol.is_undefined(LE)
                && symbol.st_other.0 & STO_ENTRY == 0
                && kernels.contains(symbols.symbol_name(LE, symbol)?)
            {
                changes.push((offset_in(cubin, &symbol.st_other), symbol.st_other.0 | STO_ENTRY));
                repaired.insert(number as u64);
            }
        }
        let short = section(".rel.nv.global.init")?.chunks_exact(size_of::<elf::Rel64<LE>>());
        let long = section(".rela.nv.global.init")?.chunks_exact(size_of::<elf::Rela64<LE>>());
        for relocation in short.chain(long) {
            let info = &relocation[offset_of!(elf::Rel64<LE>, r_info)..][..8];
            if repaired.contains(&(u64::from_le_bytes(info.try_into()?) >> 32)) {
                changes.extend((offset_in(cubin, info)..).zip(kind.to_le_bytes()));
            }
        }
    }
    Ok(changes)
}
