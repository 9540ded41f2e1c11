//! A small program, for the tests whose subject is how it is built.

use crate::{build::Build, process::succeed};
use std::{path::Path, process::Command};

pub const TYPES: &str = "struct Pair { int* first; long second; int third; };";

/// Exits with 0 if a snapshot of `Pair` is deep.
pub fn program(types: &str) -> String {
    format!(
        "#include \"hpvm_dclib.hpp\"\n{types}\nint main() {{\n  Pair pair{{}};\n  \
         pair.first = hpvm_new<int>(7);\n  auto snapshot = hpvm_do_snapshot(&pair);\n  \
         *pair.first = 0;\n  return *use_on_device<Pair>(snapshot.buf)->first - 7;\n}}\n"
    )
}

pub fn build_and_run(build: &Build, generated: &Path) {
    let program = build.path("program");
    succeed(&mut build.link(&[generated], &program));
    succeed(&mut Command::new(program));
}
