//! `hetero-dc doctor`: what is installed, what is missing, and how to get it.

use crate::{
    base::{
        diagnostic::Diagnostic,
        input::{Flow, Input},
    },
    generate::generate,
    toolchain::{
        cuda,
        device::{Target, Tools},
        libclang,
        query::{first_line, major},
        search::on_path,
    },
};
use std::{
    env,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

const SAMPLE: &str = "#include <hpvm_dclib.hpp>
#include <vector>
auto sample(std::vector<int>& numbers) { return hpvm_do_snapshot(&numbers); }
";

/// What was found, or the cause and the remedy.
type Finding = Result<String, (String, String)>;

pub struct Report {
    pub text: String,
    /// All that snapshots on the host need is there.
    pub is_healthy: bool,
}

fn missing(cause: &str, remedy: &str) -> (String, String) {
    (cause.into(), remedy.into())
}

fn packaged(packages: &str) -> (String, String) {
    missing("not found", &format!("on Debian or Ubuntu: sudo apt-get install {packages}"))
}

fn of_diagnostic(error: Diagnostic) -> (String, String) {
    (error.message, error.remedy.unwrap_or_default())
}

fn libclang() -> Finding {
    let (version, path) = libclang::describe().map_err(of_diagnostic)?;
    Ok(format!("{version}, at {}", path.unwrap_or_default().display()))
}

/// What follows the name in `--version`.
pub fn long_version() -> String {
    format!("{VERSION}\nlibclang: {}", libclang().unwrap_or_else(|(cause, _)| cause))
}

fn standard_headers() -> Finding {
    let input =
        Input { path: "sample.cc".into(), flow: Flow::Source, text: SAMPLE.into(), is_c: false };
    match generate(&input, &[]) {
        Ok(_) => Ok("a sample with a std::vector gives code".into()),
        Err(mut errors) => {
            let loaded = libclang::describe().ok().and_then(|(version, _)| major(&version));
            let remedy = loaded.map_or("install libclang first".into(), |major| {
                packaged(&format!("g++ libclang-common-{major}-dev")).1
            });
            Err((errors.0.swap_remove(0).message, remedy))
        }
    }
}

/// The prefix that pkg-config would use, or else this program's own.
fn runtime() -> Finding {
    let install = "run `hetero-dc install PREFIX`, or `./build.sh install PREFIX` in a checkout";
    let own = env::current_exe().ok().and_then(|own| Some(own.parent()?.parent()?.to_owned()));
    let listed = first_line("pkg-config", &["--variable=pcfiledir", "dclib"])
        .map(|folder| PathBuf::from(folder.replace("\\ ", " ")));
    let modules = listed.clone().or_else(|| Some(own?.join("lib/pkgconfig")));
    let found = modules.and_then(|folder| {
        Some((
            fs::read_to_string(folder.join("dclib.pc")).ok()?,
            fs::canonicalize(folder.join("../..")).ok()?,
        ))
    });
    let (module, prefix) = found.ok_or_else(|| missing("not found", install))?;
    let version =
        module.lines().find_map(|line| line.strip_prefix("Version: ")).unwrap_or_default();
    let absent = ["include/hpvm_dclib.hpp", "lib/libdclib.so"]
        .into_iter()
        .find(|file| !prefix.join(file).exists());
    let place = prefix.display();
    match absent {
        Some(file) => Err(missing(&format!("{place} has no {file}"), install)),
        None if version != VERSION => {
            Err(missing(&format!("{place} has version {version}, not {VERSION}"), install))
        }
        None if listed.is_none() => Ok(format!(
            "{place}; add it to CMAKE_PREFIX_PATH, or its lib/pkgconfig to PKG_CONFIG_PATH"
        )),
        None => Ok(place.to_string()),
    }
}

fn tools(target: Target) -> Finding {
    let Tools { clang, assembler } = Tools::find(&target).map_err(of_diagnostic)?;
    Ok(assembler.unwrap_or(clang).program.display().to_string())
}

fn opencl_drivers() -> Finding {
    let folder = env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    if names.is_empty() {
        Err(packaged("pocl-opencl-icd, or your GPU's driver"))
    } else {
        Ok(names.join(", "))
    }
}

pub fn examine() -> Report {
    let compiler =
        ["c++", "g++", "clang++"].iter().find_map(|name| first_line(name, &["--version"]));
    let needed = [
        ("libclang", libclang()),
        ("standard headers", standard_headers()),
        ("C++ compiler", compiler.ok_or_else(|| packaged("g++"))),
        ("headers and libdclib", runtime()),
    ];
    let shown = |path: &Path| path.display().to_string();
    let toolkit = cuda::libdevice(&[]);
    let optional = [
        (
            "CMake 3.22 or newer",
            first_line("cmake", &["--version"]).ok_or_else(|| packaged("cmake")),
        ),
        (
            "pkg-config",
            on_path("pkg-config").as_deref().map(shown).ok_or_else(|| packaged("pkg-config")),
        ),
        (
            "Eigen 3.4 or 5",
            first_line("pkg-config", &["--modversion", "eigen3"])
                .ok_or_else(|| packaged("libeigen3-dev")),
        ),
        ("kernels for spir64", tools(Target::Spir)),
        ("kernels for spirv64", tools(Target::SpirV)),
        ("kernels for CUDA", tools(Target::Cuda("sm_90".into()))),
        ("kernels for AMD", tools(Target::Amd("gfx90a".into()))),
        (
            "CUDA toolkit",
            toolkit
                .as_deref()
                .and_then(|file| file.ancestors().nth(3))
                .map(shown)
                .ok_or_else(|| missing("not found", cuda::INSTALL)),
        ),
        ("OpenCL drivers", opencl_drivers()),
    ];
    let mut text = format!("hetero-dc {VERSION}\n");
    for (title, findings) in [("Needed", &needed[..]), ("Optional", &optional)] {
        let _ = writeln!(text, "\n{title}:");
        for (name, finding) in findings {
            let _ = match finding {
                Ok(found) => writeln!(text, "  found    {name}: {found}"),
                Err((cause, remedy)) => {
                    writeln!(text, "  MISSING  {name}: {cause}\n           help: {remedy}")
                }
            };
        }
    }
    Report { text, is_healthy: needed.iter().all(|(_, finding)| finding.is_ok()) }
}
