//! Output that no longer fits its source does not build.

use hpvm_tests::{Build, CLANG, Flow, GCC, assert_has, fail, succeed};
use std::{path::Path, process::Command};

const TYPES: &str = "struct Pair { int* first; long second; int third; };";

/// Exits with 0 if a snapshot of `Pair` is deep.
fn program(types: &str) -> String {
    format!(
        "#include \"hpvm_dclib.hpp\"\n{types}\nint main() {{\n  Pair pair{{}};\n  \
         pair.first = hpvm_new<int>(7);\n  auto snapshot = hpvm_do_snapshot(&pair);\n  \
         *pair.first = 0;\n  return *use_on_device<Pair>(snapshot.buf)->first - 7;\n}}\n"
    )
}

fn build_and_run(build: &Build, generated: &Path) {
    let program = build.path("program");
    succeed(&mut build.link(&[generated], &program));
    succeed(&mut Command::new(program));
}

#[test]
fn stale_output_fails_the_build_readably() {
    let hook = "template <> void hpvm_snapshot_custom<Pair>(HpvmBuf&, Pair*, Pair*) {}";
    let edits = [
        "struct Pair { int* first; long second; int third; long added; };",
        "struct Pair { int* first; long second; int third; int in_padding; };",
        "struct Pair { int* first; long* second; int third; };",
        "struct Pair { long second; int* first; int third; };",
        &format!("{TYPES}\n{hook}"),
        &format!("{TYPES}\nauto new_root(long& number) {{ return hpvm_do_snapshot(&number); }}"),
    ];
    for compiler in [GCC, CLANG] {
        let build = Build::new(compiler, Flow::Source, "dclib").uncached();
        let generated = build.generate(&build.write("a.cc", program(TYPES)));
        for edit in edits {
            build.write("a.cc", program(edit));
            let printed = fail(&mut build.link(&[&generated], &build.path("a")));
            assert_has(&printed.replace(['_', '-'], " "), &["stale", "run hetero dc again"]);
        }
    }
}

#[test]
fn stale_or_missing_output_fails_a_c_build_readably() {
    let source = |types: &str, root: &str, more: &str| {
        format!(
            "#include <hpvm_dclib.h>\n{types}\nstruct Other {{ long a[3]; }};\nint main(void) {{ static {root} root; {more} return !hpvm_do_snapshot(&root); }}\n"
        )
    };
    let edits = [
        source(
            "struct Pair { int* first; long second; int third; int in_padding; };",
            "struct Pair",
            "",
        ),
        source("struct Pair { int* first; long* second; int third; };", "struct Pair", ""),
        source(TYPES, "struct Other", ""),
        source(TYPES, "struct Pair", "hpvm_do_snapshot(&root);"),
    ];
    for compiler in [GCC, CLANG] {
        let build = Build::new(compiler, Flow::Source, "dclib").uncached().for_c();
        let original = build.write("a.c", source(TYPES, "struct Pair", ""));
        let unprocessed = fail(
            build.compiler().arg(&original).arg("-o").arg(build.path("a")).args(&build.libraries),
        );
        assert_has(&unprocessed, &["run_hetero_dc_on_this_file"]);
        let generated = build.generate(&original);
        build_and_run(&build, &generated);
        for edit in &edits {
            build.write("a.c", edit);
            let printed = fail(build.compiler().arg("-fsyntax-only").arg(&generated));
            assert_has(&printed.replace(['_', '-'], " "), &["stale", "hetero dc"]);
        }
    }
}
