//! Chooses those of a compiler's flags that libclang is given.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    toolchain::words::{self, starts_with_any},
};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

/// The flags that start so write files, load plugins, or shape only messages or machine code.
const NOT_FOR_PARSING: &[&str] = &[
    "-M",
    "-Werror",
    "-Wa,",
    "-Wl,",
    "-Wp,-M",
    "-save-temps",
    "--save-temps",
    "-specs=",
    "--specs=",
    "--write-",
    "--param=",
    "--coverage",
    "-fdeps-",
    "-fdiagnostics-",
    "-fdump-",
    "-flto",
    "-fmodule-mapper",
    "-fmodule-output",
    "-fopt-info",
    "-fpch-",
    "-fplugin",
    "-fprofile-",
    "-fsanitize-blacklist",
    "-fsanitize-ignorelist",
    "-ftime-",
    "-fuse-ld",
    "-ggdb",
    "-gz",
    "-gdwarf",
    "-gno-",
    "-gsplit-",
    "-gst",
    "-gvar",
    "-ginline",
    "-mtune=",
];
/// The same, for those whose value is the next word.
const WITH_A_VALUE: &[&str] = &[
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "--param",
    "-Xlinker",
    "-Xassembler",
    "-specs",
    "-wrapper",
    "-dumpbase",
    "-dumpdir",
    "--serialize-diagnostics",
];

/// Each has its value joined, or as the next word.
const FOR_PREPROCESSING: &[&str] =
    &["-D", "-U", "-I", "-include", "-imacros", "-iquote", "-isystem", "-idirafter"];

/// These change layouts in ways that clang cannot follow. An ABI version of 0 is the latest, and GCC 12's is 17.
const CANNOT_FOLLOW: &[&str] = &[
    "-fabi-version=",
    "-fno-signed-bitfields",
    "-fplan9-extensions",
    "-fsso-struct=big",
    "-funsigned-bitfields",
    "-m96bit-long-double",
];
/// These change layouts, so clang must know them.
const SHAPE_LAYOUTS: &[&str] = &[
    "-fpack-struct",
    "-fshort-",
    "-mabi=",
    "-malign-double",
    "-mbig",
    "-mlong",
    "-mms-bitfields",
    "-mstructure-size",
];

/// Drops the flags that are not for parsing and, for preprocessed input, those that have already
/// done their work.
pub fn for_parsing(flags: &[OsString], is_preprocessed: bool) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        match flag.as_bytes() {
            _ if words::is_one_of(flag, WITH_A_VALUE) => drop(flags.next()),
            // A precompiled header is of one compiler's version, and its text is included as well.
            b"-include-pch" => drop(flags.next()),
            b"-Xclang" => match flags.next().map(|inner| (inner, inner.as_bytes())) {
                Some((_, b"-include-pch" | b"-load" | b"-add-plugin")) => drop(flags.nth(1)),
                Some((_, b"-include")) if is_preprocessed => drop(flags.nth(1)),
                inner => kept.extend(inner.into_iter().flat_map(|(own, _)| [flag, own]).cloned()),
            },
            _ if is_preprocessed && words::is_one_of(flag, FOR_PREPROCESSING) => drop(flags.next()),
            _ if is_preprocessed && starts_with_any(flag, FOR_PREPROCESSING) => {}
            _ if is_preprocessed && starts_with_any(flag, &["-Wp,"]) => {}
            b"-c" | b"-E" | b"-S" | b"-pedantic-errors" | b"-fworking-directory" => {}
            _ if starts_with_any(flag, NOT_FOR_PARSING) => {}
            _ => kept.push(flag.clone()),
        }
    }
    kept
}

/// Whether the word before hands this one to another tool.
fn is_passed_on(flags: &[OsString], index: usize) -> bool {
    index > 0 && starts_with_any(&flags[index - 1], &["-X", "-mllvm"])
}

/// The flag, with its value, that follows the longest start of `flags` that `is_taken`.
pub fn first_refused(
    flags: &[OsString],
    is_taken: impl Fn(&[OsString]) -> bool,
) -> Option<&[OsString]> {
    let begins_flag =
        |&index: &usize| starts_with_any(&flags[index], &["-"]) && !is_passed_on(flags, index);
    let cuts: Vec<_> = (0..flags.len()).filter(begins_flag).chain([flags.len()]).collect();
    let last = cuts.iter().rposition(|&cut| is_taken(&flags[..cut]))?;
    Some(&flags[cuts[last]..*cuts.get(last + 1)?])
}

/// Drops the features of another compiler, which `is_known` refuses, unless layouts depend on them.
pub fn without_foreign(
    mut flags: Vec<OsString>,
    is_known: impl Fn(&[&OsStr]) -> bool,
) -> Result<Vec<OsString>, Diagnostic> {
    let refusal = |flag: &OsStr| {
        let message =
            format!("{} changes layouts in a way that libclang cannot follow", flag.display());
        Diagnostic::error(Code::Flag, message)
            .remedy("build the files that use snapshots without it")
    };
    let is_current = |flag: &OsStr| {
        let version =
            words::after(flag, "-fabi-version=").and_then(|own| own.to_str()?.parse::<u32>().ok());
        version.is_some_and(|version| version == 0 || version >= 17)
    };
    let is_odd = |flag: &&OsString| starts_with_any(flag, CANNOT_FOLLOW) && !is_current(flag);
    if let Some(flag) = flags.iter().find(is_odd) {
        return Err(refusal(flag));
    }
    let is_feature = |&index: &usize| {
        starts_with_any(&flags[index], &["-f", "-m"])
            && flags[index] != "-mllvm"
            && !is_passed_on(&flags, index)
    };
    let features: Vec<_> = (0..flags.len()).filter(is_feature).collect();
    let target = target_of(&flags).map(|target| words::concat(&["--target=".as_ref(), target]));
    let are_known = |indexes: &[usize]| {
        let own = indexes.iter().map(|&index| flags[index].as_os_str());
        is_known(&target.as_deref().into_iter().chain(own).collect::<Vec<_>>())
    };
    // An unknown target is for the parse itself to report.
    if features.is_empty() || are_known(&features) || !are_known(&[]) {
        return Ok(flags);
    }
    let foreign: Vec<_> = features.into_iter().filter(|&index| !are_known(&[index])).collect();
    for index in foreign.into_iter().rev() {
        let flag = flags.remove(index);
        if starts_with_any(&flag, SHAPE_LAYOUTS) {
            return Err(refusal(&flag));
        }
    }
    Ok(flags)
}

pub fn target_of(flags: &[OsString]) -> Option<&OsStr> {
    flags.iter().enumerate().rev().find_map(|(index, flag)| {
        let apart = flags.get(index + 1).filter(|_| flag == "-target");
        apart.map(OsString::as_os_str).or(words::after(flag, "--target="))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<OsString> {
        text.split(' ').map(Into::into).collect()
    }

    #[test]
    fn flags_that_write_files_are_dropped() {
        let flags = split(
            "-c -o a.o -MD -MF a.d -DA -Ib -Werror -Xclang -include-pch -Xclang a.pch -Xclang -x",
        );
        assert_eq!(for_parsing(&flags, false), ["-DA", "-Ib", "-Xclang", "-x"]);
        assert_eq!(for_parsing(&flags, true), ["-Xclang", "-x"]);
    }

    #[test]
    fn an_unknown_feature_is_dropped_unless_layouts_depend_on_it() {
        let kept = |flags| {
            without_foreign(split(flags), |flags| {
                !flags.iter().any(|flag| flag.as_bytes().ends_with(b"odd"))
            })
        };
        assert_eq!(
            kept("-fodd -fshort-enums -modd -Xclang -fodd").unwrap(),
            ["-fshort-enums", "-Xclang", "-fodd"]
        );
        assert!(kept("-mabi=odd").is_err() && kept("-funsigned-bitfields").is_err());
    }
}
