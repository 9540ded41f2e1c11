//! Where a command's compiler and its flags come from.

use hetero_dc::{
    base::{
        diagnostic::{Code, Diagnostic},
        input::{Flow, Input},
    },
    toolchain::{Compiler, depfile, flags, words},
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

#[derive(clap::Args)]
pub struct CompilerArgument {
    /// See the source as this compiler does: with its macros, headers and default standard
    #[arg(long, value_name = "COMMAND")]
    compiler: Option<OsString>,
}

pub struct Job {
    pub input: Input,
    pub flags: Vec<OsString>,
    pub warnings: Vec<Diagnostic>,
    /// The compiler that `compile_commands.json` names.
    listed_compiler: Option<Vec<OsString>>,
    /// The flags without what is added for libclang.
    own_flags: Vec<OsString>,
    /// The folder that the user's paths start from, if the process has left it.
    home: PathBuf,
    /// What has been put before the input's name.
    prefix: PathBuf,
    /// That the flags were read from.
    flag_files: Vec<PathBuf>,
}

impl Job {
    /// Has the source preprocessed by the compiler that the user or `compile_commands.json` names.
    pub fn preprocess(&mut self, named: &CompilerArgument) -> Result<Option<Compiler>, Diagnostic> {
        if self.input.flow == Flow::InPlace {
            return Ok(None);
        }
        if let Some(name) = &named.compiler {
            let mut program = Compiler::split(name).ok_or_else(|| {
                Diagnostic::error(
                    Code::Flag,
                    format!("--compiler '{}' is no command", name.display()),
                )
                .remedy("name the compiler, as in --compiler g++-15")
            })?;
            if Path::new(&program[0]).components().count() > 1 {
                program[0] = self.path(program[0].as_ref()).into();
            }
            return self.preprocess_with(&program);
        }
        let Some(program) = self.listed_compiler.take() else { return Ok(None) };
        // A database may come from another machine. The output still checks what libclang has seen.
        self.preprocess_with(&program).or_else(|error| {
            let remedy = "libclang has read the source with its own macros and headers instead, and \
                          the output will not build where a type differs; name a compiler that \
                          works with --compiler";
            self.warnings.push(error.remedy(remedy).into_warning());
            Ok(None)
        })
    }

    fn preprocess_with(&mut self, program: &[OsString]) -> Result<Option<Compiler>, Diagnostic> {
        let compiler = Compiler::named(program, &self.input, &self.own_flags)?;
        if let Some(compiler) = &compiler {
            self.input = compiler.preprocess(&self.input)?;
        }
        Ok(compiler)
    }

    /// The layouts are to be another target's than those of the compiler in `compile_commands.json`.
    pub fn choose_target(&mut self, triple: &str) {
        self.flags.push(format!("--target={triple}").into());
        self.listed_compiler = None;
    }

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
    pub fn has_database(&self) -> bool {
        self.database.is_some()
    }

    pub fn job(&self, file: &Path) -> Result<Job, Diagnostic> {
        let (mut flags, mut warnings, mut home) =
            (words::expand_all_at_files(&self.flags)?, Vec::new(), PathBuf::new());
        let (mut input, mut flag_files) =
            (Input::read(file)?, words::at_files(&env::args_os().collect::<Vec<_>>()));
        let (mut listed_compiler, mut own_flags) = (None, flags.clone());
        if let Some(place) = &self.database {
            home = env::current_dir().map_err(|error| {
                Diagnostic::error(Code::Input, format!("cannot find the current folder: {error}"))
                    .remedy("change to one that exists")
            })?;
            input.path = home.join(file);
            let entry = flags::look_up(place, &input.path)?;
            flag_files.extend(entry.files);
            (listed_compiler, own_flags) =
                (Some(entry.program), [entry.own_flags, own_flags].concat());
            (flags, warnings) = ([entry.flags, flags].concat(), entry.warnings);
        }
        let prefix = if file.is_absolute() { PathBuf::new() } else { home.clone() };
        Ok(Job {
            input: input.in_language_of(&flags),
            flags,
            warnings,
            listed_compiler,
            own_flags,
            home,
            prefix,
            flag_files,
        })
    }
}
