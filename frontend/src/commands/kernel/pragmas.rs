//! Sorts the pragmas of a preprocessed source into those that a kernel honours and those that it cannot.
//!
//! OpenMP's atomics are compiled. Its directives that share out work are removed, which leaves each
//! thread of the kernel a team of one. A compiler would drop any other pragma in silence.

use crate::base::{diagnostic::Location, markers};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// Clang knows these, or they only steer warnings, an editor or an optimizer.
const HARMLESS: [&str; 27] = [
    "clang",
    "GCC",
    "STDC",
    "unroll",
    "nounroll",
    "unroll_and_jam",
    "nounroll_and_jam",
    "float_control",
    "pack",
    "weak",
    "once",
    "message",
    "warning",
    "push_macro",
    "pop_macro",
    "region",
    "endregion",
    "mark",
    "ivdep",
    "vector",
    "novector",
    "simd",
    "loop",
    "loop_count",
    "nv_diag_suppress",
    "nv_diag_default",
    "nv_diagnostic",
];
const COMPILED: [&str; 2] = ["atomic", "flush"];
/// A team of one runs their code in order.
const SERIAL: [&str; 20] = [
    "parallel",
    "for",
    "simd",
    "loop",
    "sections",
    "section",
    "single",
    "master",
    "masked",
    "task",
    "taskloop",
    "taskwait",
    "taskgroup",
    "taskyield",
    "unroll",
    "tile",
    "declare",
    "begin",
    "end",
    "assume",
];

pub struct Preprocessed {
    pub text: Vec<u8>,
    /// It has directives that clang must compile.
    pub has_openmp: bool,
    /// Each with what follows `#pragma`.
    pub unhonoured: Vec<(Location, String)>,
    /// The files that are no library's.
    pub own_files: BTreeSet<PathBuf>,
}

/// `scratch` has the tool's own files.
pub fn sort(text: &[u8], scratch: &Path, compiles_openmp: bool) -> Preprocessed {
    let (mut out, mut has_openmp, mut unhonoured) =
        (Vec::with_capacity(text.len()), false, Vec::new());
    let (mut files, mut of_libraries) = (BTreeSet::new(), BTreeSet::new());
    for stretch in markers::stretches(text) {
        let file = stretch.file();
        let file = file.strip_prefix(".").unwrap_or(&file);
        if stretch.is_system() { &mut of_libraries } else { &mut files }.insert(file.to_owned());
        out.extend(stretch.marker);
        // The text starts with the marker's line break.
        let numbers = stretch.line().unwrap_or(1).saturating_sub(1) as u32..;
        for (line, whole) in numbers.zip(stretch.text.split_inclusive(|&byte| byte == b'\n')) {
            let Some(pragma) =
                whole.trim_ascii().strip_prefix(b"#pragma ").map(String::from_utf8_lossy)
            else {
                out.extend(whole);
                continue;
            };
            let mut words = pragma.split([' ', '(']).filter(|word| !word.is_empty());
            let (is_kept, is_honoured) =
                match [words.next(), words.next()].map(Option::unwrap_or_default) {
                    ["omp", name] if COMPILED.contains(&name) => (compiles_openmp, compiles_openmp),
                    ["omp", name] => (false, SERIAL.contains(&name)),
                    [first, _] => (true, HARMLESS.contains(&first)),
                };
            has_openmp |= is_kept && pragma.starts_with("omp");
            out.extend(if is_kept { whole } else { b"\n" });
            let location = || Location { file: file.into(), line, column: 1 };
            unhonoured.extend((!is_honoured).then(|| (location(), pragma.into())));
        }
    }
    let is_known = |file: &Path| file.iter().any(|part| part == "Eigen" || part == "hpvm_dclib");
    files.retain(|file| {
        !(of_libraries.contains(file) || is_known(file) || file.starts_with(scratch))
            && file.is_file()
    });
    Preprocessed { text: out, has_openmp, unhonoured, own_files: files }
}
