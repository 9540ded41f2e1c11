//! Finds the compilers that a target needs.

use super::{Clang, Target};
use crate::{
    base::diagnostic::{Code, Diagnostic},
    toolchain::{query, search::on_path},
};
use std::{env, ffi::OsString, ops::RangeInclusive};

/// SPIR is bitcode with typed pointers, which later versions cannot write.
const SPIR_VERSIONS: RangeInclusive<u32> = 15..=15;
/// OpenCL's images are written here, so any clang with opaque pointers will do.
const OPENCL_VERSIONS: RangeInclusive<u32> = 15..=30;
const GPU_VERSIONS: RangeInclusive<u32> = 19..=30;

const ANY_CLANG: &str = "HPVM_KERNEL_CLANG";
const SPIR_CLANG: &str = "HPVM_SPIR_CLANG";

pub struct Tools {
    pub clang: Clang,
    /// It makes SPIR's bitcode.
    pub assembler: Option<Clang>,
}

fn chosen(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|path| !path.is_empty())
}

/// The newest that is on the PATH, unless `variable` names the program.
fn find(
    target: &Target,
    versions: RangeInclusive<u32>,
    variable: &str,
) -> Result<Clang, Diagnostic> {
    let numbered = versions.clone().map(|version| format!("clang-{version}").into());
    let names = chosen(variable)
        .map_or_else(|| numbered.chain(["clang".into()]).collect(), |path| vec![path]);
    let found = names.iter().filter_map(on_path).filter_map(|program| {
        let version = query::major(&query::version(&program).ok()?)?;
        versions.contains(&version).then_some(Clang { program, version })
    });
    found.max_by_key(|clang| clang.version).ok_or_else(|| {
        let (oldest, is_one) = (*versions.start(), versions.start() == versions.end());
        let (or_newer, package) = if is_one { ("", oldest) } else { (" or newer", 22) };
        let cause = match chosen(variable) {
            Some(path) => format!("{variable} is {}, which is not that", path.display()),
            None => "none is on the PATH".into(),
        };
        let other = if is_one { "use --target spirv64, or " } else { "" };
        Diagnostic::error(Code::Toolchain, format!("the target {target} needs clang {oldest}{or_newer}, and {cause}"))
            .remedy(format!("{other}on Debian or Ubuntu: sudo apt-get install clang-{package}; for a copy elsewhere, set {variable} to it"))
    })
}

impl Tools {
    pub fn find(target: &Target) -> Result<Self, Diagnostic> {
        let assembler = (*target == Target::Spir)
            .then(|| find(target, SPIR_VERSIONS, SPIR_CLANG))
            .transpose()?;
        let clang = match target {
            Target::Cuda(_) if chosen("HPVM_CUDA_CLANG").is_some() => {
                find(target, GPU_VERSIONS, "HPVM_CUDA_CLANG")
            }
            Target::Cuda(_) | Target::Amd(_) => find(target, GPU_VERSIONS, ANY_CLANG),
            Target::Spir | Target::SpirV => {
                find(target, OPENCL_VERSIONS, ANY_CLANG).or_else(|error| {
                    let has_other = chosen(ANY_CLANG).is_none() && chosen(SPIR_CLANG).is_some();
                    if has_other { find(target, SPIR_VERSIONS, SPIR_CLANG) } else { Err(error) }
                })
            }
        };
        Ok(Self { clang: clang?, assembler })
    }
}
