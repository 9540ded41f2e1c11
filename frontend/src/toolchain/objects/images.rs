//! Finds device images in the files that compilers write.

use super::archive;
use hpvm_format::bundle::{self, Image};
use object::{
    Endianness, FileKind, elf,
    read::elf::{FileHeader, SectionHeader},
};

const SECTION_NAME: &[u8] = b".llvm.offloading";

const SECTION_TYPE: elf::SectionType = elf::SectionType(0x6fff_4c0b);

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG)
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde")
}

/// An object from `clang -flto` has its bundle in a bit stream, which takes LLVM to decode. The
/// names of its symbols are plain bytes.
pub fn is_bitcode_with_bundle(bytes: &[u8]) -> bool {
    is_bitcode(bytes) && memchr::memmem::find(bytes, b"llvm.embedded.object").is_some()
}

/// The images in a bundle or an ELF file. Other files have none.
pub fn images_in(bytes: &[u8]) -> archive::Result<Vec<Image<'_>>> {
    if is_bitcode_with_bundle(bytes) {
        return Err("it is LLVM bitcode, whose bundle only LLVM can reach; compile it without \
                    -flto, or use clang-offload-packager"
            .into());
    }
    let bundles = if bundle::is_bundle(bytes) {
        vec![bytes]
    } else {
        sections(bytes, SECTION_NAME, Some(SECTION_TYPE))
            .map_err(|cause| format!("the ELF file is damaged: {cause}; build it again"))?
    };
    let mut images = Vec::new();
    for bytes in bundles {
        images.extend(bundle::read(bytes).map_err(|refusal| refusal.to_string())?);
    }
    Ok(images)
}

/// The contents of the sections that have this type, or a name that starts with `name`.
pub fn sections<'a>(
    bytes: &'a [u8],
    name: &[u8],
    kind: Option<elf::SectionType>,
) -> archive::Result<Vec<&'a [u8]>> {
    if !is_elf(bytes) {
        Ok(Vec::new())
    } else if FileKind::parse(bytes)? == FileKind::Elf32 {
        sections_of::<elf::FileHeader32<Endianness>>(bytes, name, kind)
    } else {
        sections_of::<elf::FileHeader64<Endianness>>(bytes, name, kind)
    }
}

fn sections_of<'a, Elf: FileHeader<Endian = Endianness>>(
    bytes: &'a [u8],
    name: &[u8],
    kind: Option<elf::SectionType>,
) -> archive::Result<Vec<&'a [u8]>> {
    let header = Elf::parse(bytes)?;
    let endian = header.endian()?;
    let sections = header.section_headers(endian, bytes)?;
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    // Looking for the end of each name could take quadratic time.
    let names = sections.get(header.shstrndx(endian, bytes)? as usize);
    let names = names.ok_or("its sections have no names")?.data(endian, bytes)?;
    let (mut found, mut room) = (Vec::new(), bytes.len());
    for section in sections {
        let text = names.get(section.sh_name(endian) as usize..).unwrap_or_default();
        if text.starts_with(name) || Some(section.sh_type(endian)) == kind {
            let data = section.data(endian, bytes)?;
            room = room.checked_sub(data.len()).ok_or("its sections overlap")?;
            found.extend((!data.is_empty()).then_some(data));
        }
    }
    Ok(found)
}
