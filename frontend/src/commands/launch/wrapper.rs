//! The wrapper source, which is compiled in a source's place. For `a.o` it is in the folder
//! `a.o.deepcopy`, with the generated code and a record of what that was made from.

use super::{errors::unwritable, mentions};
use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics},
        files,
        input::{Flow, Input},
    },
    generate::{Generated, generate_for, output},
    toolchain::{
        Compiler,
        flags::{CompilerCommand, Language},
        scratch::{Scratch, ScratchError},
        words,
    },
};
use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::Xxh3;

pub struct WrapperSource {
    /// Of the source, among the command's arguments.
    pub index: usize,
    pub source: PathBuf,
    pub language: Language,
    pub main: PathBuf,
    pub code: PathBuf,
    /// What the compiler puts before the source's name, when it comes to that by way of `main`.
    pub prefix: PathBuf,
    pub warnings: String,
    /// Holds the files, if the output is no place for them.
    _scratch: Option<Scratch>,
}

pub fn folder_for(command: &CompilerCommand, source: &Path) -> PathBuf {
    words::concat(&[command.output_of(source).as_ref(), ".deepcopy".as_ref()]).into()
}

/// What the generated code was made from, and what came of it besides.
struct CacheRecord {
    digest: String,
    warnings: String,
    /// Those that count besides the preprocessed text.
    files: Vec<PathBuf>,
}

impl CacheRecord {
    fn read(path: &Path) -> Option<Self> {
        let text = fs::read(path).ok()?;
        let mut parts = text.split(|&byte| byte == 0);
        let mut next = || Some(String::from_utf8_lossy(parts.next()?).into_owned());
        let (digest, warnings) = (next()?, next()?);
        Some(Self {
            digest,
            warnings,
            files: parts.map(|name| OsStr::from_bytes(name).into()).collect(),
        })
    }

    fn bytes(&self) -> Vec<u8> {
        let files = self.files.iter().map(|file| file.as_os_str().as_bytes());
        let parts: Vec<_> =
            [self.digest.as_bytes(), self.warnings.as_bytes()].into_iter().chain(files).collect();
        parts.join(&0)
    }
}

impl WrapperSource {
    /// `None` if the source needs no generated code.
    pub fn make(command: &CompilerCommand, index: usize) -> Result<Option<Self>, Diagnostics> {
        let Some((_, source, language)) =
            command.sources().find(|own| own.0 == index && own.1.is_file())
        else {
            return Ok(None);
        };
        let mut input = Input { is_c: language == Language::C, ..Input::read(source)? };
        if input.flow == Flow::InPlace {
            return Ok(None);
        }
        // CUDA has several passes, so its source is parsed instead.
        let is_cuda = language == Language::Cuda || command.is_nvcc();
        let compiler = (!is_cuda).then(|| Compiler::of(command, source, language));
        if let Some(compiler) = &compiler {
            input = Input { flow: Flow::InPlace, ..compiler.preprocess(&input)? };
            if !mentions::may_need_code(&input.text) {
                return Ok(None);
            }
        }
        let (mut own, includes) = Self::place(command, index, source, language)?;
        let flags = command.flags_for(language);
        let digest = |own: &Self, files: &[PathBuf]| {
            let tool = env::current_exe()
                .and_then(fs::metadata)
                .map(|own| (own.len(), own.mtime(), own.mtime_nsec()))
                .ok();
            let mut hasher = Xxh3::new();
            hasher.update(
                format!("{tool:?} {:?} {flags:?} {includes:?}", env::var_os("LIBCLANG_PATH"))
                    .as_bytes(),
            );
            hasher.update(&input.text);
            for file in files.iter().chain([&own.main, &own.code]) {
                hasher.update(
                    &xxhash_rust::xxh3::xxh3_128(&fs::read(file).unwrap_or_default()).to_le_bytes(),
                );
            }
            format!("{:x}", hasher.digest128())
        };
        let record_path = own.code.with_extension("record");
        let record = match CacheRecord::read(&record_path)
            .filter(|old| old.digest == digest(&own, &old.files))
        {
            Some(old) => old,
            None => {
                let generated = generate_for(&input, &flags, compiler.as_ref())?;
                let files = if is_cuda { generated.included_files.clone() } else { Vec::new() };
                own.write(&generated, &includes)?;
                let warnings = generated.warnings.iter().map(ToString::to_string).collect();
                let new = CacheRecord { digest: digest(&own, &files), warnings, files };
                files::replace(&record_path, &new.bytes())
                    .map_err(|error| unwritable(&record_path, &error))?;
                new
            }
        };
        own.warnings = record.warnings;
        Ok(fs::metadata(&own.code).is_ok_and(|code| code.len() > 0).then_some(own))
    }

    /// Also gives the line that includes the source.
    fn place(
        command: &CompilerCommand,
        index: usize,
        source: &Path,
        language: Language,
    ) -> Result<(Self, Vec<u8>), Diagnostic> {
        let mut folder = folder_for(command, source);
        let output = command.output_of(source);
        let is_stream = output == Path::new("-")
            || files::is_stream(&output)
            || output.starts_with("/dev/stdout");
        let scratch = is_stream
            .then(Scratch::new)
            .transpose()
            .map_err(|ScratchError(error)| unwritable(&env::temp_dir(), &error))?;
        if let Some(scratch) = &scratch {
            folder = scratch.root().into();
        }
        // The compiler names some outputs after the file, so it keeps the source's stem. Where it can, it
        // has an extension that no wildcard for sources matches.
        let mut main = folder.clone();
        if command.sources().count() > 1 {
            main.push(index.to_string());
        }
        main.push(source.file_name().unwrap_or_default());
        if language != Language::Cuda && !command.is_nvcc() {
            main.set_extension("deepcopy");
        }
        let home = main.parent().unwrap_or(&folder).to_owned();
        let failure = |error| unwritable(&home, &error);
        for path in [&folder, &home] {
            fs::create_dir(path)
                .or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
                .map_err(failure)?;
        }
        let here = env::current_dir().map_err(failure)?;
        let back = pathdiff::diff_paths(&here, fs::canonicalize(&home).map_err(failure)?)
            .unwrap_or_else(|| here.clone());
        let choices = match source.is_absolute() {
            true => vec![(PathBuf::new(), source.into())],
            false => vec![
                (home.join(&back).join(""), back.join(source)),
                (here.join("./"), here.join(".").join(source)),
            ],
        };
        let (prefix, includes) = choices
            .into_iter()
            .find_map(|(prefix, path): (PathBuf, PathBuf)| {
                Some((prefix, output::spelled_include(&path)?))
            })
            .ok_or_else(|| {
                Diagnostic::error(
                    Code::Input,
                    format!("no #include can spell {}", source.display()),
                )
                .remedy("rename it")
            })?;
        let (source, code) = (source.into(), home.join("generated.inc"));
        Ok((
            Self {
                index,
                source,
                language,
                main,
                code,
                prefix,
                warnings: String::new(),
                _scratch: scratch,
            },
            includes,
        ))
    }

    fn write(&self, generated: &Generated, includes: &[u8]) -> Result<(), Diagnostic> {
        let before = output::before_include(generated, self.language == Language::C);
        let main = [before.as_bytes(), includes, b"#include \"generated.inc\"\n"].concat();
        for (path, text) in [(&self.code, generated.code.as_bytes()), (&self.main, &main)] {
            files::replace_if_changed(path, text).map_err(|error| unwritable(path, &error))?;
        }
        Ok(())
    }
}
