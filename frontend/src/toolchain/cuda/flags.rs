//! nvcc's flags, and what clang's pass for the host makes of them.

use crate::{
    base::input::Input,
    toolchain::words::{self, after, is_one_of},
};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

/// The flags of nvcc, and of clang's device passes, that no layout depends on, without their dashes.
const SWITCHES: &[&str] = &[
    "expt-relaxed-constexpr",
    "expt-extended-lambda",
    "extended-lambda",
    "c",
    "compile",
    "dc",
    "device-c",
    "dw",
    "device-w",
    "dlink",
    "device-link",
    "dlto",
    "G",
    "device-debug",
    "lineinfo",
    "generate-line-info",
    "use_fast_math",
    "keep",
    "ptx",
    "cubin",
    "fatbin",
    "res-usage",
    "resource-usage",
    "restrict",
    "allow-unsupported-compiler",
    "forward-unknown-to-host-compiler",
    "forward-unknown-to-host-linker",
    "Wno-deprecated-gpu-targets",
    "extra-device-vectorization",
    "cuda-device-only",
    "cuda-host-only",
    "cuda-compile-host-device",
    "offload-new-driver",
];

/// The same, for those with a value.
const OPTIONS: &[&str] = &[
    "arch",
    "gpu-architecture",
    "code",
    "gpu-code",
    "gencode",
    "generate-code",
    "rdc",
    "relocatable-device-code",
    "ccbin",
    "compiler-bindir",
    "cudart",
    "cudadevrt",
    "maxrregcount",
    "default-stream",
    "ftz",
    "fmad",
    "prec-div",
    "prec-sqrt",
    "t",
    "threads",
    "Xptxas",
    "ptxas-options",
    "Xlinker",
    "linker-options",
    "Xnvlink",
    "nvlink-options",
    "Xcudafe",
    "Xfatbin",
    "diag-suppress",
    "diag-warn",
    "diag-error",
    "keep-dir",
    "split-compile",
    "x",
    "cuda-path",
    "cuda-gpu-arch",
    "offload-arch",
];

/// The value of the option that starts `words`, and how many words it has.
pub fn value<'a>(words: &'a [OsString], short: &str, long: &str) -> Option<(&'a OsStr, usize)> {
    if is_one_of(&words[0], &[short, long]) {
        return Some((words.get(1)?, 2));
    }
    Some(([short, long].iter().find_map(|name| after(after(&words[0], name)?, "="))?, 1))
}

pub fn items(list: &OsStr) -> Vec<OsString> {
    list.as_bytes().split(|&byte| byte == b',').map(|item| OsStr::from_bytes(item).into()).collect()
}

/// Replaces nvcc's `--options-file` by the words in it.
pub fn expand_options_files(arguments: &[OsString]) -> Vec<OsString> {
    words::expand(arguments, b"\"", |left| {
        let next: Vec<_> = left.iter().rev().take(2).cloned().collect();
        value(&next, "-optf", "--options-file").map(|(files, length)| (length, items(files)))
    })
}

/// Whether the next word belongs to this flag of nvcc's.
pub fn takes_a_value(flag: &OsStr) -> bool {
    split(flag).is_some_and(|(name, joined)| joined.is_none() && OPTIONS.contains(&name))
}

pub fn is_cuda(input: &Input, flags: &[OsString]) -> bool {
    let is_language = |name: &[u8]| name == b"cu" || name == b"cuda";
    let mut stated = values_of(flags, "x")
        .into_iter()
        .chain(flags.iter().filter_map(|flag| flag.as_bytes().strip_prefix(b"-x")));
    stated.any(is_language)
        || input.path.extension().is_some_and(|last| last == "cu" || last == "cuh")
}

/// Whether the flags are clang's. If nothing says so, they are taken for nvcc's.
pub fn is_for_clang(flags: &[OsString]) -> bool {
    flags
        .iter()
        .filter_map(|flag| split(flag))
        .any(|(name, _)| ["offload-arch", "cuda-gpu-arch"].contains(&name))
}

/// The name of `-name`, `--name` or `--name=value`, and that value.
fn split(flag: &OsStr) -> Option<(&str, Option<&[u8]>)> {
    let flag = flag.as_bytes().strip_prefix(b"-")?;
    let mut parts = flag.strip_prefix(b"-").unwrap_or(flag).splitn(2, |&byte| byte == b'=');
    Some((str::from_utf8(parts.next()?).ok()?, parts.next()))
}

pub fn values_of<'f>(flags: &'f [OsString], name: &str) -> Vec<&'f [u8]> {
    let value = |(index, flag): (usize, &'f OsString)| match split(flag)? {
        (other, _) if other != name => None,
        (_, value) => value.or_else(|| Some(flags.get(index + 1)?.as_bytes())),
    };
    flags.iter().enumerate().filter_map(value).collect()
}

pub fn without_nvcc_flags(flags: &[OsString]) -> Vec<OsString> {
    let flags = expand_options_files(flags);
    let (mut kept, mut flags) = (Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        let (name, joined) = split(flag).unwrap_or_default();
        let has_operand = flags.as_slice().first().is_some_and(|next| split(next).is_none());
        let mut value = || joined.or_else(|| Some(flags.next()?.as_bytes())).unwrap_or_default();
        let mut keep = |prefix: &str, value: &[u8]| {
            kept.push(OsStr::from_bytes(&[prefix.as_bytes(), value].concat()).into())
        };
        match name {
            "Xcompiler" | "compiler-options" => {
                let parts = value().split(|byte| b", ".contains(byte));
                parts.filter(|part| !part.is_empty()).for_each(|part| keep("", part));
            }
            "std" => keep("-std=", value()),
            "isystem" | "system-include" => keep("-isystem", value()),
            "include-path" => keep("-I", value()),
            "define-macro" => keep("-D", value()),
            "pre-include" => keep("-include", value()),
            // Clang's has no value, and goes with the other warnings.
            "Werror" if joined.is_none() && has_operand => drop(flags.next()),
            _ if OPTIONS.contains(&name) => _ = value(),
            _ if SWITCHES.contains(&name) || ["xcu", "xcuda"].contains(&name) => {}
            _ => keep("", flag.as_bytes()),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_nvcc_are_dropped_or_translated() {
        let flags = "-arch sm_90 -rdc=true --expt-relaxed-constexpr -gencode arch=compute_80,code=sm_80 -x cu \
                     -Xcompiler -mavx,-fshort-enums --std c++20 -isystem=a -Werror all-warnings -Werror -DA=1 -I b";
        let flags: Vec<_> = flags.split(' ').map(OsString::from).collect();
        let kept =
            ["-mavx", "-fshort-enums", "-std=c++20", "-isystema", "-Werror", "-DA=1", "-I", "b"];
        assert_eq!(without_nvcc_flags(&flags), kept);
    }
}
