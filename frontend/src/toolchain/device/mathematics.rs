//! Finds the bitcode in which a GPU's maker supplies its mathematical functions.

use super::Target;
use crate::toolchain::cuda;
use std::{env, ffi::OsString, path::PathBuf};

/// Where ROCm, conda and the distributions put OCML.
const ROCM_FOLDERS: [&str; 2] = ["amdgcn/bitcode", "lib/amdgcn/bitcode"];
const SYSTEM_FOLDERS: [&str; 3] = [
    "/opt/rocm/amdgcn/bitcode",
    "/usr/lib*/*/amdgcn/bitcode",
    "/usr/lib*/llvm*/lib/clang/*/amdgcn/bitcode",
];

/// OCML reads its settings from files of their own. A version lacks those that it does not read.
const OCML_SETTINGS: [&str; 5] = [
    "daz_opt_off",
    "unsafe_math_off",
    "finite_only_off",
    "correctly_rounded_sqrt_on",
    "abi_version_500",
];

pub struct Mathematics {
    /// In the order of linking. There are none if it is not installed.
    pub files: Vec<PathBuf>,
    /// What its functions' names start with.
    pub prefix: &'static str,
    pub name: &'static str,
    pub remedy: &'static str,
}

fn ocml(arch: &str) -> Option<Vec<PathBuf>> {
    let number = arch.trim_start_matches("gfx").split(':').next()?;
    let version = format!("oclc_isa_version_{number}.bc");
    let folders: Vec<PathBuf> = match env::var_os("ROCM_PATH").filter(|path| !path.is_empty()) {
        Some(root) => ROCM_FOLDERS.iter().map(|folder| PathBuf::from(&root).join(folder)).collect(),
        None => SYSTEM_FOLDERS
            .iter()
            .filter_map(|own| glob::glob(own).ok())
            .flatten()
            .flatten()
            .collect(),
    };
    let folder = folders.into_iter().find(|folder| folder.join(&version).is_file())?;
    // From gfx10 on a wavefront has 32 threads.
    let width = if number.len() == 3 { "wavefrontsize64_on" } else { "wavefrontsize64_off" };
    let settings = OCML_SETTINGS.iter().chain([&width]).map(|name| format!("oclc_{name}.bc"));
    let names = ["ocml.bc".into(), version].into_iter().chain(settings);
    Some(names.map(|name| folder.join(name)).filter(|file| file.is_file()).collect())
}

impl Mathematics {
    /// An OpenCL driver has its own.
    pub fn find(target: &Target, flags: &[OsString]) -> Option<Self> {
        match target {
            Target::Spir | Target::SpirV => None,
            Target::Cuda(_) => Some(Self {
                files: cuda::libdevice(flags).into_iter().collect(),
                prefix: "__nv_",
                name: "CUDA's libdevice.10.bc",
                remedy: cuda::INSTALL,
            }),
            Target::Amd(arch) => Some(Self {
                files: ocml(arch).unwrap_or_default(),
                prefix: "__ocml_",
                name: "ROCm's ocml.bc for that GPU",
                remedy: "install rocm-device-libs, or a ROCm that knows the GPU, and set ROCM_PATH to its folder",
            }),
        }
    }
}
