//! Where the project and the tools around it are.

use crate::process::{say_skipped, stdout, succeed};
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

pub const GCC: &str = "g++";
/// `./build.sh` puts the programs of its LLVM first on the `PATH`, under names without a version.
pub const CLANG: &str = "clang++";

/// Why a test that needs these tools cannot run, if so. `scripts/tools.sh` has their names.
pub fn absence(tools: &[&str]) -> Option<String> {
    let known = env::var("HPVM_TEST_TOOLS").ok()?;
    tools.iter().find_map(|tool| {
        let cause = known.lines().find_map(|line| line.strip_prefix(tool)?.strip_prefix('='));
        let cause = cause.unwrap_or_else(|| panic!("add {tool} to this suite in scripts/test.sh"));
        (!cause.is_empty()).then(|| format!("it needs {cause}"))
    })
}

/// Whether these tools are there. If not, says that the test, or this part of it, is skipped.
pub fn has(tools: &[&str]) -> bool {
    absence(tools).inspect(|reason| say_skipped(reason)).is_none()
}

/// Skips the rest of a test, unless these tools are there.
#[macro_export]
macro_rules! needs {
    ($($tool:expr),+) => {
        if !$crate::has(&[$($tool),+]) {
            return;
        }
    };
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the workspace")
}

/// Cargo's folder.
pub fn target() -> &'static Path {
    static TARGET: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = env::current_exe().expect("the test program's path");
        let mut folders = program.ancestors().skip(1).filter(|folder| !folder.ends_with("deps"));
        folders.nth(1).expect("the target folder").into()
    });
    &TARGET
}

/// Where the project is installed. `./build.sh test` has done that for the whole run. Under a
/// plain `cargo test`, each test program brings the quick build up to date.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("HPVM_TEST_PREFIX").map(PathBuf::from).unwrap_or_else(|| {
            let prefix = target().join("test-stage");
            let mut install = Command::new(checkout().join("scripts/install.sh"));
            succeed(install.arg("--quick").arg(&prefix).env("CARGO_TARGET_DIR", target()));
            prefix
        })
    });
    &PREFIX
}

pub fn hetero_dc() -> Command {
    Command::new(prefix().join("bin/hetero-dc"))
}

/// Runs two ranks on this machine alone.
pub fn mpirun() -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "300", "-n", "2"]);
    mpirun.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]);
    // Later versions refuse to be held to the loopback interface.
    if stdout(&succeed(Command::new("mpirun").arg("--version"))).contains(") 4.") {
        mpirun.args(["--mca", "oob_tcp_if_include", "lo"]);
    }
    // It wants a program that would reach other machines, though it has no use for one.
    mpirun.args(["--mca", "plm_rsh_agent", "false"]);
    mpirun
}

/// A path that `scripts/tools.sh` exports.
pub fn toolchain(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; use ./build.sh test"))
}

/// A file or folder of the CUDA toolkit.
pub fn cuda(path: &str) -> PathBuf {
    Path::new(&toolchain("CUDA_PATH")).join(path)
}

pub fn pkg_config(prefix: &Path, arguments: &[&str]) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    let output =
        succeed(command.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).args(arguments));
    shlex::split(&stdout(&output)).expect("well-quoted flags")
}

/// `module`'s headers, without their warnings.
pub fn system_headers(module: &str) -> Vec<String> {
    pkg_config(prefix(), &["--cflags-only-I", module])
        .iter()
        .map(|flag| flag.replacen("-I", "-isystem", 1))
        .collect()
}
