//! Finds and loads libclang.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    sys::libclang,
    toolchain::query::major,
};
use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// Older versions hide the bases of template instantiations, and so every container's pointers.
const OLDEST: u32 = 20;

fn failure(cause: String) -> Diagnostic {
    let chosen = env::var_os("LIBCLANG_PATH")
        .map(|path| format!(" (LIBCLANG_PATH is {})", Path::new(&path).display()))
        .unwrap_or_default();
    Diagnostic::error(
        Code::Libclang,
        format!("hetero-dc needs libclang {OLDEST} or newer, but {cause}{chosen}"),
    )
    .remedy(
        "on Debian or Ubuntu: sudo apt-get install libclang1-22 libclang-common-22-dev; for a \
             copy elsewhere, set LIBCLANG_PATH to it",
    )
}

/// For this thread.
pub fn load() -> Result<(), Diagnostic> {
    if clang_sys::is_loaded() {
        return Ok(());
    }
    // clang-sys would panic.
    if env::var_os("LIBCLANG_PATH").is_some_and(|path| Path::new(&path).file_name().is_none()) {
        return Err(failure("its path must end with the name of a file or a folder".into()));
    }
    clang_sys::load().map_err(|error| {
        let is_absent = error.starts_with("couldn't find");
        failure(if is_absent { "none was found".into() } else { error })
    })?;
    let version =
        libclang::version().ok_or_else(|| failure("the library found is not libclang".into()))?;
    match major(&version) {
        Some(OLDEST..) => Ok(()),
        _ => Err(failure(format!("the one found is too old: {version}"))),
    }
}

/// The folder of clang's own headers, such as `stddef.h`, which libclang often fails to find.
pub fn resource_folder() -> Option<PathBuf> {
    let major = major(&libclang::version()?)?;
    let library = fs::canonicalize(clang_sys::get_library()?.path()).ok()?;
    let folders = ["", "../lib", &format!("../llvm-{major}/lib")];
    let mut choices = folders
        .iter()
        .filter_map(|folder| Some(library.parent()?.join(folder).join(format!("clang/{major}"))));
    choices.find(|folder| folder.join("include/stddef.h").is_file())
}

/// Its version and where it is.
pub fn describe() -> Result<(String, Option<PathBuf>), Diagnostic> {
    load()?;
    let path = clang_sys::get_library().map(|library| library.path().into());
    Ok((libclang::version().unwrap_or_default(), path))
}
