//! Builds a program the ways that users do.

use crate::{
    cache::Cache,
    process::{assert_succeeded, run, stderr},
    tools::{CLANG, GCC, checkout, hetero_dc, pkg_config, prefix, toolchain},
};
use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};
use tempfile::TempDir;

pub const WARNINGS: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// hetero-dc reads the source, and knows nothing of the compiler.
    Source,
    /// hetero-dc reads the source, with `--compiler`.
    Named,
    /// hetero-dc runs the compiler.
    Launcher,
    /// hetero-dc rewrites the preprocessor's output, and gets no flags.
    InPlace,
}

/// Each g++ that is tested besides the system's, oldest first, with its major version.
pub fn other_gccs() -> &'static [(u32, String)] {
    static ALL: LazyLock<Vec<(u32, String)>> = LazyLock::new(|| {
        let drivers = env::var("HPVM_TEST_GCCS").unwrap_or_default();
        let with_version = |driver: &str| {
            let folder = Path::new(driver).ancestors().nth(2)?.file_name()?.to_str()?;
            Some((folder.strip_prefix("gcc")?.parse().ok()?, driver.into()))
        };
        let drivers = drivers.split_terminator(':');
        drivers.map(|driver| with_version(driver).expect("a g++ in gccN/bin")).collect()
    });
    &ALL
}

/// One way of building, in a folder of its own.
pub struct Build {
    pub compiler: &'static str,
    pub flow: Flow,
    pub flags: Vec<String>,
    /// What only hetero-dc is told.
    pub parser_flags: Vec<String>,
    pub libraries: Vec<String>,
    /// The code of the warnings that hetero-dc is to give. Without one, it must print nothing.
    pub expected_warning: Option<String>,
    pub folder: TempDir,
    cache: Option<Cache>,
}

impl Build {
    /// `module` is the pkg-config module to build with.
    pub fn new(compiler: &'static str, flow: Flow, module: &str) -> Self {
        let mut flags = pkg_config(prefix(), &["--cflags", module]);
        flags.extend(["-std=c++17".into(), "-pthread".into()]);
        flags.push(format!("-I{}", checkout().join("tests/support").display()));
        let libraries = pkg_config(prefix(), &["--libs", module]);
        Self {
            compiler,
            flow,
            flags,
            parser_flags: Vec::new(),
            libraries,
            expected_warning: None,
            folder: TempDir::new().expect("a temporary folder"),
            cache: Some(Cache::shared()),
        }
    }

    /// For a test whose subject is the building itself: every step runs, just as it is given.
    pub fn uncached(self) -> Self {
        Self { cache: None, ..self }
    }

    /// The same build with the C compiler of the same family.
    pub fn for_c(mut self) -> Self {
        let name = self.compiler.replace(CLANG, "clang").replace(GCC, "gcc");
        self.compiler = name.leak();
        self.with(["-std=c11"]).without("-std=c++17")
    }

    /// The same build with libstdc++ 16, and with g++ 16 in place of the system's.
    pub fn for_gcc16(mut self) -> Self {
        static COMPILER: LazyLock<String> = LazyLock::new(|| toolchain("HPVM_TEST_GCC16"));
        let folder = toolchain("HPVM_TEST_GCC16_FOLDER");
        let headers = format!("--gcc-install-dir={folder}");
        if self.compiler == GCC {
            self.compiler = &COMPILER;
            self.parser_flags.extend((self.flow == Flow::Source).then_some(headers));
        } else {
            self.flags.push(headers);
            self.libraries.push(format!("-Wl,-rpath,{folder}"));
        }
        self
    }

    fn without(mut self, flag: &str) -> Self {
        self.flags.retain(|other| other != flag);
        self
    }

    fn is_c(&self) -> bool {
        !self.compiler.contains("++")
    }

    pub fn with(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a new folder");
        fs::write(&path, text).expect("a new file");
        path
    }

    pub fn compiler(&self) -> Command {
        let mut command = Command::new(self.compiler);
        command.args(&self.flags);
        command
    }

    /// Runs a compiler or hetero-dc, which must succeed, unless the cache has its result. It must
    /// write only into this build's folder.
    pub fn step(&self, command: &mut Command) -> Output {
        let output = self.try_step(command, |output| output.status.success());
        assert_succeeded(command, output)
    }

    /// Only an expected outcome is kept, since any other may be an accident, such as a full disk.
    pub fn try_step(&self, command: &mut Command, is_expected: impl Fn(&Output) -> bool) -> Output {
        match &self.cache {
            Some(cache) => cache.run(command, self.folder.path(), is_expected),
            None => run(command),
        }
    }

    /// Does what comes before hetero-dc. Gives the command to run next, and the file it makes.
    pub fn prepare(&self, source: &Path) -> (Command, PathBuf) {
        let mut name = source.file_stem().expect("a file").to_owned();
        name.push(if self.is_c() { ".deepcopy.c" } else { ".deepcopy.cc" });
        let (mut command, mut generated) = (hetero_dc(), self.path(name));
        match self.flow {
            Flow::Source => {
                command.arg(source).arg("-o").arg(&generated).arg("--").args(&self.flags);
                command.args(&self.parser_flags)
            }
            Flow::Named => {
                command.arg(source).args(["--compiler", self.compiler, "-o"]).arg(&generated);
                command.arg("--").args(&self.flags)
            }
            Flow::Launcher => {
                generated.set_extension("o");
                command.args(["launch", self.compiler]).args(WARNINGS).args(&self.flags);
                command.arg("-c").arg(source).arg("-o").arg(&generated)
            }
            Flow::InPlace => {
                self.step(self.compiler().arg("-E").arg(source).arg("-o").arg(&generated));
                command.arg(&generated)
            }
        };
        (command, generated)
    }

    pub fn generate(&self, source: &Path) -> PathBuf {
        let (mut command, generated) = self.prepare(source);
        let printed = stderr(&self.step(&mut command));
        match &self.expected_warning {
            Some(code) => {
                let count = printed.matches(&format!("[{code}]")).count();
                assert!(count > 0 && count == printed.matches(": warning: ").count(), "{printed}");
            }
            None => assert_eq!(printed, ""),
        }
        generated
    }

    /// The compiler, set up for hetero-dc's output, with warnings as errors.
    fn strict_compiler(&self) -> Command {
        let mut command = Command::new(self.compiler);
        command.args(WARNINGS).args(&self.flags);
        if self.flow == Flow::InPlace {
            // Told nothing, compilers warn about their own line markers.
            command.args(["-x", if self.is_c() { "cpp-output" } else { "c++-cpp-output" }]);
            if self.compiler.starts_with("clang") {
                command.args(["-Qunused-arguments", "-Wno-gnu-line-marker"]);
            }
        }
        command
    }

    /// The command that builds `program` from hetero-dc's output in one go.
    pub fn link(&self, generated: &[impl AsRef<OsStr>], program: &Path) -> Command {
        let mut command = self.strict_compiler();
        command.args(generated).arg("-o").arg(program).args(&self.libraries);
        command
    }

    pub fn object(&self, source: &Path) -> PathBuf {
        let generated = self.generate(source);
        if self.flow == Flow::Launcher {
            return generated;
        }
        let object = generated.with_extension("o");
        self.step(self.strict_compiler().arg("-c").arg(generated).arg("-o").arg(&object));
        object
    }

    /// Linking is a step of its own, so that a change in libdclib repeats only that.
    pub fn program(&self, sources: &[PathBuf]) -> PathBuf {
        let objects: Vec<_> = sources.iter().map(|source| self.object(source)).collect();
        let program = objects[0].with_extension("");
        self.step(self.compiler().args(objects).arg("-o").arg(&program).args(&self.libraries));
        program
    }
}
