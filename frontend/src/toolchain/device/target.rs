//! The devices that a kernel can be compiled for.

use hpvm_format::bundle::{Image, ImageKind, OffloadKind};
use std::{fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Spir,
    SpirV,
    /// With its architecture, such as `sm_90`.
    Cuda(String),
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let number =
            name.strip_prefix("sm_").map(|rest| rest.strip_suffix(['a', 'f']).unwrap_or(rest));
        match name.strip_suffix("-unknown-unknown").unwrap_or(name) {
            "spir64" => Ok(Self::Spir),
            "spirv64" => Ok(Self::SpirV),
            _ if number.is_some_and(|number| number.parse::<u16>().is_ok()) => {
                Ok(Self::Cuda(name.into()))
            }
            _ => Err("choose spir64, spirv64, or an NVIDIA architecture such as sm_90"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Spir => "spir64",
            Self::SpirV => "spirv64",
            Self::Cuda(arch) => arch,
        })
    }
}

/// The oldest that has the architecture, so that the oldest drivers take the image.
fn ptx_version(arch: &str) -> u32 {
    match arch.trim_start_matches("sm_") {
        "80" => 70,
        "86" => 71,
        "87" => 74,
        "89" | "90" => 78,
        "90a" => 80,
        "100" | "100a" | "101" | "101a" => 86,
        "120" | "120a" => 87,
        "88" | "110" | "110a" | "110f" => 90,
        number if number.len() == 2 => 63,
        _ => 88,
    }
}

impl Target {
    pub(crate) fn is_opencl(&self) -> bool {
        !matches!(self, Self::Cuda(_))
    }

    /// What each of its clang runs is told. SPIR-V is translated from SPIR.
    pub(super) fn flags(&self) -> Vec<String> {
        match self {
            Self::Cuda(arch) => vec![
                "--target=nvptx64-nvidia-cuda".into(),
                format!("-march={arch}"),
                format!("--cuda-feature=+ptx{}", ptx_version(arch)),
                "-nogpulib".into(),
            ],
            _ => ["--target=spir64", "-Xclang", "-no-opaque-pointers"].map(Into::into).into(),
        }
    }

    /// Those by which a source can tell that it is compiled for this.
    pub(crate) fn macros(&self) -> &'static [&'static str] {
        if self.is_opencl() {
            &["-D__SPIR__", "-D__SPIR64__"]
        } else {
            &["-D__NVPTX__", "-D__PTX__"]
        }
    }

    pub(crate) fn image<'a>(&'a self, bytes: &'a [u8]) -> Image<'a> {
        let (triple, arch, image_kind, offload_kind) = match self {
            Self::Spir => {
                ("spir64-unknown-unknown", "generic", ImageKind::BITCODE, OffloadKind::NONE)
            }
            Self::SpirV => {
                ("spirv64-unknown-unknown", "generic", ImageKind::SPIRV, OffloadKind::NONE)
            }
            Self::Cuda(arch) => {
                ("nvptx64-nvidia-cuda", arch.as_str(), ImageKind::PTX, OffloadKind::CUDA)
            }
        };
        let strings = vec![(&b"triple"[..], triple.as_bytes()), (b"arch", arch.as_bytes())];
        Image { image_kind, offload_kind, flags: 0, strings, bytes }
    }
}
