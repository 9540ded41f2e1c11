//! The devices that a kernel can be compiled for.

use hpvm_format::bundle::{Image, ImageKind, OffloadKind};
use std::{fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Spir,
    SpirV,
    /// With its architecture, such as `sm_90`.
    Cuda(String),
    /// Such as `gfx90a`, or `gfx90a:xnack-`.
    Amd(String),
}

/// Beyond this many bytes, a kernel's parameters need PTX 8.1.
const SMALL_PARAMETERS: usize = 4096;

const SPIR_LAYOUT: &str = "e-i64:64-i128:128-n8:16:32:64";
const PTX_LAYOUT: &str = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64";
const AMD_LAYOUT: &str = "e-p:64:64-p3:32:32-p5:32:32-i64:64-n32:64-S32-A5-G1";

fn is_amd(name: &str) -> bool {
    let mut parts = name.split(':');
    let number = parts.next().and_then(|own| own.strip_prefix("gfx"));
    number.is_some_and(|own| (3..=4).contains(&own.len()) && u16::from_str_radix(own, 16).is_ok())
        && parts
            .all(|feature| matches!(feature.strip_suffix(['+', '-']), Some("xnack" | "sramecc")))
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
            _ if is_amd(name) => Ok(Self::Amd(name.into())),
            _ => Err(
                "choose spirv64, spir64, an NVIDIA architecture such as sm_90, or an AMD one such as gfx90a",
            ),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Spir => "spir64",
            Self::SpirV => "spirv64",
            Self::Cuda(arch) | Self::Amd(arch) => arch,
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
        matches!(self, Self::Spir | Self::SpirV)
    }

    /// Whether the two have the same code until their last step.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.macros() == other.macros()
    }

    /// Those by which a source can tell that it is compiled for this.
    pub(crate) fn macros(&self) -> &'static [&'static str] {
        match self {
            Self::Spir | Self::SpirV => &["-D__SPIR__", "-D__SPIR64__"],
            Self::Cuda(_) => &["-D__NVPTX__", "-D__PTX__"],
            Self::Amd(_) => &["-D__AMDGCN__", "-D__AMDGPU__"],
        }
    }

    /// The macro that chooses the device library's code.
    pub(crate) fn library_macro(&self) -> &'static str {
        match self {
            Self::Spir | Self::SpirV => "-DHPVM_DC_FOR_OPENCL",
            Self::Cuda(_) => "-DHPVM_DC_FOR_CUDA",
            Self::Amd(_) => "-DHPVM_DC_FOR_AMD",
        }
    }

    pub(crate) fn entry_convention(&self) -> &'static str {
        match self {
            Self::Spir | Self::SpirV => "spir_kernel",
            Self::Cuda(_) => "ptx_kernel",
            Self::Amd(_) => "amdgpu_kernel",
        }
    }

    /// The triple and the data layout of its IR.
    pub(crate) fn machine(&self) -> (&'static str, &'static str) {
        match self {
            Self::Spir | Self::SpirV => ("spir64-unknown-unknown", SPIR_LAYOUT),
            Self::Cuda(_) => ("nvptx64-nvidia-cuda", PTX_LAYOUT),
            Self::Amd(_) => ("amdgcn-amd-amdhsa", AMD_LAYOUT),
        }
    }

    /// Clang's flags for it, where a kernel's parameters have at most `parameter_size` bytes.
    pub(crate) fn code_generator(&self, parameter_size: usize) -> Vec<String> {
        let more = match self {
            Self::Spir | Self::SpirV => Vec::new(),
            Self::Cuda(arch) => {
                let version =
                    ptx_version(arch).max(if parameter_size > SMALL_PARAMETERS { 81 } else { 0 });
                vec![
                    format!("-march={arch}"),
                    format!("--cuda-feature=+ptx{version}"),
                    "-nogpulib".into(),
                ]
            }
            // ROCm has loaded this version since 5.3.
            Self::Amd(arch) => {
                vec![format!("-mcpu={arch}"), "-mcode-object-version=5".into(), "-nogpulib".into()]
            }
        };
        [vec![format!("--target={}", self.machine().0)], more].concat()
    }

    pub(crate) fn image<'a>(&'a self, bytes: &'a [u8]) -> Image<'a> {
        let (triple, arch, image_kind, offload_kind) = match self {
            Self::Spir => (self.machine().0, "generic", ImageKind::BITCODE, OffloadKind::NONE),
            Self::SpirV => {
                ("spirv64-unknown-unknown", "generic", ImageKind::SPIRV, OffloadKind::NONE)
            }
            Self::Cuda(arch) => {
                (self.machine().0, arch.as_str(), ImageKind::PTX, OffloadKind::CUDA)
            }
            Self::Amd(arch) => {
                (self.machine().0, arch.as_str(), ImageKind::OBJECT, OffloadKind::HIP)
            }
        };
        let strings = vec![(&b"triple"[..], triple.as_bytes()), (b"arch", arch.as_bytes())];
        Image { image_kind, offload_kind, flags: 0, strings, bytes }
    }
}
