//! Snapshots that are read as other versions of their types. `cases/migrate` has each kind of change,
//! `random` has random ones, and `topics` has a live upgrade.

mod diff;

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, fail, mpirun, needs, pkg_config, prefix, stdout,
    succeed, system_headers,
};
use std::{path::PathBuf, process::Command};

const SANITIZERS: [&str; 2] = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

fn source(name: &str) -> [PathBuf; 1] {
    [checkout().join("tests/migrate").join(name)]
}

fn golden(name: &str) -> PathBuf {
    checkout().join("tests/golden/format-1").join(name)
}

/// What migration does to each library's stored zoo.
fn zoo_changes(build: &Build) -> [String; 2] {
    let program = build.program(&source("zoo.cc"));
    ["zoo-libstdc++.hpvm", "zoo-libc++.hpvm"].map(|name| {
        // Nothing frees what a restored zoo's raw pointers lead to.
        let mut command = Command::new(&program);
        stdout(&succeed(command.arg(golden(name)).env("ASAN_OPTIONS", "detect_leaks=0")))
    })
}

#[test]
fn a_stored_zoo_goes_from_each_standard_library_to_the_other() {
    needs!("libc++");
    let [same, other] = zoo_changes(&Build::new(GCC, Flow::Source, "dclib"));
    assert!(same == "\n" && other.starts_with("converted zoo::Zoo\n"), "{same}{other}");
    let [other, same] =
        zoo_changes(&Build::new(CLANG, Flow::InPlace, "dclib").with(["-stdlib=libc++"]));
    assert!(same == "\n" && other.starts_with("converted zoo::Zoo\n"), "{same}{other}");
}

#[test]
fn stored_zoos_open_as_a_zoo_that_has_changed_throughout() {
    needs!("sanitizers");
    let mut build = Build::new(CLANG, Flow::Source, "dclib").with(SANITIZERS);
    let mut sed = Command::new("sed");
    sed.arg("-f").args(source("zoo.sed")).arg(checkout().join("tests/support/zoo.hpp"));
    build.write("zoo.hpp", succeed(&mut sed).stdout);
    build.flags.insert(0, format!("-I{}", build.path("").display()));
    for changes in zoo_changes(&build) {
        assert_has(&changes, &["defaulted zoo::Otter.age", "renamed zoo::Slug", "zoo::Feed::Kind"]);
        assert_has(
            &changes,
            &["renamed zoo::Zoo.site", "converted zoo::Zoo.animals", "Tag.letter"],
        );
    }
}

#[test]
fn the_other_stored_samples_open_as_changed_types() {
    needs!("eigen");
    let cxx = Build::new(GCC, Flow::Source, "dclib").with(system_headers("eigen3"));
    succeed(Command::new(cxx.program(&source("stored.cc"))).arg(golden("")));
    for (compiler, flow) in [(GCC, Flow::InPlace), (CLANG, Flow::Source)] {
        let c = Build::new(compiler, flow, "dclib").for_c();
        succeed(Command::new(c.program(&source("stored.c"))).arg(golden("")));
    }
}

#[test]
fn each_reading_call_migrates_within_its_limit() {
    needs!("sanitizers");
    let build = Build::new(CLANG, Flow::Source, "dclib").with(SANITIZERS);
    succeed(Command::new(build.program(&source("calls.cc"))).arg(build.path("scan")));
}

#[test]
fn two_mpi_ranks_with_different_types_understand_each_other() {
    needs!("mpi");
    let mut build = Build::new(GCC, Flow::Source, "dclib").with(system_headers("ompi-c"));
    build.libraries.extend(pkg_config(prefix(), &["--libs", "ompi-c"]));
    let build = build.with(["-DOMPI_SKIP_MPICXX"]);
    succeed(mpirun().arg(build.program(&source("ranks.cc"))));
}

#[test]
fn changed_types_lie_in_boosts_containers_and_beside_opencvs() {
    needs!("boost", "opencv", "sanitizers");
    let mut build = Build::new(CLANG, Flow::Source, "dclib").with(SANITIZERS);
    build.libraries.push("-lopencv_core".into());
    let build = build.with(["-isystem/usr/include/opencv4", "-DBOOST_NO_CXX98_FUNCTION_BASE"]);
    succeed(&mut Command::new(build.program(&source("libraries.cc"))));
}

#[test]
fn a_history_alone_changes_no_type_unless_it_reuses_a_name() {
    const PROGRAM: &str = "#include <vector>\n#include <string>\n#include \"check.hpp\"\n\
        struct HPVM_WAS(List) HPVM_DROPPED(gone) Names {\n\
          std::vector<std::string> names HPVM_WAS(words); std::vector<int> numbers; };\n\
        int main(int, char** arguments) {\n\
          CHECK(hpvm::changes(test::ok(hpvm::load<Names>(arguments[1]))).empty());\n}\n";
    let build = Build::new(GCC, Flow::Source, "dclib");
    let program = build.program(&[build.write("names.cc", PROGRAM)]);
    succeed(Command::new(program).arg(golden("names.hpvm")));
    let program = build.program(&[build.write("names.cc", PROGRAM.replace("gone", "numbers"))]);
    assert_has(&fail(Command::new(program).arg(golden("names.hpvm"))), &["old name", "`migrate`"]);
}

#[test]
fn constructors_are_linked_only_into_a_program_that_may_migrate() {
    const READER: &str = "#include <vector>\n#include <string>\n#include \"check.hpp\"\n\
        struct Names { Names(); std::vector<std::string> names; std::vector<int> numbers; int added; };\n\
        hpvm::ReadOptions options(), others = {1000, true};\n\
        int main(int, char** arguments) {\n\
          const auto own = test::ok(hpvm::load<Names>(arguments[1], options()));\n\
          CHECK(own.view()->added == 7);\n}\n";
    let build = Build::new(GCC, Flow::Source, "dclib");
    let options =
        "#include <hpvm_dclib.hpp>\nhpvm::ReadOptions options() { return {0, false, true}; }\n";
    let run = |reader: &str, other: &str| {
        let sources = [build.write("reader.cc", reader), build.write("other.cc", other)];
        let mut command = Command::new(build.program(&sources));
        command.arg(golden("names.hpvm"));
        command
    };
    assert_has(&fail(&mut run(READER, options)), &["a value for `added`", "HPVM_MIGRATES"]);
    let types = READER.split("hpvm::ReadOptions").next().unwrap();
    let with_constructor = format!("{types}{options}Names::Names() : added(7) {{}}\n");
    succeed(&mut run(&format!("{READER}HPVM_MIGRATES;\n"), &with_constructor));
}
