//! The arguments and in-memory files that make libclang see what the user's compiler sees.

use super::{library, standard_library::StandardLibrary};
use crate::{
    base::{
        diagnostic::Diagnostic,
        input::Input,
        text::{contains, replaced},
    },
    sys::libclang::Error,
    toolchain::HEADERS,
};
use memchr::memmem;
use std::{
    borrow::Cow,
    env::consts::ARCH,
    ffi::OsString,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Searched last, so an installed copy that the user's flags name comes first.
pub const HEADER_FOLDER: &str = "/hetero-dc/include";

/// What errors call the code after the input.
const APPENDIX_FILE: &str = "<hetero-dc probes>";

/// Clang's CUDA support includes this from cuRAND, which a toolkit may lack and no layout needs.
const EMPTY_HEADERS: &[(&str, &str)] = &[("curand_mtgp32_kernel.h", "")];

/// What the header leaves in preprocessed input, and the flag that it stands for.
const RECORDED_FLAGS: &[(&str, &str)] = &[
    ("hetero_dc_saw_unsigned_char", "-funsigned-char"),
    ("hetero_dc_saw_signed_char", "-fsigned-char"),
    ("hetero_dc_saw_x86_quadruple", "-mlong-double-128"),
    ("hetero_dc_saw_avx256", "-mavx"),
    ("hetero_dc_saw_avx512", "-mavx512f"),
];

/// A target among the flags outweighs these.
const RECORDED_TARGETS: &[(&str, &str)] = &[
    ("hetero_dc_saw_x86_64", "x86_64-linux-gnu"),
    ("hetero_dc_saw_aarch64", "aarch64-linux-gnu"),
    ("hetero_dc_saw_riscv64", "riscv64-linux-gnu"),
    ("hetero_dc_saw_powerpc64le", "powerpc64le-linux-gnu"),
    ("hetero_dc_saw_32_bits", "i686-linux-gnu"),
    ("hetero_dc_saw_big_endian", "powerpc64-linux-gnu"),
];

/// GCC's spellings that survive its preprocessor, and clang's for the same layout.
const GCC_MACROS: &str = "#define __malloc__(...) __malloc__
#define __constinit
#define __float80 long double
#define __builtin_va_arg_pack() 0
#define __builtin_va_arg_pack_len() 0
";
/// Keywords in GCC's C, and in its C++ since version 13. glibc declares them as types for clang.
const GCC_FLOATS: &str = "#define _Float32 float
#define _Float32x double
#define _Float64 double
#define _Float64x long double
#define _Float128 __float128
";
const GCC_REWRITES: &[(&str, &str)] = &[
    ("__aligned__(1 + 0 * sizeof \"hpvm:\"", "__annotate__(\"hpvm:\""),
    ("__copy__((char**)0 + 0 * sizeof \"hpvm:\"", "__annotate__(\"hpvm:\""),
    ("= __gnu_cxx::__bfloat16_t;", "= __bf16;"),
    (
        "integer_sequence<_Tp, __integer_pack(_Num)...>",
        "__make_integer_seq<integer_sequence, _Tp, _Num>",
    ),
    (
        "integer_sequence<_Tp, __integer_pack(_Tp(_Num))...>",
        "__make_integer_seq<integer_sequence, _Tp, _Num>",
    ),
    (
        "using __type = _Index_tuple<__integer_pack(_Num)...>;",
        "template <class, size_t... _Is> using _Make = _Index_tuple<_Is...>; \
         using __type = __make_integer_seq<_Make, size_t, _Num>;",
    ),
];

/// Intrinsics that are macros leave GCC's built-in functions in other files' function bodies. Clang
/// lacks some and types others differently; under an unknown name, all fail in one known way.
const GCC_INTRINSICS: [&str; 2] = ["__builtin_ia32_", "__builtin_shuffle "];
const UNKNOWN_INTRINSIC: &str = "__only_gcc_has_";

#[derive(Clone)]
pub struct Invocation {
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
    pub files: Vec<(PathBuf, Cow<'static, [u8]>)>,
    is_preprocessed: bool,
    /// libclang preprocesses the standard library for itself.
    pub reads_library_again: bool,
}

impl Invocation {
    /// One, unless the input's language standard has to be guessed.
    pub fn attempts(
        input: &Input,
        flags: &[OsString],
        appendix: &str,
    ) -> impl Iterator<Item = Self> {
        let is_preprocessed = input.is_preprocessed();
        let recorded = recorded_standard(&input.text).filter(|_| is_preprocessed);
        let is_stated = flags.iter().any(|flag| flag.as_bytes().starts_with(b"-std="));
        let standards = match recorded {
            Some(standard) => vec![Some(standard)],
            None if is_preprocessed && !is_stated && !input.is_c() => vec![None, Some("gnu++23")],
            None => vec![None],
        };
        standards
            .into_iter()
            .map(move |standard| Self::new(input, flags, appendix, is_preprocessed, standard))
    }

    fn new(
        input: &Input,
        flags: &[OsString],
        appendix: &str,
        is_preprocessed: bool,
        standard: Option<&str>,
    ) -> Self {
        let language =
            if input.is_c() { ["-x", "c", "-std=gnu17"] } else { ["-x", "c++", "-std=gnu++17"] };
        let mut arguments: Vec<OsString> = language.map(Into::into).into();
        if let Some(folder) = library::resource_folder() {
            arguments.extend(["-resource-dir".into(), folder.into()]);
        }
        let recorded =
            RECORDED_TARGETS.iter().find(|(mark, _)| is_preprocessed && input.contains(mark));
        // Clang's modules can be read only with the very triple and dialect that made them.
        let foreign = recorded.filter(|(_, target)| !target.starts_with(&format!("{ARCH}-")));
        arguments.extend(foreign.map(|(_, target)| format!("--target={target}").into()));
        arguments.extend_from_slice(flags);
        let is_from_gcc = is_preprocessed && !input.contains("hetero_dc_saw_clang");
        let library = is_from_gcc.then(|| StandardLibrary::of(&input.text)).flatten();
        let is_strict = is_preprocessed
            && (!is_from_gcc || library.is_some())
            && input.contains("hetero_dc_saw_strict");
        let standard = standard.map(|own| own.replace("gnu", if is_strict { "c" } else { "gnu" }));
        arguments.extend(standard.map(|standard| format!("-std={standard}").into()));
        arguments.extend(
            [
                "-Wno-everything",
                "-w",
                "-ferror-limit=0",
                "-fno-spell-checking",
                "-idirafter",
                HEADER_FOLDER,
            ]
            .map(Into::into),
        );

        if is_preprocessed {
            let recorded = RECORDED_FLAGS.iter().filter(|(mark, _)| input.contains(mark));
            arguments.extend(recorded.map(|(_, flag)| flag.into()));
            // In a strict mode, `typeof` and `asm` may be the program's own names.
            if input.contains("hetero_dc_saw_strict") && input.is_c() {
                arguments.push("-fno-gnu-keywords".into());
            }
            match &library {
                Some(library) => arguments.extend(library.arguments(&input.text)),
                None => arguments.push("-undef".into()),
            }
        }
        let mut text = match &library {
            Some(library) => {
                let (prologue, rest) = library.take_out_of(&input.text, &arguments);
                [prologue, translated_from_gcc(rest)].concat()
            }
            None if is_from_gcc => translated_from_gcc(input.text.clone()),
            None => input.text.clone(),
        };
        if !appendix.is_empty() {
            text.extend(format!("\n\n#line 1 \"{APPENDIX_FILE}\"\n{appendix}").bytes());
        }

        // A leading "./" keeps a name like "-x.cc" from being a flag.
        let is_flag_like = input.path.as_os_str().as_bytes().starts_with(b"-");
        let path = if is_flag_like { Path::new(".").join(&input.path) } else { input.path.clone() };
        let headers = HEADERS
            .iter()
            .chain(EMPTY_HEADERS)
            .map(|(name, text)| (Path::new(HEADER_FOLDER).join(name), text.as_bytes().into()));
        let files = headers.chain([(path.clone(), text.into())]).collect();
        Self { path, arguments, files, is_preprocessed, reads_library_again: library.is_some() }
    }

    pub fn include_first(&mut self, text: &'static str) {
        let path = Path::new(HEADER_FOLDER).join("prologue.h");
        self.arguments.splice(0..0, ["-include".into(), path.clone().into()]);
        self.files.push((path, text.as_bytes().into()));
    }

    /// Or a later C++.
    pub fn is_cxx20(&self) -> bool {
        let standards = self.arguments.iter().filter_map(|flag| flag.to_str());
        let mut standards =
            standards.filter(|flag| flag.trim_start_matches('-').starts_with("std="));
        standards.next_back().is_some_and(|last| last.contains("++2"))
    }

    /// Whether a flag has taken `long double` away from the x87.
    pub fn has_quadruple(&self) -> bool {
        self.arguments.iter().any(|flag| flag == "-mlong-double-128")
    }

    /// Whether an error is expected and harms nothing.
    pub fn ignores(&self, error: &Error) -> bool {
        let Diagnostic { location, message, .. } = &error.diagnostic;
        // A template with no definition stays incomplete, and is reported as that.
        let is_in_probe = location.as_ref().is_some_and(|at| at.file == Path::new(APPENDIX_FILE));
        let is_intrinsic = message.contains(UNKNOWN_INTRINSIC)
            || message.starts_with("definition of builtin function");
        is_in_probe || (self.is_preprocessed && is_intrinsic)
    }

    /// Whether libclang has read this file as another compiler has preprocessed it, and it is the
    /// C++ library's. Nearly every type rests on those files.
    pub fn is_foreign_library(&self, file: &Path) -> bool {
        self.is_preprocessed && !self.reads_library_again && file.iter().any(|part| part == "c++")
    }
}

fn translated_from_gcc(text: Vec<u8>) -> Vec<u8> {
    let floats = if contains(&text, "typedef float _Float32") { "" } else { GCC_FLOATS };
    let intrinsics = GCC_INTRINSICS.map(|name| (name, UNKNOWN_INTRINSIC));
    let rewrites = GCC_REWRITES.iter().chain(&intrinsics);
    let text =
        rewrites.fold(text, |text, (old, new)| replaced(&text, old.as_bytes(), new.as_bytes()));
    [GCC_MACROS.as_bytes(), floats.as_bytes(), b"#line 1\n", &text].concat()
}

/// The standard that the header recorded when it was preprocessed.
fn recorded_standard(text: &[u8]) -> Option<&'static str> {
    let is_c = memmem::find(text, b"hetero_dc_saw_c =").is_some();
    let marks = ["hetero_dc_saw_cxx =", "hetero_dc_saw_c ="];
    let start =
        marks.iter().find_map(|mark| Some(memmem::find(text, mark.as_bytes())? + mark.len()))?;
    // Line markers may come between the name and its value.
    let mut lines = text[start..].split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let value = lines.find(|line| line.first().is_some_and(u8::is_ascii_digit))?;
    Some(match str::from_utf8(value.get(..6)?).ok()?.parse::<u32>().ok()? {
        ..=201_710 if is_c => "gnu17",
        _ if is_c => "gnu2x",
        ..=201_402 => "gnu++14",
        201_403..=201_703 => "gnu++17",
        201_704..=202_002 => "gnu++20",
        202_003..=202_302 => "gnu++23",
        _ => "gnu++26",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recorded_standard_is_read_across_line_markers() {
        let read = |text: &str| recorded_standard(text.as_bytes());
        assert_eq!(read("hetero_dc_saw_cxx = 202100L"), Some("gnu++23"));
        assert_eq!(read("hetero_dc_saw_cxx = \n# 9 \"a\"\n 202002L\n;"), Some("gnu++20"));
        assert_eq!(read("int main() {}"), None);
    }
}
