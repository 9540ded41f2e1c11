//! Finds the compilers that a target needs.

use super::Target;
use crate::{
    base::diagnostic::{Code, Diagnostic},
    toolchain::{query, search::on_path},
};
use std::{env, ops::RangeInclusive, path::PathBuf};

/// SPIR is bitcode with typed pointers, which later versions cannot write.
const SPIR_VERSIONS: RangeInclusive<u32> = 15..=15;
const CUDA_VERSIONS: RangeInclusive<u32> = 19..=30;

pub struct Tools {
    pub clang: PathBuf,
    pub translator: Option<PathBuf>,
}

/// Looks for `name-N` and then `name`, unless `variable` names the program.
fn find(
    target: &Target,
    name: &str,
    versions: RangeInclusive<u32>,
    variable: &str,
) -> Result<PathBuf, Diagnostic> {
    let chosen = env::var_os(variable).filter(|path| !path.is_empty());
    let numbered = versions.clone().rev().map(|version| format!("{name}-{version}").into());
    let names =
        chosen.clone().map_or_else(|| numbered.chain([name.into()]).collect(), |path| vec![path]);
    let is_suitable = |path: &PathBuf| {
        let version = query::version(path).ok().and_then(|text| query::major(&text));
        version.is_some_and(|version| versions.contains(&version))
    };
    names.iter().filter_map(on_path).find(is_suitable).ok_or_else(|| {
        let (oldest, is_one) = (*versions.start(), versions.start() == versions.end());
        let (or_newer, package) = if is_one { ("", oldest) } else { (" or newer", 22) };
        let cause = match chosen {
            Some(path) => format!("{variable} is {}, which is not that", path.display()),
            None => "none is on the PATH".into(),
        };
        Diagnostic::error(Code::Toolchain, format!("the target {target} needs {name} {oldest}{or_newer}, and {cause}"))
            .remedy(format!("on Debian or Ubuntu: sudo apt-get install {name}-{package}; for a copy elsewhere, set {variable} to it"))
    })
}

impl Tools {
    pub fn find(target: &Target) -> Result<Self, Diagnostic> {
        let clang = if target.is_opencl() {
            find(target, "clang", SPIR_VERSIONS, "HPVM_SPIR_CLANG")?
        } else {
            find(target, "clang", CUDA_VERSIONS, "HPVM_CUDA_CLANG")?
        };
        let translator = (*target == Target::SpirV)
            .then(|| find(target, "llvm-spirv", SPIR_VERSIONS, "HPVM_LLVM_SPIRV"));
        Ok(Self { clang, translator: translator.transpose()? })
    }
}
