//! Writes a set of files. None appears until all have been checked and stored.

use crate::base::{
    diagnostic::{Code, Diagnostic},
    files::{self, identity},
    text::shown_path,
};
use std::{
    collections::HashSet,
    fmt::Display,
    fs::{self, Metadata},
    io::{self, Write},
    path::{Path, PathBuf},
};
use tempfile::TempPath;

#[derive(Clone, Copy, PartialEq)]
pub enum Overwrite {
    /// The user chose the name. A link is followed, and a pipe or a device is written to.
    Named,
    /// A link is itself replaced, since it could lead out of the folder.
    Forced,
    Never,
}

pub struct Output<'a> {
    pub path: PathBuf,
    pub bytes: &'a [u8],
    pub overwrite: Overwrite,
}

enum Staged {
    Unchanged,
    Stream,
    File { temporary: TempPath, target: PathBuf },
}

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Makes `folder` first, and takes it away again after a failure.
pub fn write(
    outputs: &[Output],
    inputs: impl IntoIterator<Item = PathBuf>,
    folder: Option<&Path>,
) -> Result<(), Diagnostic> {
    let inputs = inputs.into_iter().filter_map(|path| fs::metadata(path).ok());
    let inputs: HashSet<_> = inputs.map(|metadata| identity(&metadata)).collect();
    let ancestors = folder.into_iter().flat_map(Path::ancestors);
    let missing: Vec<_> = ancestors.take_while(|path| path.symlink_metadata().is_err()).collect();
    let result = folder
        .map_or(Ok(()), |path| fs::create_dir_all(path).map_err(|error| io_failure(path, error)))
        .and_then(|()| write_all(outputs, &inputs));
    if result.is_err() {
        for folder in missing {
            let _ = fs::remove_dir(folder);
        }
    }
    result
}

fn write_all(outputs: &[Output], inputs: &HashSet<(u64, u64)>) -> Result<(), Diagnostic> {
    let mut targets = HashSet::new();
    let staged = outputs.iter().map(|output| stage(output, inputs, &mut targets));
    let mut staged: Vec<_> = outputs.iter().zip(staged.collect::<Result<Vec<_>, _>>()?).collect();
    // A stream can still fail, so files wait for it.
    staged.sort_by_key(|(_, staged)| !matches!(staged, Staged::Stream));
    staged.into_iter().try_for_each(|(output, staged)| {
        commit(output, staged).map_err(|error| io_failure(&output.path, error))
    })
}

fn stage(
    output: &Output,
    inputs: &HashSet<(u64, u64)>,
    targets: &mut HashSet<PathBuf>,
) -> Result<Staged, Diagnostic> {
    let Output { path, bytes, overwrite } = output;
    let is_named = *overwrite == Overwrite::Named;
    if is_stdout(path) {
        return Ok(Staged::Stream);
    }
    let old = if is_named { path.metadata() } else { path.symlink_metadata() }.ok();
    if let Some(old) = &old {
        if old.is_dir() {
            return Err(failure(path, "it is a folder").remedy("choose another name"));
        }
        if is_named && !old.is_file() {
            return Ok(Staged::Stream);
        }
        if inputs.contains(&identity(old)) {
            return Err(failure(path, "it is an input").remedy("choose another name"));
        }
    }
    let target =
        resolve(path, is_named && old.is_some()).map_err(|error| io_failure(path, error))?;
    if !targets.insert(target.clone()) {
        return Err(failure(path, "two images would go there").remedy("give each its own name"));
    }
    if let Some(old) = old.as_ref().filter(|_| *overwrite == Overwrite::Never) {
        let is_same_size = old.is_file() && old.len() == bytes.len() as u64;
        if is_same_size && fs::read(path).is_ok_and(|old| old == *bytes) {
            return Ok(Staged::Unchanged);
        }
        return Err(failure(path, "it exists, and holds something else")
            .remedy("choose another folder with --output-dir, or replace it with --force"));
    }
    let temporary = files::stage(&target, bytes, old.filter(Metadata::is_file));
    Ok(Staged::File { temporary: temporary.map_err(|error| io_failure(path, error))?, target })
}

fn resolve(path: &Path, follows_link: bool) -> io::Result<PathBuf> {
    if follows_link {
        return path.canonicalize();
    }
    let name = path.file_name().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
    let name = name.ok_or_else(|| io::Error::other("it does not end in a file's name"))?;
    Ok(path.with_file_name(".").canonicalize()?.join(name))
}

fn commit(output: &Output, staged: Staged) -> io::Result<()> {
    match staged {
        Staged::Unchanged => Ok(()),
        Staged::Stream if is_stdout(&output.path) => {
            let mut stdout = io::stdout().lock();
            match stdout.write_all(output.bytes).and_then(|()| stdout.flush()) {
                // A reader such as `head` may stop when it has seen enough.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                result => result,
            }
        }
        Staged::Stream => fs::write(&output.path, output.bytes),
        Staged::File { temporary, target } if output.overwrite == Overwrite::Never => {
            Ok(temporary.persist_noclobber(target)?)
        }
        Staged::File { temporary, target } => Ok(temporary.persist(target)?),
    }
}

fn failure(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::error(Code::Output, format!("cannot write {}: {cause}", shown_path(path)))
}

fn io_failure(path: &Path, error: io::Error) -> Diagnostic {
    failure(path, error).remedy("check that the folder exists, is writable and has room")
}
