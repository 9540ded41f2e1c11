//! CUDA input: finds the toolkit, and turns nvcc's flags into those of clang's pass for the host.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    generate::input::Input,
    toolchain::words::{self, after, is_one_of},
};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub const INSTALL: &str =
    "install the CUDA toolkit, and set CUDA_PATH to its folder, or put its nvcc on the PATH";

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

fn values_of<'f>(flags: &'f [OsString], name: &str) -> Vec<&'f [u8]> {
    let value = |(index, flag): (usize, &'f OsString)| match split(flag)? {
        (other, _) if other != name => None,
        (_, value) => value.or_else(|| Some(flags.get(index + 1)?.as_bytes())),
    };
    flags.iter().enumerate().filter_map(value).collect()
}

fn toolkit_of(nvcc: &OsStr) -> Option<PathBuf> {
    let nvcc = fs::canonicalize(crate::commands::kernel::on_path(nvcc)?).ok()?;
    Some(nvcc.parent()?.parent()?.into())
}

/// Names the toolkit that this nvcc belongs to, if it lies in one.
pub fn toolkit_flag(nvcc: &OsStr) -> Option<OsString> {
    let flag = words::concat(&["--cuda-path=".as_ref(), toolkit_of(nvcc)?.as_ref()]);
    runtime_header(std::slice::from_ref(&flag)).map(|_| flag)
}

fn runtime_header(flags: &[OsString]) -> Option<PathBuf> {
    let targets = ["", "targets/x86_64-linux/", "targets/sbsa-linux/", "targets/aarch64-linux/"];
    let headers = targets.map(|target| format!("{target}include/cuda_runtime.h"));
    in_toolkit(flags, &headers.each_ref().map(String::as_str))
}

/// The first of `files` that a toolkit has. One that the user has named is the only one searched.
pub fn in_toolkit(flags: &[OsString], files: &[&str]) -> Option<PathBuf> {
    let named = values_of(flags, "cuda-path").pop().map(|path| OsStr::from_bytes(path).into());
    let named = named.or_else(|| {
        ["CUDA_PATH", "CUDA_HOME"]
            .into_iter()
            .find_map(|name| env::var_os(name).filter(|path| !path.is_empty()))
    });
    let roots: Vec<PathBuf> = match named {
        Some(root) => vec![root.into()],
        None => toolkit_of("nvcc".as_ref())
            .into_iter()
            .chain(["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr"].map(Into::into))
            .collect(),
    };
    roots
        .iter()
        .flat_map(|root| files.iter().map(|file| root.join(file)))
        .find(|path| path.is_file())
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

/// Clang's own search wants one layout of the toolkit, with parts that parsing does not need.
pub fn parsing_flags(
    input: &Input,
    flags: &[OsString],
    resources: Option<PathBuf>,
) -> Result<Vec<OsString>, Diagnostic> {
    let name = input.path.display();
    if input.is_preprocessed() {
        let message =
            format!("{name} is preprocessed CUDA, which holds only one of the compiler's passes");
        return Err(Diagnostic::error(Code::Input, message)
            .remedy("run hetero-dc on the .cu source itself"));
    }
    let header = runtime_header(flags).ok_or_else(|| {
        let message = format!("{name} is CUDA, and the toolkit's cuda_runtime.h was not found");
        Diagnostic::error(Code::Toolchain, message).remedy(INSTALL)
    })?;
    let include = header.parent().unwrap_or(Path::new("."));
    let mut all: Vec<OsString> =
        ["-x", "cuda", "--cuda-host-only", "-nogpuinc", "-nogpulib"].map(Into::into).into();
    all.extend(
        ["-Xclang", "-target-sdk-version=12.0", "-include", "__clang_cuda_runtime_wrapper.h"]
            .map(Into::into),
    );
    all.extend(without_nvcc_flags(flags));
    let wrappers = resources.map(|folder| folder.join("include/cuda_wrappers"));
    all.extend(wrappers.into_iter().flat_map(|folder| ["-isystem".into(), folder.into()]));
    // Since CUDA 13, Thrust and its kin have a folder of their own.
    all.extend(
        [include.into(), include.join("cccl")]
            .into_iter()
            .flat_map(|folder: PathBuf| ["-idirafter".into(), folder.into()]),
    );
    Ok(all)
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
