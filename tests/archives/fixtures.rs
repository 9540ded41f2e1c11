//! The sources beside this file, built once by each compiler, and the links that use them.

use hpvm_tests::{CLANG, Cache, GCC, checkout, cuda, hetero_dc, stderr, stdout, succeed};
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};
use tempfile::TempDir;

/// The first five are the members of `libkernels.a`.
const SOURCES: [&str; 7] =
    ["unused", "kernel", "template", "variables", "launcher", "helper", "main"];
const CLANG_FLAGS: [&str; 4] =
    ["-fgpu-rdc", "--offload-new-driver", "--offload-arch=sm_90", "-Wno-unknown-cuda-version"];

/// What `main.cu` needs: directly, through device code, and through that member's host code.
pub const USED: [&str; 6] =
    ["scale", "fill", "counter", "factor", "helper_calls", "private_kernel"];
pub const UNUSED: [&str; 2] = ["unused_kernel", "unused_variable"];

pub static NVCC: LazyLock<Fixture> = LazyLock::new(|| {
    Fixture::build("nvcc", cuda("bin/nvcc"), &["-rdc=true", "-arch=sm_90"], &SOURCES)
});
pub static CLANG_22: LazyLock<Fixture> =
    LazyLock::new(|| clang("22", CLANG, &[], &["main", "launcher"]));

pub fn source(name: &str) -> PathBuf {
    checkout().join("tests/archives").join(name)
}

pub fn prelude() -> [PathBuf; 3] {
    ["-nocudainc".into(), "-include".into(), source("prelude.cuh")]
}

pub fn clang(name: &str, compiler: &str, flags: &[&str], with_headers: &[&str]) -> Fixture {
    clang_with(&cuda(""), name, compiler, flags, with_headers)
}

pub fn clang_with(
    toolkit: &Path,
    name: &str,
    compiler: &str,
    flags: &[&str],
    with_headers: &[&str],
) -> Fixture {
    let path = format!("--cuda-path={}", toolkit.display());
    let flags = [&CLANG_FLAGS[..], &[&path], flags].concat();
    let libraries = vec![format!("-L{}", toolkit.join("lib64").display()), "-lcudart".into()];
    Fixture { libraries, ..Fixture::build(name, compiler.into(), &flags, with_headers) }
}

/// A folder with an object for each source, `libhelper.a`, and the rest in `libkernels.a`.
pub struct Fixture {
    pub folder: PathBuf,
    pub compiler: PathBuf,
    pub flags: Vec<String>,
    pub libraries: Vec<String>,
}

impl Fixture {
    /// The sources in `with_headers` get the toolkit's headers, and the others the prelude.
    fn build(name: &str, compiler: PathBuf, flags: &[&str], with_headers: &[&str]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("archives").join(name);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        let fixture = Self { folder, compiler, flags, libraries: Vec::new() };
        for name in SOURCES {
            let mut compile = fixture.compiler();
            compile.args((!with_headers.contains(&name)).then(prelude).into_iter().flatten());
            Cache::shared()
                .succeed(compile.arg("-c").arg(source(&format!("{name}.cu"))), &fixture.folder);
        }
        succeed(fixture.tool(GCC).arg("-c").arg(source("plain.cc")));
        // Only LLVM's own indexes objects from `-flto` without a plugin.
        let ar = if fixture.flags.contains(&"-flto".into()) { "llvm-ar" } else { "ar" };
        let members = SOURCES[..5].iter().map(|name| format!("{name}.o"));
        succeed(fixture.tool(ar).args(["rcs", "libkernels.a"]).args(members));
        succeed(fixture.tool(ar).args(["rcs", "libhelper.a", "helper.o"]));
        fixture
    }

    pub fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder);
        command
    }

    pub fn compiler(&self) -> Command {
        let mut command = self.tool(&self.compiler);
        command.args(&self.flags);
        command
    }

    /// `hetero-dc link`, up to the compiler's flags. Its temporary files go to `work`.
    pub fn start(&self, work: &TempDir) -> Command {
        let mut command = hetero_dc();
        command.current_dir(&self.folder).env("TMPDIR", work.path());
        command.arg("link").arg(&self.compiler).args(&self.flags);
        command
    }

    /// Links with no message and no file left over, and gives the program's device symbols.
    #[track_caller]
    pub fn link(&self, arguments: &[impl AsRef<OsStr>]) -> String {
        let work = TempDir::new().unwrap();
        let program = work.path().join("program");
        let mut command = self.start(&work);
        let output = succeed(command.args(arguments).args(&self.libraries).arg("-o").arg(&program));
        assert_eq!((stderr(&output), output.stdout.len()), (String::new(), 0));
        assert_eq!(fs::read_dir(&work).unwrap().count(), 1);
        dump("-symbols", &program)
    }
}

pub fn dump(option: &str, file: &Path) -> String {
    let output = hpvm_tests::run(Command::new(cuda("bin/cuobjdump")).arg(option).arg(file));
    stderr(&output) + &stdout(&output)
}

/// Of all the fixtures' device symbols, just `expected` are defined.
#[track_caller]
pub fn assert_defines(symbols: &str, expected: &[&str]) {
    let is_defined = |name: &&str| {
        let mut definitions =
            symbols.lines().filter(|line| line.starts_with("STT_") && !line.contains(" U "));
        definitions.any(|line| line.contains(name))
    };
    let defined: Vec<_> = USED.into_iter().chain(UNUSED).filter(is_defined).collect();
    assert_eq!(defined, expected, "{symbols}");
}
