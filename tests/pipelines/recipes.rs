//! The recipes of `docs/make-and-meson.md`. The page is the only copy of them.

use crate::project::{APP, C_APP, PAIR, Project};
use hpvm_tests::{assert_has, checkout, needs};
use std::fs;

/// The one block of the page that starts so.
fn recipe(start: &str) -> String {
    let page = fs::read_to_string(checkout().join("docs/make-and-meson.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let found: Vec<_> =
        blocks.map(|(_, text)| text).filter(|text| text.starts_with(start)).collect();
    assert_eq!(found.len(), 1, "{start}");
    found[0].into()
}

fn project(name: &str, build_file: &str) -> Project {
    let other = "int other() { return 1; }\n";
    Project::new(&[(name, build_file), ("pair.h", PAIR), ("app.cc", APP), ("other.cc", other)])
}

const FILES: &str = "find . | sort";

/// `build` has run once. `mark` is what it prints for each source that it compiles.
fn check_rebuilds(project: &Project, build: &str, mark: &str, program: &str) {
    let compiled = || project.sh(&format!("{build} && {program}")).matches(mark).count();
    assert_eq!(compiled(), 0);
    // The program fails unless the code is generated anew.
    project.write(
        "pair.h",
        "struct Pair { Pair(int* own, long) : first(own) {} char before[9]{}; int* first; };",
    );
    assert_eq!([compiled(), compiled()], [1, 0]);
}

#[test]
fn make_rebuilds_just_what_has_changed_and_cleans_up_everything() {
    needs!("make");
    let project = project("Makefile", &recipe("override CXX"));
    let before = project.sh(FILES);
    project.sh("make && test -d app.o.deepcopy");
    check_rebuilds(&project, "make", " -c ", "./app");
    project.sh("make clean && make CXX=clang++ && ./app && make clean");
    assert_eq!(project.sh(FILES), before);
}

#[test]
fn a_makefile_that_is_not_edited_builds_and_is_cleaned_up_after() {
    needs!("make");
    let makefile = "app: app.o other.o\n\t$(CXX) $^ -o $@ $(LDLIBS)\nclean:\n\trm -f app *.o\n";
    let project = project("Makefile", makefile);
    let before = project.sh(FILES);
    project.sh(&format!("{}./app; make clean; {}", recipe("make "), recipe("find ")));
    assert_eq!(project.sh(FILES), before);
}

#[test]
fn meson_rebuilds_just_what_has_changed_and_remembers_the_launcher() {
    needs!("meson", "ninja");
    let project = project("meson.build", &recipe("project("));
    let sources = "find . -name build -prune -o -print | sort";
    let before = project.sh(sources);
    project.sh(&recipe("CXX="));
    check_rebuilds(&project, "meson compile -C build", "Compiling C++", "build/app");
    project.sh("meson setup --reconfigure build; meson compile -C build --clean");
    project.write("pair.h", PAIR);
    project.sh("meson compile -C build && build/app");
    project.sh(&format!("meson compile -C build --clean; {}", recipe("find ")));
    assert_eq!(project.sh("find build/app.p -mindepth 1"), "");
    assert_eq!(project.sh(sources), before);
}

#[test]
fn meson_without_the_launcher_fails_as_the_page_says() {
    needs!("meson", "ninja");
    let project = project("meson.build", &recipe("project("));
    assert_has(
        &project.sh("CXX=c++ meson setup build; meson compile -C build || true"),
        &["undefined reference", "run_hetero_dc_on_this_file"],
    );
}

#[test]
fn meson_links_each_module_and_keeps_the_guard() {
    needs!("meson", "ninja", "eigen");
    let lists = "project('modules', 'c', 'cpp', default_options: ['cpp_std=c++17'])\n\
        executable('in_c', 'in_c.c', dependencies: dependency('dclib'))\n\
        executable('shared', 'grows.cc', dependencies: dependency('dclib'))\n\
        executable('static', 'grows.cc', dependencies: dependency('dclib-static'))\n\
        executable('plain_new', 'new.cc', dependencies: dependency('dclib-new'))\n\
        executable('eigen', 'eigen.cc', dependencies: dependency('dclib-eigen'))\n";
    // Only the C++ library frees the string's memory.
    let grows = "#include <hpvm_dclib.hpp>\n#include <string>\nint main() { std::string text(40, 'a');\n\
        auto copy = hpvm_do_snapshot(&text); copy.view()->append(400, 'b'); }\n";
    let eigen = APP
        .replace(
            "int main() {",
            "#include <Eigen/Core>\nint main() { Eigen::VectorXi numbers(1); numbers << 7;",
        )
        .replace("hpvm_new<int>(7)", "numbers.data()");
    let mut project = Project::new(&[
        ("meson.build", lists),
        ("pair.h", PAIR),
        ("in_c.c", C_APP),
        ("grows.cc", grows),
        ("new.cc", &APP.replace("hpvm_new<int>", "new int")),
        ("eigen.cc", &eigen),
    ]);
    project.sh(&format!("cp -a '{}' 'my prefix'", project.prefix.display()));
    project.prefix = project.path("my prefix");
    project.sh(&format!("export CC='hetero-dc launch cc'; {}", recipe("CXX=")));
    assert_eq!(
        project.outcome("build/in_c; build/plain_new; build/eigen"),
        (Some(0), String::new())
    );
    for program in ["shared", "static"] {
        let (status, printed) = project.outcome(&format!("build/{program} || exit 1"));
        assert_eq!(status, Some(1));
        assert_has(&printed, &["dclib: ", "snapshot"]);
    }
    assert_eq!(project.sh("readelf -d build/static | grep -c dclib || true"), "0\n");
}
