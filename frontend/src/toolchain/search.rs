//! Finds programs.

use std::{
    env,
    ffi::OsStr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// As a shell finds it.
pub fn on_path(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|own| own.is_file() && own.permissions().mode() & 0o111 != 0)
    };
    let name = Path::new(name.as_ref());
    if name.components().count() > 1 {
        return Some(name.into()).filter(is_program);
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)
}

/// The tool that is installed with `program`, or else the one on the path.
pub fn beside(program: &OsStr, tool: &str) -> Option<PathBuf> {
    let program = on_path(program);
    let target = program.as_ref().and_then(|path| path.canonicalize().ok());
    let siblings = program.into_iter().chain(target).map(|path| path.with_file_name(tool));
    let found = siblings.chain(on_path(tool)).find(|path| path.is_file())?;
    std::path::absolute(found).ok()
}
