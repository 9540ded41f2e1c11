//! Writes `detail/layouts.h`, which gives the inline C writer the offsets that it needs.

use super::{shared, string, vector};

const CONSTANTS: &[(&str, usize)] = &[
    ("VECTOR_FIRST", vector::FIRST),
    ("VECTOR_END", vector::END),
    ("VECTOR_STORAGE_END", vector::STORAGE_END),
    ("STRING_LENGTH", string::LENGTH),
    ("GNU_STRING_TEXT", string::GNU_TEXT),
    ("GNU_STRING_SHORT_TEXT", string::GNU_SHORT_TEXT),
    ("GNU_STRING_SHORT_BYTES", string::GNU_SHORT_BYTES),
    ("LLVM_STRING_ROOM", string::LLVM_ROOM),
    ("LLVM_STRING_IS_LONG", string::LLVM_IS_LONG),
    ("LLVM_STRING_TEXT", string::LLVM_TEXT),
    ("LLVM_STRING_SHORT_BYTES", string::LLVM_SHORT_BYTES),
    ("LLVM_STRING_SIZE", string::LLVM_SIZE),
    ("SHARED_CONTROL", shared::CONTROL),
    ("CONTROL_OWNERS", shared::OWNERS),
    ("CONTROL_SIZE", shared::CONTROL_SIZE),
];

fn text() -> String {
    let lines: Vec<_> = CONSTANTS
        .iter()
        .map(|(name, value)| format!("#define HPVM_DC_{name} {value}U\n"))
        .collect();
    format!(
        "/* Offsets and sizes inside the standard library's types. format/src/containers has their \
         meanings,\n   and writes this file: BLESS=1 ./build.sh test unit c_header */\n\
         #ifndef HPVM_DCLIB_DETAIL_LAYOUTS_H\n#define HPVM_DCLIB_DETAIL_LAYOUTS_H\n\n{}\n#endif\n",
        lines.concat()
    )
}

#[test]
fn the_c_header_has_the_owners_offsets() {
    let path =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../dclib-cxx/include/hpvm_dclib/detail/layouts.h");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, text()).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), text(), "set BLESS=1 to write it again");
}
