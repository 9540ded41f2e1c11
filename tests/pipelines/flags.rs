//! Where `hetero-dc` gets a file's flags, and what it makes of them.

use crate::project::{APP, PAIR, Project};
use hpvm_tests::assert_has;
use hpvm_tests::needs;
use serde_json::json;

/// It compiles only with `-DWIDE`, and its layout depends on `-fshort-enums`.
fn with_picky_header(folder: &str) -> Project {
    let header = PAIR.replace("long second;", "WIDE second; enum { one } tags[8];");
    Project::new(&[
        (&format!("{folder}/pair.h"), &header),
        ("src/app.cc", APP),
        ("build/.keep", ""),
    ])
}

const FINISH: &str =
    "g++ -DWIDE=long -fshort-enums -Iinclude out.cc \"${cflags[@]}\" \"${libs[@]}\" && ./a.out";

#[test]
fn flags_come_from_a_compilation_database() {
    let project = with_picky_header("include");
    let entry = json!({"directory": project.path("build"), "file": "../src/app.cc"});
    let with = |key: &str, value| {
        let mut own = entry.clone();
        own[key] = value;
        own
    };
    let command = with(
        "command",
        json!("ccache g++ \"-DWIDE=long int\" -I../include @more -MD -o app.o -c ../src/app.cc"),
    );
    let arguments = with(
        "arguments",
        json!(["c++", "-DWIDE=long", "-I", "../include", "-fshort-enums", "../src/app.cc"]),
    );
    project.write("build/more", "-fshort-enums");
    let generate = "hetero-dc src/app.cc -p build -o out.cc --depfile out.d";
    for entry in [&command, &arguments] {
        project.write("build/compile_commands.json", json!([entry]).to_string());
        assert_eq!(
            project.outcome(&format!("rm -f out.cc; {generate} && {FINISH}")),
            (Some(0), String::new())
        );
    }
    assert_has(
        &project.read("out.d"),
        &["out.cc: /", &project.path("include/pair.h").display().to_string()],
    );
    assert_has(
        &project.sh("hetero-dc explain src/app.cc -p build/compile_commands.json"),
        &["first: int *"],
    );

    project.write("build/compile_commands.json", json!([command]).to_string());
    project.write("own", "-DOWN");
    assert_has(
        &project.sh("hetero-dc src/app.cc -p build --depfile out.d -- @own; sed 's/^/^/' out.d"),
        &["^src/app.deepcopy.cc: ", "/build/compile_commands.json:", "/build/more:", "/own:"],
    );

    project.write("build/compile_commands.json", json!([command, arguments]).to_string());
    assert_has(&project.outcome(generate).1, &["warning: ", "several sets of flags"]);
    for (text, cause) in [("[]", "no command for"), ("[{", "EOF")] {
        project.write("build/compile_commands.json", text);
        project.refuses(generate, &[cause, "[DC020]", "help:"]);
    }
    project.refuses(
        "hetero-dc src/app.cc -p src",
        &["src/compile_commands.json", "CMAKE_EXPORT_COMPILE_COMMANDS"],
    );
}

#[test]
fn response_files_and_gccs_own_flags_are_taken_but_no_layout_flag_is_dropped() {
    let project = with_picky_header("include");
    project.write("inner", "\u{feff}-fshort-enums\r\n'-DWIDE=long int'");
    project.write("flags", "-Iinclude @inner -fconserve-stack -fno-gnu-unique -mindirect-branch=thunk -flto=auto \
         -fsanitize=bounds-strict --param max-inline-insns-single=9 -Wlogical-op -Werror -gstatement-frontiers -fprofile-update=atomic");
    project.write("all", "src/app.cc -o out.cc -- @flags");
    project.sh(&format!("hetero-dc @all && {FINISH}"));
    project.refuses("hetero-dc @all @absent", &["absent", "[DC001]"]);
    for flag in ["-fsso-struct=big-endian", "-funsigned-bitfields", "-mlong-double-7"] {
        project.refuses(&format!("hetero-dc @all {flag}"), &[flag, "changes layouts", "[DC020]"]);
    }
}

#[test]
fn a_flag_that_keeps_libclang_from_starting_is_named() {
    let project = Project::new(&[("app.cc", ""), ("app.c", "")]);
    for (arguments, flag, remedy) in [
        ("app.cc --target bogus", "`--target=bogus`", "a triple"),
        ("app.cc -- -I here -target bogus -DA", "`-target bogus`", "a triple"),
        ("app.cc -- -std=c++98x -std=c++17 -I here -std=c++99 -DA", "`-std=c++99`", "leave it out"),
        ("app.c -- -DA -std=c++17", "`-std=c++17`", "leave it out"),
    ] {
        project.refuses(&format!("hetero-dc {arguments}"), &[flag, remedy, "[DC004]"]);
    }
}

#[test]
fn a_depfile_serves_make_and_ninja_and_unchanged_output_stops_the_rebuild() {
    needs!("make", "ninja");
    let project = with_picky_header("my #1 $x: 'é'");
    let generate = "hetero-dc src/app.cc -o out.cc --depfile out.d -- -DWIDE=long -Imy*";
    project.write("generate", generate.replace("-Imy*", "-I my*"));
    project.write("Makefile", "include out.d\nout.cc: ; false\n");
    project.write("build.ninja", "rule dc\n  command = sh generate\n  depfile = out.d\n  restat = 1\nrule copy\n  command = cp $in $out\n\
         build out.cc: dc src/app.cc\nbuild copy: copy out.cc\n");
    project.sh("sh generate && make -q");
    assert!(!project.read("out.d").contains("/hetero-dc/"));
    assert_eq!(project.outcome("touch -d tomorrow my*/pair.h; make -q").0, Some(1));

    // Ninja 1.11 has no way to read an apostrophe.
    project.sh("touch my*/pair.h; mv my* 'my #1 $x é'; ninja");
    assert_has(&project.sh("ninja"), &["no work to do"]);
    let rebuilt = project.sh("sleep 0.02; touch my*/pair.h; ninja");
    assert!(rebuilt.contains("sh generate") && !rebuilt.contains("cp "), "{rebuilt}");

    project.refuses(
        "hetero-dc src/app.cc --depfile src/app.cc -- -DWIDE=long -I my*",
        &["own files", "[DC002]"],
    );
    assert_eq!(project.read("src/app.cc"), APP);
}

#[test]
fn a_kernel_takes_the_same_flags_and_has_a_depfile() {
    let kernel = "#include <hpvm_dclib.hpp>\n#include \"pair.h\"\nHPVM_KERNEL void add(HpvmBuf* buf) { use_on_device<Pair>(buf)->second += STEP; }\n";
    let project = Project::new(&[("pair.h", PAIR), ("add.cc", kernel)]);
    let entry = json!([{"directory": project.path(""), "file": "add.cc", "command": "g++ -DSTEP=1 -fconserve-stack -c add.cc"}]);
    project.write("compile_commands.json", entry.to_string());
    project.sh("hetero-dc kernel add.cc --target sm_90 -p . -o add.bundle --depfile add.d");
    assert_has(&project.read("add.d"), &["add.bundle: ", "/pair.h"]);
}
