//! Has libclang parse a file as the user's compiler would.

use super::{Dialect, invocation::Invocation, library, remedies};
use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics, Location},
        input::Input,
    },
    sys::libclang::{Error, Place, Unit},
    toolchain::{Compiler, cuda, flags::parsing, words::starts_with_any},
};
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

pub struct Parsed {
    pub unit: Unit,
    pub dialect: Dialect,
    /// A flag has taken `long double` away from the x87.
    pub has_quadruple: bool,
    /// Errors in code that is right for the user's compiler. They matter only where a snapshot's
    /// types depend on that code.
    pub passed_over: Vec<Error>,
    invocation: Invocation,
}

impl Parsed {
    pub fn is_cxx20(&self) -> bool {
        self.invocation.is_cxx20()
    }

    /// The same input after `prologue`, with a text inserted at each of these places. The user's
    /// compiler never sees those, so any error is passed over.
    pub fn amended(
        &self,
        prologue: &'static str,
        mut insertions: Vec<(Place, &str)>,
    ) -> Option<Self> {
        let mut invocation = self.invocation.clone();
        invocation.include_first(prologue);
        insertions.sort();
        let mut files = BTreeMap::new();
        for (place, added) in insertions.into_iter().rev() {
            let (path, text) = self.unit.file_at(place)?;
            let at = place.offset as usize;
            files.entry(path).or_insert_with(|| text.to_vec()).splice(at..at, added.bytes());
        }
        invocation.files.retain(|(path, _)| !files.contains_key(path));
        invocation.files.extend(files.into_iter().map(|(path, text)| (path, text.into())));
        let unit = Unit::parse(&invocation.path, &invocation.arguments, &invocation.files)?;
        let mut passed_over = unit.errors();
        passed_over.retain(|error| !invocation.ignores(error));
        Some(Self { unit, passed_over, invocation, ..*self })
    }
}

/// `appendix` is parsed after the input, and may have errors. `compiler` has preprocessed the input.
pub fn parse(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
    appendix: &str,
) -> Result<Parsed, Diagnostics> {
    library::load()?;
    let (dialect, mut errors) = (Dialect::of(input, flags), Vec::new());
    let translated = cuda::is_cuda(input, flags).then(|| cuda_flags(input, flags)).transpose()?;
    let is_preprocessed = input.is_preprocessed();
    let flags =
        accepted_flags(&translated.unwrap_or_else(|| without_offloading(flags)), is_preprocessed)?;
    let serial = without_openmp(&flags).filter(|_| input.is_c());
    let attempts = serial
        .iter()
        .chain([&flags])
        .flat_map(|flags| Invocation::attempts(input, flags, appendix));
    for invocation in attempts {
        let unit = Unit::parse(&invocation.path, &invocation.arguments, &invocation.files)
            .ok_or_else(|| unparsed(input, dialect, &flags))?;
        let mut found = unit.errors();
        found.retain(|error| !invocation.ignores(error));
        let may_pass_over = |error: &Error| {
            // An assertion may be about a layout, and the compiler will judge it in any case.
            let is_right = error.is_in_system_header
                || error.is_failed_assertion()
                || compiler.is_some_and(Compiler::accepts_source);
            let location = error.diagnostic.location.as_ref();
            is_right
                && !error.is_fatal
                && location.is_some_and(|at| !invocation.is_foreign_library(&at.file))
        };
        let (passed_over, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|error| is_preprocessed && may_pass_over(error));
        if others.is_empty() {
            let has_quadruple = invocation.has_quadruple();
            return Ok(Parsed { unit, dialect, has_quadruple, passed_over, invocation });
        }
        let others = others.into_iter().map(|error| error.diagnostic).collect();
        errors = remedies::explained(others, input, &invocation, &unit);
    }
    Err(Diagnostics(errors))
}

/// libclang hides the code under OpenMP's directives, and only there do C's calls show. Headers that
/// see this version of OpenMP have no directives that parsing needs.
fn without_openmp(flags: &[OsString]) -> Option<Vec<OsString>> {
    let is_switch = |flag: &&OsString| *flag == "-fopenmp" || starts_with_any(flag, &["-fopenmp="]);
    let rest = flags.iter().filter(|flag| !is_switch(flag)).cloned();
    flags.iter().find(is_switch).map(|_| rest.chain(["-D_OPENMP=201511".into()]).collect())
}

/// With these, libclang would parse the source as OpenMP's device sees it.
fn without_offloading(flags: &[OsString]) -> Vec<OsString> {
    flags
        .iter()
        .filter(|flag| !starts_with_any(flag, &["-fopenmp-targets=", "--offload-arch="]))
        .cloned()
        .collect()
}

/// Clang's own search wants one layout of the toolkit, with parts that parsing does not need.
fn cuda_flags(input: &Input, flags: &[OsString]) -> Result<Vec<OsString>, Diagnostic> {
    let name = input.path.display();
    if input.is_preprocessed() {
        let message =
            format!("{name} is preprocessed CUDA, which holds only one of the compiler's passes");
        return Err(Diagnostic::error(Code::Input, message)
            .remedy("run hetero-dc on the .cu source itself"));
    }
    let header = cuda::runtime_header(flags).ok_or_else(|| {
        let message = format!("{name} is CUDA, and the toolkit's cuda_runtime.h was not found");
        Diagnostic::error(Code::Toolchain, message).remedy(cuda::INSTALL)
    })?;
    let include = header.parent().unwrap_or(Path::new("."));
    let mut all: Vec<OsString> =
        ["-x", "cuda", "--cuda-host-only", "-nogpuinc", "-nogpulib"].map(Into::into).into();
    all.extend(
        ["-Xclang", "-target-sdk-version=12.0", "-include", "__clang_cuda_runtime_wrapper.h"]
            .map(Into::into),
    );
    all.extend(cuda::without_nvcc_flags(flags));
    let wrappers = library::resource_folder().map(|folder| folder.join("include/cuda_wrappers"));
    all.extend(wrappers.into_iter().flat_map(|folder| ["-isystem".into(), folder.into()]));
    // Since CUDA 13, Thrust and its kin have a folder of their own.
    all.extend(
        [include.into(), include.join("cccl")]
            .into_iter()
            .flat_map(|folder: PathBuf| ["-idirafter".into(), folder.into()]),
    );
    Ok(all)
}

/// Those of a compiler's flags that bear on parsing, and that clang has.
pub fn accepted_flags(
    flags: &[OsString],
    is_preprocessed: bool,
) -> Result<Vec<OsString>, Diagnostic> {
    library::load()?;
    parsing::without_foreign(parsing::for_parsing(flags, is_preprocessed), |flags: &[&OsStr]| {
        parse_nothing(Dialect::Cxx, flags).is_some_and(|unit| unit.errors().is_empty())
    })
}

fn parse_nothing(dialect: Dialect, flags: &[impl AsRef<OsStr>]) -> Option<Unit> {
    let name = if dialect == Dialect::C { "empty.c" } else { "empty.cc" };
    let arguments: Vec<_> =
        ["-w".into()].into_iter().chain(flags.iter().map(|flag| flag.as_ref().into())).collect();
    Unit::parse(name.as_ref(), &arguments, &[(name.into(), b"".into())])
}

/// libclang gives no reason when it refuses to start.
fn unparsed(input: &Input, dialect: Dialect, flags: &[OsString]) -> Diagnostic {
    let path = input.path.display();
    match parsing::first_refused(flags, |flags| parse_nothing(dialect, flags).is_some()) {
        Some(words) => {
            let flag = words.join(" ".as_ref());
            let message = format!("libclang refuses `{}` for {path}", flag.display());
            Diagnostic::error(Code::Compile, message).remedy(match parsing::target_of(words) {
                Some(_) => "give a triple that clang knows, such as aarch64-linux-gnu",
                None => "correct that flag or leave it out; clang must understand it",
            })
        }
        None if input.contains("\nimport ") => remedies::unreadable_import().at(Some(Location {
            file: input.path.clone(),
            line: 1,
            column: 1,
        })),
        None => Diagnostic::error(Code::Compile, format!("libclang cannot parse {path}"))
            .remedy("check the flags after `--`; clang must understand each, such as -std=c++20"),
    }
}
