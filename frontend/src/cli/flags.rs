//! Where a command's compiler flags come from.

use hetero_dc::{
    base::{
        diagnostic::{Code, Diagnostic},
        input::Input,
    },
    toolchain::{depfile, flags, words},
};
use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Take the file's flags from compile_commands.json in this folder
    #[arg(short = 'p', value_name = "BUILD")]
    database: Option<PathBuf>,

    /// The flags that the file is compiled with, such as -std, -I and -D; @FILE reads more
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub struct Job {
    pub input: Input,
    pub flags: Vec<OsString>,
    pub warnings: Vec<Diagnostic>,
    /// The folder that the user's paths start from, if the process has left it.
    home: PathBuf,
    /// What has been put before the input's name.
    prefix: PathBuf,
    /// That the flags were read from.
    flag_files: Vec<PathBuf>,
}

impl Job {
    pub fn path(&self, given: &Path) -> PathBuf {
        self.home.join(given)
    }

    /// The build knows an output by the name that follows from what it has given.
    pub fn as_given<'a>(&self, beside_input: &'a Path) -> &'a Path {
        beside_input.strip_prefix(&self.prefix).unwrap_or(beside_input)
    }

    pub fn write_depfile(
        &self,
        path: &Path,
        target: &Path,
        files: &[PathBuf],
    ) -> Result<(), Diagnostic> {
        let has_moved = !self.home.as_os_str().is_empty();
        let from_home = |file: &PathBuf| {
            has_moved
                .then(|| std::path::absolute(file).ok())
                .flatten()
                .unwrap_or_else(|| file.clone())
        };
        let headers: Vec<_> = files
            .iter()
            .chain(&self.flag_files)
            .filter(|file| **file != self.input.path)
            .map(from_home)
            .collect();
        depfile::write(&self.path(path), target, &self.input.path, &headers)
    }
}

impl Arguments {
    pub fn job(&self, file: &Path) -> Result<Job, Diagnostic> {
        let (mut flags, mut warnings, mut home) =
            (words::expand_all_at_files(&self.flags)?, Vec::new(), PathBuf::new());
        let (mut input, mut flag_files) =
            (Input::read(file)?, words::at_files(&env::args_os().collect::<Vec<_>>()));
        if let Some(place) = &self.database {
            home = env::current_dir().map_err(|error| {
                Diagnostic::error(Code::Input, format!("cannot find the current folder: {error}"))
                    .remedy("change to one that exists")
            })?;
            input.path = home.join(file);
            let entry = flags::look_up(place, &input.path)?;
            flag_files.extend(entry.files);
            (flags, warnings) = ([entry.flags, flags].concat(), entry.warnings);
        }
        let prefix = if file.is_absolute() { PathBuf::new() } else { home.clone() };
        Ok(Job { input: input.in_language_of(&flags), flags, warnings, home, prefix, flag_files })
    }
}
