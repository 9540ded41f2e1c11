//! `find_package(dclib)` and `hpvm_deepcopy`.

use crate::project::{APP, C_APP, PAIR, Project};
use hpvm_tests::{assert_has, cuda, needs, toolchain};

const HEAD: &str = "cmake_minimum_required(VERSION 3.22)\n";

const LIBRARIES: &str = r#"
project(outside C CXX)
find_package(dclib 0.1 REQUIRED)
set(CMAKE_CXX_STANDARD 20)
foreach(kind STATIC SHARED OBJECT)
  add_library(${kind}_part ${kind} part.cc)
  target_compile_definitions(${kind}_part PRIVATE KIND=${kind}_works)
  target_include_directories(${kind}_part PRIVATE "my #1 headers")
  target_link_libraries(${kind}_part dclib::dclib)
  hpvm_deepcopy(${kind}_part)
endforeach()
set_source_files_properties(part.cc PROPERTIES COMPILE_DEFINITIONS TAG=char)
target_precompile_headers(OBJECT_part PRIVATE <hpvm_dclib.hpp>)

add_executable(app app.cc plain.cc)
target_link_libraries(app dclib::new STATIC_part SHARED_part OBJECT_part)
add_executable(c_app c_app.c)
target_link_libraries(c_app dclib::static)
hpvm_deepcopy(app c_app)
set_target_properties(app PROPERTIES CXX_COMPILER_LAUNCHER ccache)
"#;

const PART: &str = "#include <part.h>\nstatic_assert(__cplusplus > 201703);\n\
    bool KIND() { Part part{{}, hpvm_new<int>(3)}; auto copy = hpvm_do_snapshot(&part); *part.number = 0;\n\
    return *copy.view()->number == 3; }\n";
const PART_HEADER: &str = "#include <hpvm_dclib.hpp>\nstruct Part { TAG tags[8]; int* number; };\n";
const PLAIN: &str = "bool STATIC_works(), SHARED_works(), OBJECT_works();\n\
    int works = STATIC_works() && SHARED_works() && OBJECT_works() ? 0 : (__builtin_trap(), 1);\n";

fn libraries_are_built_and_rebuilt(cmake: &str, options: &str) {
    let project = Project::new(&[
        ("my source/CMakeLists.txt", &format!("{HEAD}{LIBRARIES}")),
        ("my source/part.cc", PART),
        ("my source/my #1 headers/part.h", PART_HEADER),
        ("my source/plain.cc", PLAIN),
        ("my source/pair.h", PAIR),
        ("my source/app.cc", &APP.replace("hpvm_new<int>", "new int")),
        ("my source/c_app.c", C_APP),
    ]);
    let compiled = || {
        let output = project.sh(&format!(
            "{cmake} --build 'my build' -j 3 2>&1 && 'my build/app' && 'my build/c_app'"
        ));
        assert!(!output.contains("warning"), "{output}");
        output.matches("Building C").count()
    };
    project.sh(&format!("{cmake} -S 'my source' -B 'my build' {options}"));
    assert_eq!([compiled(), compiled()], [7, 0]);
    project.write("my source/my #1 headers/part.h", PART_HEADER.replace("[8]", "[9]"));
    assert_eq!([compiled(), compiled()], [3, 0]);
    assert_eq!(
        project
            .sh("find 'my source' -type f | wc -l; ldd 'my build/c_app' | grep -c dclib || true"),
        "7\n0\n"
    );
    assert_has(&project.sh("ccache --print-stats"), &["cache_miss\t"]);
    let folders = "find 'my build' -type d -name '*.deepcopy' | wc -l";
    let clean = format!("{cmake} --build 'my build' --target clean >/dev/null");
    assert_eq!(project.sh(&format!("{folders}; {clean}; {folders}")), "5\n0\n");
}

#[test]
fn ninja_and_clang_rebuild_just_what_has_changed() {
    needs!("cmake", "ninja", "ccache");
    libraries_are_built_and_rebuilt(
        "cmake",
        "-GNinja -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++",
    );
}

#[test]
fn the_oldest_cmakes_makefiles_and_gcc_rebuild_just_what_has_changed() {
    needs!("oldest-cmake", "make", "ccache");
    libraries_are_built_and_rebuilt(
        r#""${HPVM_TEST_OLDEST_CMAKE?use ./build.sh test}""#,
        "-G'Unix Makefiles'",
    );
}

#[test]
fn a_unity_build_works_and_its_database_has_the_flags_of_each_source() {
    needs!("cmake", "make");
    let lists = "project(outside CXX)\nfind_package(dclib REQUIRED)\nadd_executable(app plain.cc app.cc)\n\
        target_compile_definitions(app PRIVATE WIDE=long)\ntarget_link_libraries(app dclib::dclib)\nhpvm_deepcopy(app)\n";
    let project = Project::new(&[
        ("CMakeLists.txt", &format!("{HEAD}{lists}")),
        ("pair.h", &PAIR.replace("long", "WIDE")),
        ("app.cc", APP),
        ("plain.cc", ""),
        ("outside.cc", ""),
    ]);
    project.sh("cmake -B build -DCMAKE_UNITY_BUILD=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
    project.sh("make -C build && build/app");
    assert!(!project.read("build/compile_commands.json").contains("app.cc"));
    assert_has(&project.sh("hetero-dc explain app.cc -p build"), &["first: int *"]);
    project.refuses("hetero-dc explain outside.cc -p build", &["no command for", "[DC020]"]);
}

#[test]
fn cuda_sources_are_built_with_nvcc() {
    needs!("cmake", "make", "cuda");
    let lists = "project(outside CUDA)\nfind_package(dclib REQUIRED)\nadd_executable(app app.cu plain.cu)\n\
        target_include_directories(app PRIVATE include)\ntarget_link_libraries(app dclib::dclib)\nhpvm_deepcopy(app)\n";
    let kernel = "__global__ void touch(HpvmBuf* buf) { use_on_device<Pair>(buf)->second += 1; }\n";
    let project = Project::new(&[
        ("CMakeLists.txt", &format!("{HEAD}{lists}")),
        ("include/pair.h", PAIR),
        ("app.cu", &format!("{APP}{kernel}")),
        ("plain.cu", "__global__ void plain() {}\n"),
    ]);
    let nvcc = cuda("bin/nvcc");
    project.sh(&format!(
        "env -u CUDA_PATH cmake -B build -DCMAKE_CUDA_COMPILER='{}' -DCMAKE_CUDA_ARCHITECTURES=90",
        nvcc.display()
    ));
    let build = "env -u CUDA_PATH cmake --build build -j 2 && build/app";
    assert_eq!(project.sh(build).matches("Building CUDA").count(), 2);
    assert_eq!(project.sh(build).matches("Building CUDA").count(), 0);
    assert_has(
        &project.sh(&format!("'{}' -symbols build/app", cuda("bin/cuobjdump").display())),
        &["sm_90", "touch"],
    );
    let depfile = project.read("build/CMakeFiles/app.dir/app.cu.o.d");
    assert!(depfile.contains("include/pair.h") && !depfile.contains(".deepcopy"), "{depfile}");
}

#[test]
fn the_eigen_patch_comes_first_in_either_order() {
    needs!("cmake", "make", "eigen");
    let lists = "project(outside CXX)\nfind_package(Eigen3 REQUIRED)\nfind_package(dclib REQUIRED)\n\
        add_executable(app app.cc)\ntarget_link_libraries(app Eigen3::Eigen dclib::eigen)\n";
    let project = Project::new(&[
        ("CMakeLists.txt", &format!("{HEAD}{lists}")),
        ("app.cc", "#include <Eigen/Core>\n"),
    ]);
    assert_has(&project.sh("cmake -B build && make -C build app.i && grep -m1 hpvm_eigen build/CMakeFiles/app.dir/app.cc.i"), &["hpvm-eigen-patch"]);
}

#[test]
fn the_eigen_patch_takes_the_version_that_the_project_chooses() {
    needs!("cmake", "make", "eigen", "eigen5");
    let five = toolchain("HPVM_TEST_EIGEN5");
    let on_path = format!("-DCMAKE_PREFIX_PATH='{five}'");
    let asked = format!("find_package(Eigen3 5 REQUIRED PATHS \"{five}\")\n");
    let dclib = "find_package(dclib REQUIRED)\n";
    for (finding, options, is_five) in [
        (dclib.into(), "", false),
        (dclib.into(), on_path.as_str(), true),
        (format!("{asked}{dclib}"), "", true),
        (format!("{dclib}{asked}"), "", true),
    ] {
        let lists = format!(
            "{HEAD}project(outside CXX)\n{finding}add_executable(app app.cc)\n\
             target_link_libraries(app dclib::eigen)\n"
        );
        let project =
            Project::new(&[("CMakeLists.txt", &lists), ("app.cc", "#include <Eigen/Core>\n")]);
        project.sh(&format!("cmake -B build {options} && make -C build app.i"));
        let text = project.read("build/CMakeFiles/app.dir/app.cc.i");
        assert!(text.contains("hpvm_eigen_malloc") && text.contains(&five) == is_five, "{finding}");
    }
}

#[test]
fn a_subfolder_may_name_the_eigen_that_dclib_finds_or_find_its_own() {
    needs!("cmake", "make", "eigen");
    let lists = "project(outside CXX)\nfind_package(dclib REQUIRED)\n\
                 add_subdirectory(names)\nadd_subdirectory(finds)\n";
    let part = |name| {
        format!("add_library({name} ../app.cc)\ntarget_link_libraries({name} Eigen3::Eigen)\n")
    };
    let project = Project::new(&[
        ("CMakeLists.txt", &format!("{HEAD}{lists}")),
        ("names/CMakeLists.txt", &part("names")),
        ("finds/CMakeLists.txt", &format!("find_package(Eigen3 REQUIRED)\n{}", part("finds"))),
        ("app.cc", "#include <Eigen/Core>\n"),
    ]);
    assert_has(&project.sh("cmake -B build && make -C build"), &["libnames.a", "libfinds.a"]);
}

#[test]
fn a_wrong_call_says_what_to_do() {
    needs!("cmake", "make");
    for (call, remedy) in [
        ("hpvm_deepcopy(absent)", "call this after"),
        ("hpvm_deepcopy(dclib::dclib)", "compiles nothing"),
        ("find_package(dclib 99 REQUIRED)", "0.1.0"),
    ] {
        let lists = format!("{HEAD}project(outside NONE)\nfind_package(dclib REQUIRED)\n{call}\n");
        let (status, printed) =
            Project::new(&[("CMakeLists.txt", &lists)]).outcome("cmake -B build");
        assert_eq!(status, Some(1));
        assert_has(&printed.split_whitespace().collect::<Vec<_>>().join(" "), &[remedy]);
    }
}
