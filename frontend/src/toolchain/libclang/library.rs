//! Finds and loads libclang.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    sys::libclang,
    toolchain::{query::major, search::on_path},
};
use clang_sys::SharedLibrary;
use std::{
    cmp::Reverse,
    env, fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

/// Older versions hide the bases of template instantiations, and so every container's pointers.
const OLDEST: u32 = 20;

/// Where systems keep it. `scripts/llvm.sh` looks in the same places.
const SYSTEM_FOLDERS: [&str; 7] = [
    "/usr/local/llvm*/lib*",
    "/usr/local/lib*",
    "/usr/lib*/llvm*/lib*",
    "/usr/lib*/llvm/*/lib*",
    "/usr/lib*",
    "/usr/lib/*-linux-gnu",
    "/opt/llvm*/lib*",
];

fn failure(cause: String) -> Diagnostic {
    let chosen = env::var_os("LIBCLANG_PATH")
        .map(|path| format!(" (LIBCLANG_PATH is {})", Path::new(&path).display()))
        .unwrap_or_default();
    Diagnostic::error(
        Code::Libclang,
        format!("hetero-dc needs libclang {OLDEST} or newer, but {cause}{chosen}"),
    )
    .remedy(
        "install any such version, as Debian does with: sudo apt-get install libclang1-22 \
         libclang-common-22-dev; for a copy elsewhere, set LIBCLANG_PATH to it",
    )
}

/// The user's own come first.
fn folders() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os("LIBCLANG_PATH") {
        return vec![chosen.into()];
    }
    let listed = |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect();
    let [loader, linker, mut programs]: [Vec<_>; 3] =
        ["LD_LIBRARY_PATH", "LIBRARY_PATH", "PATH"].map(listed);
    let targets = ["clang", "llvm-config"].map(|name| on_path(name)?.canonicalize().ok());
    programs.extend(targets.iter().flatten().filter_map(|path| Some(path.parent()?.into())));
    // A relative one would load code from whatever folder is being built.
    programs.retain(|folder| folder.is_absolute());
    let beside = programs.iter().flat_map(|bin| ["../lib", "../lib64"].map(|lib| bin.join(lib)));
    let system = SYSTEM_FOLDERS.iter().flat_map(|pattern| glob::glob(pattern)).flatten().flatten();
    loader.into_iter().chain(linker).chain(beside).chain(system).collect()
}

/// By its name, as in `libclang-20.so.1` and `libclang.so.20.1.8`. If that has only the version of the
/// interface, which stays at 13, then by the folder of headers beside it.
fn likely_version(library: &Path) -> Option<u32> {
    let name = library.file_name()?.to_str()?;
    if ["libclang.so", "libclang.so.13"].contains(&name) {
        let folders = fs::read_dir(library.with_file_name("clang")).ok()?.flatten();
        return folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).max();
    }
    let rest = name.strip_prefix("libclang-").or(name.strip_prefix("libclang.so."))?;
    rest.split('.').next()?.parse().ok()
}

/// The libraries that are new enough and have their headers, newest first. None is loaded to tell,
/// since that could keep the next from getting the C++ library that it needs.
fn candidates(folders: &[PathBuf]) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let named =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"libclang"));
    let files = named.filter_map(|entry| entry.path().canonicalize().ok());
    let mut found: Vec<_> = files
        .filter_map(|file| Some((likely_version(&file)?, file)))
        .filter(|(major, file)| *major >= OLDEST && headers_of(file, *major).is_some())
        .collect();
    found.sort_by_key(|(major, _)| Reverse(*major));
    found.into_iter().map(|(_, file)| file).collect()
}

/// If no candidate loads, clang-sys's own search finds a library of any other kind, or the cause.
fn open() -> Result<SharedLibrary, String> {
    // clang-sys would panic.
    if env::var_os("LIBCLANG_PATH").is_some_and(|path| Path::new(&path).file_name().is_none()) {
        return Err("its path must end with the name of a file or a folder".into());
    }
    let best = candidates(&folders()).iter().find_map(|file| libclang::open(file).ok());
    best.map_or_else(clang_sys::load_manually, Ok).map_err(|error| {
        if error.starts_with("couldn't find") { "none was found".into() } else { error }
    })
}

/// For this thread.
pub fn load() -> Result<(), Diagnostic> {
    static LIBRARY: OnceLock<Result<Arc<SharedLibrary>, String>> = OnceLock::new();
    let library = LIBRARY.get_or_init(|| open().map(Arc::new)).clone().map_err(failure)?;
    clang_sys::set_library(Some(library));
    let version =
        libclang::version().ok_or_else(|| failure("the library found is not libclang".into()))?;
    match major(&version) {
        Some(OLDEST..) => Ok(()),
        _ => Err(failure(format!("the one found is too old: {version}"))),
    }
}

fn headers_of(library: &Path, major: u32) -> Option<PathBuf> {
    let places = ["".into(), "lib".into(), format!("llvm-{major}/lib")];
    let folders = library.ancestors().skip(1).flat_map(|above| {
        places.iter().map(move |place| above.join(place).join(format!("clang/{major}")))
    });
    folders.into_iter().find(|folder| folder.join("include/stddef.h").is_file())
}

/// The folder of clang's own headers, such as `stddef.h`, which libclang often fails to find.
pub fn resource_folder() -> Option<PathBuf> {
    let library = fs::canonicalize(clang_sys::get_library()?.path()).ok()?;
    headers_of(&library, major(&libclang::version()?)?)
}

/// Its version and where it is.
pub fn describe() -> Result<(String, Option<PathBuf>), Diagnostic> {
    load()?;
    let path = clang_sys::get_library().map(|library| library.path().into());
    Ok((libclang::version().unwrap_or_default(), path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_library_that_has_its_headers_comes_first_in_each_layout() {
        let root = tempfile::TempDir::new().unwrap();
        let root = root.path().canonicalize().unwrap();
        let libraries = [
            ("old/lib/libclang-19.so.19", "old/lib/clang/19"),
            ("conda/lib/libclang.so.13", "conda/lib/clang/90"),
            ("debian/lib/x86_64-linux-gnu/libclang-91.so.91", "debian/lib/llvm-91/lib/clang/91"),
            ("fedora/lib64/llvm92/lib64/libclang.so.92.1.0", "fedora/lib/clang/92"),
            ("bare/lib/libclang-93.so.1", "bare/lib/clang/92"),
            ("other/lib/libclang-cpp.so.94.1", "other/lib/clang/94"),
        ];
        for (library, headers) in libraries {
            for file in [root.join(library), root.join(headers).join("include/stddef.h")] {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, "").unwrap();
            }
        }
        let files = libraries.map(|(library, _)| root.join(library));
        let folders = files.each_ref().map(|file| file.parent().unwrap().to_owned());
        assert_eq!(candidates(&folders), [3, 2, 1].map(|index| files[index].clone()));
    }
}
