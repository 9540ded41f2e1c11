//! The user's compiler, which says what a source means.

use super::{
    HEADERS,
    flags::{CompilerCommand, Language},
    process::{self, CannotRun},
    scratch::{Scratch, ScratchError},
    words::{self, is_among},
};
use crate::base::{
    diagnostic::{Code, Diagnostic},
    files,
    input::Input,
    markers,
};
use std::{
    cell::OnceCell,
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::Output,
};

/// The flags that start so would change what preprocessing prints, or make it write files.
const NOT_FOR_PREPROCESSING: [&str; 10] = [
    "--write-",
    "-M",
    "-Wp,-M",
    "--dependency-",
    "-save-temps",
    "--serialize-diagnostics",
    "-fdirectives-only",
    "-fpch-preprocess",
    "-ftime-",
    "-fdeps-",
];

/// A compiler, with one source and that source's flags.
pub struct Compiler {
    /// All but what it is to do.
    words: Vec<OsString>,
    name: String,
    source: PathBuf,
    language: Language,
    /// Holds this library's headers, for flags that do not lead to them.
    headers: Option<Scratch>,
    /// The flag that leads to the text of a precompiled header, if one has turned out to be needed.
    precompiled_folder: OnceCell<[OsString; 2]>,
    accepts_source: OnceCell<bool>,
}

impl Compiler {
    pub(crate) fn of(command: &CompilerCommand, source: &Path, language: Language) -> Self {
        let is_needed = |words: &&[OsString]| {
            !is_among(&words[0], "-c -S -E -P -C -CC -dD")
                && !words::starts_with_any(&words[0], &NOT_FOR_PREPROCESSING)
        };
        let flags = command.flags().filter(is_needed).flatten();
        let is_flag_like = source.as_os_str().as_bytes().starts_with(b"-");
        Self {
            words: command.program.iter().chain(flags).cloned().collect(),
            name: command.compiler_name().into(),
            source: if is_flag_like { Path::new(".").join(source) } else { source.into() },
            language,
            headers: None,
            precompiled_folder: OnceCell::new(),
            accepts_source: OnceCell::new(),
        }
    }

    /// `program` is as the user would type it. `None` for CUDA, which is compiled in several passes.
    pub fn named(
        program: &[OsString],
        source: &Input,
        flags: &[OsString],
    ) -> Result<Option<Self>, Diagnostic> {
        let command = CompilerCommand::parse(&[program, flags].concat());
        if command.is_nvcc() || super::cuda::is_cuda(source, flags) {
            return Ok(None);
        }
        let language = if source.is_c() { Language::C } else { Language::Cxx };
        let mut own = Self::of(&command, &source.path, language);
        let headers = Scratch::new()
            .and_then(|folder| {
                HEADERS.iter().try_for_each(|(name, text)| folder.write(name, text).map(drop))?;
                Ok(folder)
            })
            .map_err(|ScratchError(cause)| {
                files::cannot_write(&env::temp_dir(), &cause)
                    .remedy("set TMPDIR to a folder with room")
            })?;
        own.words.extend(["-idirafter".into(), headers.root().into()]);
        own.headers = Some(headers);
        Ok(Some(own))
    }

    /// The words of a path, or of a value such as make's `$(CXX)`.
    pub fn split(program: &OsStr) -> Option<Vec<OsString>> {
        if Path::new(program).is_file() {
            return Some(vec![program.into()]);
        }
        let words = shlex::bytes::split(program.as_bytes()).filter(|words| !words.is_empty())?;
        Some(words.into_iter().map(OsString::from_vec).collect())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, job: &[&str]) -> Result<Output, CannotRun> {
        let mut command = process::command_of(&self.words);
        command.args(job).args(self.precompiled_folder.get().into_iter().flatten());
        // With -g3, the macros' definitions would be printed too.
        command.args(["-w", "-g0", "-x", self.language.name()]).arg(&self.source);
        process::output(&mut command)
    }

    /// Meson gives g++ a header of which only the precompiled form is on the search path. That
    /// form lists the files that it was made from, and preprocessing needs their text.
    fn find_precompiled_header(&self) -> Option<[OsString; 2]> {
        let name = &self.words.windows(2).find(|pair| pair[0] == "-include")?[1];
        let rule = self.run(&["-M", "-fpch-preprocess", "-fpch-deps"]).ok()?.stdout;
        let folder_of = |file: Vec<u8>| {
            let folder = file.strip_suffix(name.as_bytes())?.strip_suffix(b"/")?;
            Some(OsString::from_vec(folder.into()))
        };
        Some(["-iquote".into(), shlex::bytes::Shlex::new(&rule).find_map(folder_of)?])
    }

    /// The source, with the text that the preprocessor makes of it.
    pub fn preprocess(&self, source: &Input) -> Result<Input, Diagnostic> {
        let run =
            || self.run(&["-E"]).map_err(|error| error.diagnostic("install it, or give its path"));
        let mut output = run()?;
        if !output.status.success()
            && let Some(flag) = self.find_precompiled_header()
        {
            self.precompiled_folder.get_or_init(|| flag);
            output = run()?;
        }
        let (name, path) = (&self.name, self.source.display());
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let mut error =
                Diagnostic::error(Code::Compile, format!("{name} cannot preprocess {path}"));
            error.notes = said.lines().take(10).map(|line| (None, line.into())).collect();
            return Err(
                error.remedy("fix the error, or pass the flags that the file compiles with")
            );
        }
        let is_c = self.language == Language::C;
        let mut preprocessed = Input { text: output.stdout, is_c, ..source.clone() };
        if markers::stretches(&preprocessed.text).all(|stretch| stretch.marker.is_empty()) {
            let message = format!("`{name} -E` printed no line markers for {path}");
            return Err(Diagnostic::error(Code::Toolchain, message)
                .remedy("use GCC or clang, without a flag such as -Wp,-P"));
        }
        if is_c && let Some(counter) = self.final_counter() {
            preprocessed
                .text
                .extend(format!("enum {{ hetero_dc_counter = {counter} }};\n").bytes());
        }
        Ok(preprocessed)
    }

    /// `__COUNTER__` at the source's end, which shows a new call in output that is kept for later.
    fn final_counter(&self) -> Option<u64> {
        let probe = self.headers.as_ref()?.write("counter.c", "__COUNTER__\n").ok()?;
        let mut command = process::command_of(&self.words);
        command.args(["-E", "-P", "-w", "-g0", "-x", "c", "-include"]).args([&self.source, &probe]);
        let printed = process::output(&mut command).ok()?.stdout;
        String::from_utf8_lossy(&printed).split_whitespace().next_back()?.parse().ok()
    }

    /// The files on disk that it has read for `preprocessed`.
    pub(crate) fn included_files(&self, preprocessed: &Input) -> Vec<PathBuf> {
        let mut files = markers::included_files(&preprocessed.text);
        files.retain(|file| self.headers.as_ref().is_none_or(|own| !file.starts_with(own.root())));
        files
    }

    /// Whether it finds no error in the source.
    pub(crate) fn accepts_source(&self) -> bool {
        let check = || self.run(&["-fsyntax-only"]).is_ok_and(|output| output.status.success());
        *self.accepts_source.get_or_init(check)
    }
}
