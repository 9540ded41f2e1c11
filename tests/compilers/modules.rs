//! C++20 modules.

use crate::{build, program, refusal};
use hpvm_tests::{Build, CLANG, Flow, assert_has, fail, hetero_dc, needs, succeed, toolchain};
use std::process::Command;

const ROOT: &str = "struct Root { int* value; };";

fn module(body: &str) -> String {
    format!("module;\n#include <hpvm_dclib.hpp>\nexport module parts;\n{ROOT}\n{body}\n")
}

fn launch(build: &Build, source: &str) -> Command {
    let mut command = hetero_dc();
    command.args(["launch", build.compiler]).args(&build.flags).args(["-c", source]);
    command.current_dir(&build.folder);
    command
}

/// `to_export` makes the compiler keep a module's interface, and `to_import` find it.
fn check(compiler: &'static str, flags: &[&str], to_export: &[&str], to_import: &[&str]) -> Build {
    let build = build(compiler, Flow::Launcher).with(flags.iter().copied());
    let refused = ["[DC022]", "an ordinary source file that has no `import`"];
    for name in ["parts.cc", "parts.cppm"] {
        build.write(
            name,
            module("export auto take(Root& root) { return hpvm_do_snapshot(&root); }"),
        );
        let printed = fail(launch(&build, name).args(to_export));
        assert_has(&printed, &[name, "module unit", refused[0], refused[1]]);
        assert!(!build.path("parts.o").exists());
    }
    let by_hand = crate::build(compiler, Flow::Source).with(["-std=c++20"]);
    assert_has(&refusal(&by_hand, &build.path("parts.cc")), &refused);

    build.write("parts.cppm", module("export int* seven() { return hpvm_new<int>(7); }"));
    succeed(launch(&build, "parts.cppm").args(to_export));
    let both =
        program(&format!("import parts;\n{ROOT}"), "root.value = seven();", "*copy.value == 7");
    build.write("both.cc", both);

    // The remedy works.
    build.write("imports.cc", "import parts;\nint* get() { return seven(); }\n");
    succeed(launch(&build, "imports.cc").args(to_import));
    let main = program(&format!("int* get();\n{ROOT}"), "root.value = get();", "*copy.value == 7");
    build.write("main.cc", main);
    succeed(launch(&build, "main.cc").args(to_import));
    link_and_run(&build, &["main.o", "imports.o", "parts.o"]);
    build
}

fn link_and_run(build: &Build, objects: &[&str]) {
    succeed(build.compiler().args(objects).args(&build.libraries).current_dir(&build.folder));
    succeed(&mut Command::new(build.path("a.out")));
}

#[test]
fn gccs_modules_build_beside_the_files_that_take_snapshots() {
    needs!("gcc16");
    let build = check(toolchain("HPVM_TEST_GCC16").leak(), &["-std=c++20", "-fmodules"], &[], &[]);
    let printed = fail(&mut launch(&build, "both.cc"));
    assert_has(&printed, &["both.cc:2:", "[DC022]", "that has no `import`"]);
}

#[test]
fn clangs_modules_can_also_be_imported_by_those_files() {
    let to_import = "-fprebuilt-module-path=.";
    let build = check(CLANG, &["-std=c++20"], &["-fmodule-output=parts.pcm"], &[to_import]);
    succeed(launch(&build, "both.cc").arg(to_import));
    link_and_run(&build, &["both.o", "parts.o"]);

    build.write("parts.pcm", "of another version");
    let mut by_hand = hetero_dc();
    by_hand.args(["both.cc", "--", "-std=c++20", to_import]).current_dir(&build.folder);
    assert_has(&fail(&mut by_hand), &["both.cc:", "[DC022]", "its own version"]);
}
