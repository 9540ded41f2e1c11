//! Layouts for other machines.

use crate::project::{APP, Project};
use hpvm_tests::{assert_has, checkout, needs};

/// Its layout differs between x86-64 and AArch64, where an unnamed bit-field adds alignment.
const PAIR: &str = "#include <string>\nstruct Odd { char a; int : 0; char b; };\n\
    struct Pair { int* first; long second; Odd odd[3]; char last; std::string name; };\n";

#[test]
fn layouts_are_the_targets_in_each_flow() {
    needs!("aarch64");
    let project = Project::new(&[("pair.h", PAIR), ("app.cc", APP)]);
    let folder = "/usr/aarch64-linux-gnu/include";
    let library = project.sh(&format!("printf '%s\\n' {folder}/c++/* | sort -V | tail -n 1"));
    let library = library.trim();
    let headers = format!(
        "-nostdinc++ -isystem{library} -isystem{library}/aarch64-linux-gnu -isystem{folder} \"${{cflags[@]}}\""
    );
    let cross = format!("clang++ --target=aarch64-linux-gnu {headers}");
    project.refuses(
        &format!("hetero-dc app.cc && {cross} -c app.deepcopy.cc"),
        &["static assertion failed"],
    );
    project.sh(&format!(
        "hetero-dc app.cc --target aarch64-linux-gnu -- {headers} && {cross} -c app.deepcopy.cc"
    ));
    project.sh(&format!("{cross} -E app.cc -o app.ii && hetero-dc app.ii && {cross} -w -c app.ii"));
    assert_has(
        &project.sh(&format!("hetero-dc launch {cross} -c app.cc && readelf -h app.o")),
        &["AArch64"],
    );
}

#[test]
fn a_target_that_cannot_hold_the_format_is_refused() {
    let source = "void* run_hetero_dc_on_this_file(int);\nextern int* hetero_dc_run_again_if_stale_write_0;\n";
    let project = Project::new(&[("app.c", source)]);
    for (target, cause) in [
        ("i686-linux-gnu", "not 64-bit"),
        ("s390x-linux-gnu", "big-endian"),
        ("x86_64-windows-msvc", "Microsoft"),
    ] {
        project.refuses(&format!("hetero-dc app.c --target {target}"), &[cause, "[DC008]"]);
    }
    // Its missing headers are not the cause.
    project.write("app.cc", "#include <absent>\n");
    project.refuses("hetero-dc app.cc -- -m32", &["not 64-bit", "[DC008]"]);
    // A file without a snapshot passes, also if only a later standard parses it.
    project.write("plain.cc", "template <class> concept Any = true;\n");
    project.sh("g++ -m32 -E plain.cc -o plain.ii && hetero-dc plain.ii -- -m32");
}

#[test]
fn a_target_without_headers_asks_for_them() {
    let project = Project::new(&[("app.cc", "#include <absent>\n")]);
    project.refuses(
        "hetero-dc app.cc --target riscv64-linux-gnu",
        &["'absent' file not found", "cross compiler for riscv64", "--sysroot"],
    );
    project.refuses("hetero-dc app.cc", &["'absent' file not found", "help: pass the flags"]);
}

#[test]
fn a_snapshot_of_another_abi_is_refused_by_name() {
    let project = Project::new(&[]);
    let source = checkout().join("tests/storage/machines.c");
    let build = |flags: &str| {
        format!(
            "hetero-dc launch gcc {flags} '{}' \"${{cflags[@]}}\" \"${{libs[@]}}\"",
            source.display()
        )
    };
    let load = |kind: &str| {
        format!(
            "./a.out load {kind} '{}'/{kind}-aarch64.hpvm",
            checkout().join("tests/golden/format-1").display()
        )
    };
    project.sh(&format!("{} && {}", build(""), load("numbers")));
    project.refuses(
        &load("text"),
        &["another ABI: its `char` is 8-bit and unsigned", "-fsigned-char"],
    );
    project.refuses(
        &load("wide"),
        &["another ABI: its `long double` is in IEEE quadruple precision", "x87"],
    );
    project.sh(&format!(
        "{} && {} && {}",
        build("-funsigned-char -mlong-double-128"),
        load("text"),
        load("wide")
    ));
}
