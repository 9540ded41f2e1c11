//! Runs clang for one target.
//!
//! Clang alone can link bitcode in a way that takes only what is reached, so the user's source may
//! hold any amount of code for the host, and no other tool of LLVM's is needed.

use super::{entry, ir::Module, limits, locate::Locator, rewrite, source::Kernels, spir};
use crate::{
    base::diagnostic::{Code, Diagnostic, Diagnostics},
    generate::output,
    toolchain::{
        HEADERS, cuda,
        device::{Clang, Target, Tools, UNOPTIMIZED},
        process::{self, CannotRun},
        query,
        scratch::{Scratch, ScratchError},
    },
};
use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

const LIBRARY: &str = "include/hpvm_dclib/detail/device_library.hpp";
const MAX_MESSAGE_LINES: usize = 40;

pub struct Built {
    pub image: Vec<u8>,
    pub ir: String,
}

pub struct Compilation<'a> {
    kernels: &'a Kernels,
    target: &'a Target,
    tools: &'a Tools,
    flags: &'a [OsString],
    clang: Clang<'a>,
    scratch: Scratch,
    /// The host's, so that the device sees the same standard library.
    system_folders: Vec<PathBuf>,
}

fn no_room(ScratchError(cause): ScratchError) -> Diagnostic {
    Diagnostic::error(Code::Output, format!("cannot use a temporary folder: {cause}"))
        .remedy("make room there, or set TMPDIR")
}

fn cannot_run(error: CannotRun) -> Diagnostic {
    error.diagnostic("install it again")
}

impl<'a> Compilation<'a> {
    pub fn new(
        kernels: &'a Kernels,
        target: &'a Target,
        tools: &'a Tools,
        flags: &'a [OsString],
    ) -> Result<Self, Diagnostic> {
        let scratch = Scratch::new().map_err(no_room)?;
        let own = Self {
            kernels,
            target,
            tools,
            flags,
            clang: Clang { program: &tools.clang, target },
            scratch,
            system_folders: query::system_folders(&tools.clang, flags).map_err(cannot_run)?,
        };
        for (name, text) in HEADERS {
            own.write(&format!("include/{name}"), text)?;
        }
        let include = output::include_line(&kernels.path, None).map_err(|error| {
            Diagnostic::error(
                Code::Input,
                format!("cannot compile {}: {error}", kernels.path.display()),
            )
        })?;
        own.write("body.cc", entry::body(kernels, &include))?;
        own.write("entry.c", entry::entries(kernels, target))?;
        Ok(own)
    }

    pub fn run(&self) -> Result<Built, Diagnostics> {
        let library = self.bitcode("library", "", self.library())?;
        let mut provided = Module::parse(&library).undefined;
        provided.retain(|name| !name.starts_with("__nv_"));
        let linked = self.link("-g0")?;
        if !limits::find(&Module::parse(&linked), &provided, self.target).is_empty() {
            return Err(self.refuse(&linked, &provided));
        }
        let names: Vec<_> =
            self.kernels.manifest.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        let ir = rewrite::finish(&linked, &names, self.target.is_opencl());
        let ir = if self.target.is_opencl() { spir::legalized(&ir) } else { ir };
        let mut command = self.clang.command();
        command.args(UNOPTIMIZED).arg(self.write("image.ll", &ir)?);
        let mut image = self.produce(
            command.args(if self.target.is_opencl() { &["-c", "-emit-llvm"][..] } else { &["-S"] }),
            "image",
        )?;
        if let Some(translator) = &self.tools.translator {
            image = self.produce(
                Command::new(translator).arg("--spirv-max-version=1.2").arg(self.path("image")),
                "image.spv",
            )?;
        }
        Ok(Built { image, ir })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.root().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<PathBuf, Diagnostic> {
        self.scratch.write(name, text).map_err(no_room)
    }

    fn library(&self) -> Command {
        let mut command = self.clang.cxx();
        command.args(["-fno-builtin", "-fno-exceptions"]).arg(self.path(LIBRARY));
        command
    }

    fn body(&self, debug: &str) -> Command {
        let mut command = self.clang.cxx();
        // What can throw is refused later, if a kernel reaches it.
        command.args(["-fexceptions", "-fignore-exceptions", "-ferror-limit=0", debug]);
        command.args([
            "-DHPVM_DC_BUILDS_KERNELS",
            "-DHPVM_DC_KNOWS_ROOTS=2",
            "-DEIGEN_DONT_VECTORIZE",
            "-DEIGEN_NO_DEBUG",
            "-DEIGEN_NO_CPUID",
            "-DEIGEN_OPTIMIZATION_BARRIER(x)=",
            // Above this size a product of fixed matrices would want a buffer.
            "-DEIGEN_CACHEFRIENDLY_PRODUCT_THRESHOLD=1024",
            // The cast gives the pointer its address space.
            "-DEIGEN_ALLOCA(n)=((void*)(short*)__builtin_alloca(n))",
        ]);
        command.args(
            self.kernels.eigen_align.map(|align| format!("-DEIGEN_MAX_STATIC_ALIGN_BYTES={align}")),
        );
        command.args(self.clang.portable(self.flags));
        // With errno, a mathematical function stays a call, which the library then defines.
        command.args([
            "-fmath-errno",
            "-fno-threadsafe-statics",
            "-fno-jump-tables",
            "-U_GLIBCXX_ASSERTIONS",
        ]);
        for folder in self.system_folders.iter().chain([&self.path("include")]) {
            command.arg("-idirafter").arg(folder);
        }
        command.arg(self.path("body.cc"));
        command
    }

    /// Compiles C++ to NAME.bc, and gives its text. It keeps what the names that start with `roots` reach.
    fn bitcode(
        &self,
        name: &str,
        roots: &str,
        mut command: Command,
    ) -> Result<String, Diagnostics> {
        let text = self.produce(&mut command, &format!("{name}.raw.ll"))?;
        let text = rewrite::prune(&String::from_utf8_lossy(&text), roots);
        let text = rewrite::prepare(&text, self.target.is_opencl());
        let source = self.write(&format!("{name}.ll"), &text)?;
        self.produce(
            self.clang.command().args(UNOPTIMIZED).args(["-c", "-emit-llvm"]).arg(source),
            &format!("{name}.bc"),
        )?;
        Ok(text)
    }

    /// The entry points with all that they reach, optimized.
    fn link(&self, debug: &str) -> Result<String, Diagnostics> {
        let body = self.bitcode("body", "hpvm_dc_run_", self.body(debug))?;
        if let Some(error) = limits::long_double(&Module::parse(&body), self.target) {
            return Err(error.into());
        }
        let mut command = self.clang.command();
        command.args(if self.target.is_opencl() {
            ["-x", "cl", "-cl-std=CL2.0"]
        } else {
            ["-x", "c", "-std=c11"]
        });
        command.args(UNOPTIMIZED).args(["-S", "-emit-llvm", "-fno-builtin", debug]);
        let math = cuda::libdevice(self.flags).filter(|_| !self.target.is_opencl());
        for file in [self.path("body.bc"), self.path("library.bc")].into_iter().chain(math) {
            command.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(file);
        }
        let text = self.produce(command.arg(self.path("entry.c")), "linked.ll")?;
        let mut text = String::from_utf8_lossy(&text).into_owned();
        let mut command = self.clang.command();
        command.args([
            "-O2",
            "-S",
            "-emit-llvm",
            "-fno-builtin",
            "-fno-vectorize",
            "-fno-slp-vectorize",
        ]);
        if self.target.is_opencl() {
            text = spir::with_native_widths(&text);
            // A sum in closed form has one bit more than its terms.
            command.args(["-mllvm", "-replexitval=never"]);
        }
        let text = self.produce(command.arg(self.write("linked.ll", text)?), "optimized.ll")?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    /// Compiles again with line tables, to say where the faults are.
    fn refuse(&self, without_lines: &str, provided: &HashSet<&str>) -> Diagnostics {
        let with_lines = self.link("-gline-tables-only").unwrap_or_default();
        let is_library = |file: &Path| {
            let is_known = |part: &OsStr| part == "Eigen" || part == "hpvm_dclib";
            let mut folders =
                self.system_folders.iter().map(PathBuf::as_path).chain([self.scratch.root()]);
            !file.is_file()
                || folders.any(|folder| file.starts_with(folder))
                || file.iter().any(is_known)
        };
        let mut errors = [&with_lines, without_lines].into_iter().map(|text| {
            let module = Module::parse(text);
            let found = limits::find(&module, provided, self.target);
            limits::report(&found, &Locator::new(&module, &is_library), self.target)
        });
        Diagnostics(errors.find(|errors| !errors.is_empty()).unwrap_or_default())
    }

    /// Runs a step, and gives the file that it has written.
    fn produce(&self, command: &mut Command, name: &str) -> Result<Vec<u8>, Diagnostics> {
        let result = process::untranslated_output(command.arg("-o").arg(self.path(name)))
            .map_err(cannot_run)?;
        if result.status.success() {
            return Ok(self.scratch.read(name).map_err(no_room)?);
        }
        let messages = String::from_utf8_lossy(&result.stderr);
        let program = Path::new(command.get_program()).display();
        let lines: Vec<_> = messages
            .lines()
            .take_while(|line| !line.starts_with("PLEASE submit"))
            .take(MAX_MESSAGE_LINES)
            .collect();
        let failure = Diagnostic::error(
            Code::DeviceCode,
            format!(
                "{program} cannot compile {} for {} ({})",
                self.kernels.path.display(),
                self.target,
                result.status
            ),
        );
        let failure = Diagnostic { notes: vec![(None, format!("it says:\n{}", lines.join("\n")))], ..failure }
            .remedy(if name.ends_with(".raw.ll") {
                "the whole file must compile for the device: move the host's intrinsics and assembly, and what is too new for this clang, to another file"
            } else {
                "this is a fault of hetero-dc or of that tool; please report it with the source, and try another --target"
            });
        Err(Diagnostics(self.layout_errors(&messages).unwrap_or_else(|| vec![failure])))
    }

    /// Says the least that explains them: a field before its type, and the user's before a library's.
    fn layout_errors(&self, messages: &str) -> Option<Vec<Diagnostic>> {
        // After an error in the source itself, any check may fail.
        let first = messages.lines().find(|line| line.contains("error: "))?;
        let is_generated =
            |line: &str| line.contains("body.cc:") || !self.kernels.checks.failed(line).is_empty();
        let failed = self.kernels.checks.failed(Some(messages).filter(|_| is_generated(first))?);
        let best = failed.iter().map(|subject| (subject.is_library, !subject.is_field)).min()?;
        let chosen = failed
            .into_iter()
            .filter(|subject| (subject.is_library, !subject.is_field) == best)
            .take(3);
        let mut errors: Vec<_> = chosen
            .map(|subject| {
                limits::layout_differs(&subject.name, self.target).at(subject.location.clone())
            })
            .collect();
        errors.dedup();
        Some(errors)
    }
}
