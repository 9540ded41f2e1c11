//! That hetero-dc sees a program as the user's compiler does, and what it says where it cannot.

mod layouts;
mod libraries;
mod modules;
mod view;

use hpvm_tests::{Build, Flow, GCC, fail, other_gccs, succeed};
use std::{path::Path, process::Command};

/// Those in which the compiler preprocesses the source.
const INFORMED: [Flow; 3] = [Flow::Launcher, Flow::Named, Flow::InPlace];

/// The system's, and then the others.
fn gccs() -> Vec<&'static str> {
    [GCC].into_iter().chain(other_gccs().iter().map(|(_, driver)| driver.as_str())).collect()
}

fn newest_gcc() -> &'static str {
    gccs().last().unwrap()
}

/// With the compiler's default standard.
fn build(compiler: &'static str, flow: Flow) -> Build {
    let mut build = Build::new(compiler, flow, "dclib");
    build.flags.retain(|flag| !flag.starts_with("-std="));
    build
}

/// Exits with 0 if `check` holds for the copy of a `Root` that `fill` has filled.
fn program(types: &str, fill: &str, check: &str) -> String {
    format!(
        "#include <hpvm_dclib.hpp>\n{types}\nint main() {{\n  static Root root;\n  {fill}\n  \
         auto snapshot = hpvm_do_snapshot(&root);\n  \
         [[maybe_unused]] const Root& copy = *use_on_device<Root>(snapshot.buf);\n  \
         return !({check});\n}}\n"
    )
}

fn passes(build: &Build, text: &str) {
    succeed(&mut Command::new(build.program(&[build.write("a.cc", text)])));
}

fn refusal(build: &Build, source: &Path) -> String {
    let (mut command, output) = build.prepare(source);
    let printed = fail(&mut command);
    assert!(build.flow == Flow::InPlace || !output.exists());
    printed
}
