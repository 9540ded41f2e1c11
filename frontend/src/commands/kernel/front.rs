//! Runs clang: from a source to IR, through the optimizer, and from IR to an image.
//!
//! No other tool of LLVM's is needed, except its linker for AMD's code objects.

use super::{
    ir::Module,
    pragmas::{self, Preprocessed},
    wrapper,
};
use crate::{
    base::diagnostic::{Code, Diagnostic, Diagnostics},
    generate::output,
    toolchain::{
        HEADERS,
        device::{Clang, Dialect, Target},
        process::{self, CannotRun},
        query,
        scratch::{Scratch, ScratchError},
    },
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

const MAX_MESSAGE_LINES: usize = 40;

const SOURCE_FLAGS: [&str; 19] = [
    // What would be caught is dropped, since a throw ends the launch.
    "-fexceptions",
    "-fignore-exceptions",
    "-ferror-limit=0",
    "-DHPVM_DC_KNOWS_ROOTS=2",
    "-DEIGEN_DONT_VECTORIZE",
    "-DEIGEN_DONT_PARALLELIZE",
    "-DEIGEN_NO_DEBUG",
    "-DEIGEN_NO_CPUID",
    "-DEIGEN_OPTIMIZATION_BARRIER(x)=",
    // Above this size a product of fixed matrices would want a buffer.
    "-DEIGEN_CACHEFRIENDLY_PRODUCT_THRESHOLD=1024",
    // With errno, a mathematical function stays a call, which the library then defines.
    "-fmath-errno",
    "-fno-threadsafe-statics",
    "-fno-jump-tables",
    "-U_GLIBCXX_ASSERTIONS",
    "-U_FORTIFY_SOURCE",
    "-fno-discard-value-names",
    "-fdebug-compilation-dir=.",
    "-gline-tables-only",
    "-fno-split-lto-unit",
];

/// Has each virtual call say which class it is of, and each vtable which classes it serves.
const TYPED_VTABLES: [&str; 3] = ["-flto=full", "-flto-unit", "-fwhole-program-vtables"];

const TO_TEXT: [&str; 4] = ["-S", "-emit-llvm", "-fno-vectorize", "-fno-slp-vectorize"];

/// A step that has failed, with what the compiler has said.
pub struct Failure {
    pub errors: Diagnostics,
    pub messages: String,
}

impl<T: Into<Diagnostics>> From<T> for Failure {
    fn from(errors: T) -> Self {
        Self { errors: errors.into(), messages: String::new() }
    }
}

pub struct Front<'a> {
    pub clang: &'a Clang,
    pub target: &'a Target,
    pub dialect: Dialect,
    /// The source, and the user's flags.
    path: &'a Path,
    flags: &'a [OsString],
    scratch: Scratch,
}

fn no_room(ScratchError(cause): ScratchError) -> Diagnostic {
    Diagnostic::error(Code::Output, format!("cannot use a temporary folder: {cause}"))
        .remedy("make room there, or set TMPDIR")
}

fn cannot_run(error: CannotRun) -> Diagnostic {
    error.diagnostic("install it again")
}

impl<'a> Front<'a> {
    pub fn new(
        clang: &'a Clang,
        target: &'a Target,
        dialect: Dialect,
        path: &'a Path,
        flags: &'a [OsString],
    ) -> Result<Self, Diagnostic> {
        let own =
            Self { clang, target, dialect, path, flags, scratch: Scratch::new().map_err(no_room)? };
        HEADERS
            .iter()
            .try_for_each(|(name, text)| own.write(&format!("include/{name}"), text).map(drop))?;
        Ok(own)
    }

    /// The line that includes the source.
    pub fn include_line(&self) -> Result<Vec<u8>, Diagnostic> {
        output::include_line(self.path, None).map_err(|error| {
            Diagnostic::error(
                Code::Input,
                format!("cannot compile {}: {error}", self.path.display()),
            )
        })
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<PathBuf, Diagnostic> {
        self.scratch.write(name, text).map_err(no_room)
    }

    fn command(&self, is_c: bool, flags: &[OsString]) -> Result<Command, Diagnostic> {
        let mut command = self.clang.front_end(self.target, self.dialect, is_c, flags);
        let system = match self.dialect {
            Dialect::Host => Vec::new(),
            Dialect::Ptx => {
                query::system_folders(&self.clang.program, self.flags).map_err(cannot_run)?
            }
        };
        for folder in system.iter().chain([&self.scratch.root().join("include")]) {
            command.arg("-idirafter").arg(folder);
        }
        Ok(command)
    }

    /// Compiles `text`, which includes the source, without optimizing it.
    pub fn source(
        &self,
        text: &[u8],
        is_c: bool,
        more: &[String],
    ) -> Result<(Module, Preprocessed), Failure> {
        const REMEDY: &str = "the whole file must compile with this clang: move what does not to another file, or set HPVM_KERNEL_CLANG to a newer one";
        let (is_host, extension) =
            (self.dialect == Dialect::Host, if is_c { ["c", "i"] } else { ["cc", "ii"] });
        let command = |has_openmp: bool| {
            let mut command = self.command(is_c, self.flags)?;
            command
                .args(SOURCE_FLAGS)
                .args(more)
                .args((has_openmp && is_host).then_some("-fopenmp"));
            Ok::<_, Diagnostic>(command)
        };
        let mut preprocess =
            command(self.flags.iter().any(|flag| flag.to_string_lossy().starts_with("-fopenmp")))?;
        preprocess.arg("-E").arg(self.write(&format!("body.{}", extension[0]), text)?);
        let sorted = pragmas::sort(
            &self.produce(&mut preprocess, "preprocessed", REMEDY)?,
            self.scratch.root(),
            is_host,
        );
        let mut compile = command(sorted.has_openmp)?;
        compile.args(TO_TEXT).args(
            ["-disable-llvm-passes"]
                .iter()
                .chain(&TYPED_VTABLES)
                .flat_map(|flag| ["-Xclang", flag]),
        );
        compile.arg(self.write(&format!("body.{}", extension[1]), &sorted.text)?);
        let text = self.produce(&mut compile, "body.ll", REMEDY)?;
        Ok((Module::read(&String::from_utf8_lossy(&text)), sorted))
    }

    pub fn library(&self) -> Result<Module, Failure> {
        let mut command = self.command(false, &[])?;
        command.args([
            "-fno-builtin",
            "-fno-exceptions",
            "-fno-math-errno",
            "-fno-unroll-loops",
            self.target.library_macro(),
        ]);
        command
            .args(TO_TEXT)
            .args(["-fno-jump-tables"])
            .arg(self.write("library.cc", wrapper::LIBRARY)?);
        let text = self.run(&mut command, "library.ll")?;
        Ok(Module::read_library(&String::from_utf8_lossy(&text), "library."))
    }

    pub fn optimize(&self, module: &Module, flags: &[String]) -> Result<Module, Failure> {
        let text = self.compile(
            self.clang,
            &module.to_string(),
            flags.iter().map(String::as_str).chain(TO_TEXT),
        )?;
        Ok(Module::read(&String::from_utf8_lossy(&text)))
    }

    /// Gives what `clang` makes of some IR.
    pub fn compile(
        &self,
        clang: &Clang,
        ir: &str,
        flags: impl IntoIterator<Item: Into<OsString>>,
    ) -> Result<Vec<u8>, Failure> {
        let mut command = clang.command();
        command.args(flags.into_iter().map(Into::into)).arg(self.write("step.ll", ir)?);
        self.run(&mut command, "step")
    }

    fn run(&self, command: &mut Command, name: &str) -> Result<Vec<u8>, Failure> {
        const REMEDY: &str = "if that names no tool or target that is missing, this is a fault of hetero-dc or of clang; please report it with the source, and try another --target";
        self.produce(command, name, REMEDY)
    }

    /// Runs a step, and gives the file that it has written.
    fn produce(&self, command: &mut Command, name: &str, remedy: &str) -> Result<Vec<u8>, Failure> {
        let result =
            process::untranslated_output(command.arg("-o").arg(self.scratch.root().join(name)))
                .map_err(cannot_run)?;
        if result.status.success() {
            return Ok(self.scratch.read(name).map_err(no_room)?);
        }
        let messages = String::from_utf8_lossy(&result.stderr).into_owned();
        let lines = messages.lines().take_while(|line| !line.starts_with("PLEASE submit"));
        let lines: Vec<_> = lines.take(MAX_MESSAGE_LINES).collect();
        let (program, path) = (Path::new(command.get_program()).display(), self.path.display());
        let message =
            format!("{program} cannot compile {path} for {} ({})", self.target, result.status);
        let notes = vec![(None, format!("it says:\n{}", lines.join("\n")))];
        let remedy = match messages.contains("'loader_uninitialized'") {
            true => {
                "give an HPVM_GROUP_SHARED variable no initializer, and a type with no constructor; have one thread set it before a barrier"
            }
            false => remedy,
        };
        let error =
            Diagnostic { notes, ..Diagnostic::error(Code::DeviceCode, message) }.remedy(remedy);
        Err(Failure { errors: error.into(), messages })
    }
}
