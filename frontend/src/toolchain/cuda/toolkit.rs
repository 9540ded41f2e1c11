//! Finds the CUDA toolkit, and the files in it.

use super::flags::values_of;
use crate::toolchain::{search::on_path, words};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

pub const INSTALL: &str =
    "install the CUDA toolkit, and set CUDA_PATH to its folder, or put its nvcc on the PATH";

fn toolkit_of(nvcc: &OsStr) -> Option<PathBuf> {
    let nvcc = fs::canonicalize(on_path(nvcc)?).ok()?;
    Some(nvcc.parent()?.parent()?.into())
}

/// Names the toolkit that this nvcc belongs to, if it lies in one.
pub fn toolkit_flag(nvcc: &OsStr) -> Option<OsString> {
    let flag = words::concat(&["--cuda-path=".as_ref(), toolkit_of(nvcc)?.as_ref()]);
    runtime_header(std::slice::from_ref(&flag)).map(|_| flag)
}

pub fn runtime_header(flags: &[OsString]) -> Option<PathBuf> {
    let targets = ["", "targets/x86_64-linux/", "targets/sbsa-linux/", "targets/aarch64-linux/"];
    let headers = targets.map(|target| format!("{target}include/cuda_runtime.h"));
    in_toolkit(flags, &headers.each_ref().map(String::as_str))
}

/// The bitcode of the mathematical functions, in `nvvm/libdevice`.
pub fn libdevice(flags: &[OsString]) -> Option<PathBuf> {
    in_toolkit(flags, &["nvvm/libdevice/libdevice.10.bc"])
}

/// The first of `files` that a toolkit has. One that the user has named is the only one searched.
fn in_toolkit(flags: &[OsString], files: &[&str]) -> Option<PathBuf> {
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
