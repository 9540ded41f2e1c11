//! Each way of getting hpvm-deepcopy, tried outside the checkout.

use crate::project::Project;
use hpvm_tests::{assert_has, checkout, needs, prefix, target, toolchain};
use std::{fs, sync::Mutex};

const THREE_LINES: &str =
    "add_executable(app app.cc)\ntarget_link_libraries(app dclib::dclib)\nhpvm_deepcopy(app)\n";
const BY_PKG_CONFIG: &str =
    "hetero-dc launch g++ app.cc \"${cflags[@]}\" \"${libs[@]}\" && ./a.out";
const BY_CMAKE: &str = "cmake -B build -GNinja && cmake --build build && build/app";

/// These builds share cargo's folder, and each replaces the others' programs there.
static CARGO: Mutex<()> = Mutex::new(());

fn with_lists(getting: &str) -> Project {
    let project = Project::with_app();
    project.write(
        "CMakeLists.txt",
        format!(
            "cmake_minimum_required(VERSION 3.22)\nproject(outside CXX)\n{getting}\n{THREE_LINES}"
        ),
    );
    project
}

/// Makes the script's cargo reuse what the tests have built.
fn sharing_builds(script: &str) -> String {
    format!("export CARGO_TARGET_DIR='{}'; {script}", target().display())
}

/// Cargo's copies of the repository below.
const COPIES: &str = "\"${CARGO_HOME:-$HOME/.cargo}\"/git/*/hpvm-test-origin-*";

/// The working tree as a repository.
fn repository(project: &Project) -> String {
    project.sh(&format!(
        "rm -rf {COPIES}; git init -q -b main hpvm-test-origin; export GIT_DIR=$PWD/hpvm-test-origin/.git GIT_WORK_TREE='{}'; \
         git add -A; git -c user.name=test -c user.email=test -c commit.gpgsign=false commit -qm test",
        checkout().display()
    ));
    format!("file://{}", project.path("hpvm-test-origin").display())
}

/// Cargo goes by times, and these files are those that it has just built.
const BACKDATE: &str = "find . -name .git -prune -o -exec touch -d @1 {} +";

#[test]
fn the_tarball_works_anywhere_and_the_deb_has_the_same_under_usr() {
    needs!("cmake", "ninja", "dpkg-deb", "maturin");
    let mut project = with_lists("find_package(dclib REQUIRED)");
    let turn = CARGO.lock();
    project.sh(&sharing_builds(&format!("'{}/build.sh' package out", checkout().display())));
    drop(turn);
    project.sh(
        "tar -xf out/*.tar.gz && mv hpvm-deepcopy-* 'moved here' && dpkg-deb -x out/*.deb root",
    );
    let wheel = project.sh("python3 -m zipfile -l out/hpvm_deepcopy-*-abi3-*linux*.whl");
    assert_has(&wheel, &["hpvm_deepcopy/_core.abi3.so", "_core.pyi", "py.typed"]);
    project.prefix = project.path("moved here");
    assert_has(&project.sh("hetero-dc doctor"), &["found    headers and libdclib: ", "moved here"]);
    project.sh(&format!("{BY_PKG_CONFIG} && {BY_CMAKE}"));
    // The program itself never calls operator delete.
    assert_eq!(project.sh("readelf -d a.out build/app | grep -c libdclib-guard"), "2\n");
    assert_eq!(
        project.sh(&format!("grep -rlF '{}' 'moved here' root || true", checkout().display())),
        ""
    );
    project.refuses("hetero-dc install elsewhere", &["are not here", "[DC016]"]);

    for (flags, linkage) in
        [("--cflags --libs dclib-static", ""), ("--static --cflags --libs dclib-new", "-static")]
    {
        project.sh(&format!(
            "read -a flags < <(pkg-config {flags}); hetero-dc launch g++ app.cc {linkage} \"${{flags[@]}}\"; \
             (ulimit -v 50000; ./a.out); ! readelf -d a.out | grep dclib"
        ));
    }

    assert_has(&project.sh("dpkg-deb -f out/*.deb"), &["Package: hpvm-deepcopy", "libclang1-22"]);
    let module = project.read("root/usr/lib/pkgconfig/dclib.pc");
    assert!(module.starts_with("prefix=/usr\n") && !module.contains("rpath"), "{module}");
    assert_has(
        &project.sh("zcat root/usr/share/man/man1/hetero-dc.1.gz"),
        &[".TH hetero-dc 1", "launch"],
    );
    project.prefix = project.path("root/usr");
    project.sh(&format!("rm -r build; {BY_CMAKE}"));
}

#[test]
fn fetch_content_and_cargo_install_build_it_from_a_git_url() {
    needs!("cmake", "ninja", "git");
    let _turn = CARGO.lock();
    let mut project = with_lists(
        "include(FetchContent)\n\
        FetchContent_Declare(dclib GIT_REPOSITORY $ENV{URL} GIT_TAG main PATCH_COMMAND sh ${CMAKE_SOURCE_DIR}/backdate)\n\
        FetchContent_MakeAvailable(dclib)",
    );
    let url = repository(&project);
    project.write("backdate", BACKDATE);
    project.prefix = project.path("cargo");
    project.sh(&sharing_builds(&format!("export URL='{url}'; {BY_CMAKE}")));
    assert_has(&project.sh(&sharing_builds("cmake --build build")), &["no work to do"]);

    // In a shared folder, cargo reuses the build of any older commit unless a setting differs.
    let anew = ["hpvm-format", "hpvm-topic", "hetero-dc"]
        .map(|name| format!("--config profile.dev.package.{name}.codegen-units=$(date +%s)"))
        .join(" ");
    project.sh(&sharing_builds(&format!(
        "cargo install {anew} --quiet --locked --debug --root cargo --git '{url}' hetero-dc"
    )));
    project.sh("hetero-dc app.cc && test -s app.deepcopy.cc");
    assert_has(
        &project.sh("hetero-dc doctor || echo failed"),
        &["MISSING  headers and libdclib", "hetero-dc install PREFIX", "failed"],
    );
    project.sh(&format!("for copy in {COPIES}/*/; do (cd \"$copy\"; {BACKDATE}); done"));
    project.sh(&sharing_builds("hetero-dc install cargo"));
    project.sh(&format!("rm -r {COPIES}; {BY_PKG_CONFIG}"));
}

#[test]
fn a_libclang_is_found_behind_one_whose_name_looks_newer() {
    let project = Project::with_app();
    // The first has no headers, and the second does not load.
    project.sh("mkdir -p lib/clang/98/include; touch lib/clang/98/include/stddef.h; \
         cc -shared -xc /dev/null -o lib/libclang-99.so; echo text >lib/libclang.so.98.1; \
         ln -s \"$LIBCLANG_PATH\" lib/libclang.so.13");
    for setting in ["LIBCLANG_PATH=$PWD/lib", "-u LIBCLANG_PATH LD_LIBRARY_PATH=$PWD/lib"] {
        project.sh(&format!("env {setting} hetero-dc app.cc && rm app.deepcopy.cc"));
    }
}

#[test]
fn the_tool_tells_of_itself() {
    let project = Project::new(&[]);
    assert_has(
        &project.sh("hetero-dc --version"),
        &["hetero-dc 0.1.0\nlibclang: ", &format!("clang version {}.", toolchain("LLVM"))],
    );
    assert_has(&project.sh("LIBCLANG_PATH=$PWD hetero-dc --version"), &["none was found"]);
    let bare = project.sh("tool=$(command -v hetero-dc); env -i PATH=/none LIBCLANG_PATH=. \"$tool\" doctor || echo failed");
    assert_has(
        &bare,
        &[
            "MISSING  libclang",
            "apt-get install libclang1-22",
            "MISSING  C++ compiler",
            "apt-get install clang-15",
            "failed",
        ],
    );

    let completions = prefix().join("share/bash-completion/completions/hetero-dc");
    let completed = project.sh(&format!("source '{}'; COMP_WORDS=(hetero-dc lau) COMP_CWORD=1; _hetero__dc hetero-dc lau hetero-dc; echo $COMPREPLY", completions.display()));
    assert_eq!(completed, "launch\n");
    assert_has(
        &fs::read_to_string(prefix().join("share/man/man1/hetero-dc-launch.1")).unwrap(),
        &["ccache"],
    );
}
