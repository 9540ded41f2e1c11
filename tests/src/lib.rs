//! Builds C++ programs the ways that users do, against an installed copy of the project.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::OnceLock,
};
use tempfile::TempDir;

pub const GCC: &str = "g++";
pub const CLANG: &str = "clang++-22";
pub const WARNINGS: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the workspace")
}

/// Where `build.sh install` has put the project, once for each test program.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let program = env::current_exe().expect("the test program's path");
        let prefix = program.ancestors().nth(3).expect("the target folder").join("stage");
        succeed(Command::new(checkout().join("build.sh")).arg("install").arg(&prefix));
        prefix
    })
}

pub fn hetero_dc() -> Command {
    Command::new(prefix().join("bin/hetero-dc"))
}

/// Runs two ranks on this machine alone.
pub fn mpirun() -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "300", "-n", "2"]);
    mpirun.args([
        "--mca",
        "pml",
        "ob1",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ]);
    mpirun.args(["--mca", "plm", "isolated"]);
    mpirun
}

/// A file or folder of the CUDA toolkit.
pub fn cuda(path: &str) -> PathBuf {
    Path::new(&env::var_os("CUDA_PATH").expect("CUDA_PATH; use ./build.sh test")).join(path)
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn pkg_config(prefix: &Path, arguments: &[&str]) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    let output =
        succeed(command.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).args(arguments));
    shlex::split(&stdout(&output)).expect("well-quoted flags")
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub fn run(command: &mut Command) -> Output {
    let output = command.stdin(Stdio::null()).output();
    output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; use ./build.sh test"))
}

pub fn succeed(command: &mut Command) -> Output {
    let output = run(command);
    let stdout = stdout(&output);
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{}", output.status, stderr(&output));
    output
}

/// Gives what it printed on stderr.
pub fn fail(command: &mut Command) -> String {
    let output = run(command);
    assert_eq!(output.status.code(), Some(1), "{command:?}\n{}", stderr(&output));
    stderr(&output)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// hetero-dc reads the source.
    Source,
    /// hetero-dc rewrites the preprocessor's output, and gets no flags.
    InPlace,
}

/// One way of building, in a folder of its own.
pub struct Build {
    pub compiler: &'static str,
    pub flow: Flow,
    pub flags: Vec<String>,
    pub libraries: Vec<String>,
    pub folder: TempDir,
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
            libraries,
            folder: TempDir::new().expect("a temporary folder"),
        }
    }

    /// The same build with the C compiler of the same family.
    pub fn for_c(mut self) -> Self {
        self.compiler = if self.compiler == GCC { "gcc" } else { "clang-22" };
        self.with(["-std=c11"]).without("-std=c++17")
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

    /// Does what comes before hetero-dc. Gives the command to run next, and the file it makes.
    pub fn prepare(&self, source: &Path) -> (Command, PathBuf) {
        let mut name = source.file_stem().expect("a file").to_owned();
        name.push(if self.is_c() { ".deepcopy.c" } else { ".deepcopy.cc" });
        let (mut command, generated) = (hetero_dc(), self.path(name));
        match self.flow {
            Flow::Source => {
                command.arg(source).arg("-o").arg(&generated).arg("--").args(&self.flags)
            }
            Flow::InPlace => {
                succeed(self.compiler().arg("-E").arg(source).arg("-o").arg(&generated));
                command.arg(&generated)
            }
        };
        (command, generated)
    }

    pub fn generate(&self, source: &Path) -> PathBuf {
        let (mut command, generated) = self.prepare(source);
        assert_eq!(stderr(&succeed(&mut command)), "");
        generated
    }

    /// The command that builds `program` from hetero-dc's output, with warnings as errors.
    pub fn link(&self, generated: &[impl AsRef<OsStr>], program: &Path) -> Command {
        let mut command = Command::new(self.compiler);
        command.args(WARNINGS).args(&self.flags);
        if self.flow == Flow::InPlace {
            // Told nothing, compilers warn about their own line markers.
            command.args(["-x", if self.is_c() { "cpp-output" } else { "c++-cpp-output" }]);
            command.args(
                (self.compiler.starts_with("clang"))
                    .then_some(["-Qunused-arguments", "-Wno-gnu-line-marker"])
                    .iter()
                    .flatten(),
            );
        }
        command.args(generated).arg("-o").arg(program).args(&self.libraries);
        command
    }

    pub fn program(&self, sources: &[PathBuf]) -> PathBuf {
        let generated: Vec<_> = sources.iter().map(|source| self.generate(source)).collect();
        let program = generated[0].with_extension("");
        succeed(&mut self.link(&generated, &program));
        program
    }
}
