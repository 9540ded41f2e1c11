//! A user's folder, outside the checkout.

use hpvm_tests::{assert_has, prefix, run, stderr, stdout, succeed};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub const PAIR: &str = "#pragma once\nstruct Pair { int* first; long second; };\n";

/// Exits with 0 if a snapshot of a `Pair` is deep.
pub const APP: &str = "#include <hpvm_dclib.hpp>\n#include \"pair.h\"\n\
    int main() {\n  Pair pair{hpvm_new<int>(7), 1};\n  auto snapshot = hpvm_do_snapshot(&pair);\n  \
    *pair.first = 0;\n  return *use_on_device<Pair>(snapshot.buf)->first - 7;\n}\n";

pub const C_APP: &str = "#include <hpvm_dclib.h>\n#include \"pair.h\"\n\
    int main(void) {\n  struct Pair pair = {hpvm_calloc(1, sizeof(int)), 1};\n  \
    HpvmBuf* buf = hpvm_do_snapshot(&pair);\n  *pair.first = 7;\n  \
    return *use_on_device(struct Pair, buf)->first;\n}\n";

pub struct Project {
    pub folder: TempDir,
    /// The installation that its commands find.
    pub prefix: PathBuf,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let own = Self { folder: TempDir::new().unwrap(), prefix: prefix().into() };
        files.iter().for_each(|(name, text)| own.write(name, text));
        own
    }

    pub fn with_app() -> Self {
        Self::new(&[("pair.h", PAIR), ("app.cc", APP)])
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    /// In the script, `cflags` and `libs` are arrays of what pkg-config gives for dclib.
    pub fn command(&self, script: &str) -> Command {
        let path = env::var_os("PATH").unwrap();
        let folders = [self.prefix.join("bin")].into_iter().chain(env::split_paths(&path));
        let mut command = Command::new("bash");
        let flags = "read -a cflags < <(pkg-config --cflags dclib 2>/dev/null); \
                     read -a libs < <(pkg-config --libs dclib 2>/dev/null)";
        command
            .args(["-c", &format!("{flags}; set -eo pipefail; {script}")])
            .current_dir(&self.folder);
        command
            .env("PATH", env::join_paths(folders).unwrap())
            .env("CCACHE_DIR", self.path("ccache"));
        command
            .env("PKG_CONFIG_PATH", self.prefix.join("lib/pkgconfig"))
            .env("CMAKE_PREFIX_PATH", &self.prefix);
        // cargo has put its own folders there, and its jobserver is not this make's.
        command.env_remove("LD_LIBRARY_PATH").env_remove("MAKEFLAGS").env("LC_ALL", "C.UTF-8");
        command
    }

    /// Gives its stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        stdout(&succeed(&mut self.command(script)))
    }

    /// Gives its exit status and its stderr.
    pub fn outcome(&self, script: &str) -> (Option<i32>, String) {
        let output = run(&mut self.command(script));
        (output.status.code(), stderr(&output))
    }

    #[track_caller]
    pub fn refuses(&self, script: &str, parts: &[&str]) {
        let (status, printed) = self.outcome(script);
        assert_eq!(status, Some(1), "{printed}");
        assert_has(&printed, parts);
    }
}
