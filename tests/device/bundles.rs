//! Ordinary C++, built by `hetero-dc kernel` and run by the loader: as SPIR, and as SPIR-V.

use crate::support::{Driver, build, built, bundle, drivers, image, kernel, source};
use hpvm_format::bundle::{Image, read, write};
use hpvm_tests::{Build, CLANG, Flow, GCC, assert_has, checkout, fail, needs, toolchain};
use std::{env, fs, path::PathBuf};

fn case(name: &str, flags: &[&str]) {
    run_case(build().with(flags.iter().copied()), source(name), &[]);
}

/// On each driver it prints these.
fn run_case(build: Build, source: PathBuf, printed: &[&str]) {
    let (bundle, program, drivers) = built(&build, &[source]);
    for driver in drivers {
        assert_has(&driver.run(&build, &program, &[&bundle, &"opencl"]), printed);
    }
}

#[test]
fn the_loader_launches_with_each_kind_of_argument() {
    case("kernels/launch.cc", &[]);
}

#[test]
fn kernels_use_the_standard_containers() {
    let build = build();
    let (bundle, program, drivers) = built(&build, &[source("kernels/containers.cc")]);
    for driver in drivers {
        if driver == Driver::Rusticl {
            let said = fail(driver.command(&build, &program).arg(&bundle).arg("opencl"));
            assert_has(&said, &["cl_khr_int64_base_atomics"]);
        } else {
            driver.run(&build, &program, &[&bundle, &"opencl"]);
        }
    }
}

#[test]
fn kernels_call_virtual_functions_and_function_pointers() {
    case("kernels/virtuals.cc", &[]);
}

#[test]
fn kernels_recurse_use_constants_and_are_templates() {
    case("kernels/language.cc", &["-fopenmp"]);
}

#[test]
fn a_failure_ends_the_launch_and_printf_prints() {
    let printed = "before\n\
        0%  2.50|ab  |ac|3 -1099511627776 200 z 0xff\n\
        -1%  2.50|ab  |ac|3 -1099511627776 200 z 0xff\n\
        a name that lies outside its string\n\
        after\n";
    run_case(build(), source("kernels/failures.cc"), &[printed]);
}

#[test]
fn groups_share_memory_meet_at_barriers_and_reduce() {
    case("kernels/groups.cc", &[]);
}

#[test]
fn a_loop_keeps_its_graph_on_the_device() {
    case("kernels/steps.cc", &[]);
}

#[test]
fn kernels_are_written_in_c() {
    run_case(build().for_c(), source("kernels/in_c.c"), &[]);
}

#[test]
fn spirv_comes_from_each_clang_and_each_standard_library() {
    needs!("clang-15", "clang-19", "gcc16", "libc++", "pocl");
    let source = source("kernels/virtuals.cc");
    let newest = Build::new(CLANG, Flow::Source, "dclib").for_gcc16().with(["-std=c++23"]);
    let llvms = Build::new(CLANG, Flow::Source, "dclib").with(["-stdlib=libc++"]);
    for build in [newest, llvms] {
        let (bundle, program) =
            (bundle(&build, &source, &["spirv64"]), build.program(std::slice::from_ref(&source)));
        Driver::Pocl6.run(&build, &program, &[&bundle, &"opencl"]);
    }
    let build = build();
    let program = build.program(std::slice::from_ref(&source));
    for clang in ["clang-15", "clang-19"] {
        build.step(kernel(&build, &source, &["spirv64"]).env("HPVM_KERNEL_CLANG", clang));
        Driver::Pocl6.run(&build, &program, &[&build.path("k.bundle"), &"opencl"]);
    }
}

/// An image that is loaded by itself computes them by hand, as it does on a device that is inexact.
#[test]
fn quotients_and_roots_are_exact_and_a_damaged_image_is_passed_over() {
    let (build, source) = (build(), source("opencl/exact.cc"));
    let (path, program) = (bundle(&build, &source, &["spirv64"]), build.program(&[source]));
    let (alone, bytes) = (build.write("k.spv", image(&path, "spirv64")), fs::read(&path).unwrap());
    let good = read(&bytes).unwrap().remove(0);
    let damaged = Image { bytes: b"not an image", ..good.clone() };
    fs::write(&path, write(&[damaged, good])).unwrap();
    for driver in drivers().filter(|&driver| driver != Driver::Spir) {
        driver.run(&build, &program, &[&path, &alone]);
    }
}

#[test]
fn kernels_use_other_libraries_types_in_place() {
    needs!("abseil", "boost", "json", "opencv");
    let mut build = build().with(["-isystem/usr/include/opencv4", "-DNDEBUG"]);
    build.libraries.push("-lopencv_core".into());
    run_case(build, source("kernels/libraries.cc"), &[]);
}

#[test]
fn plain_arithmetic_and_sorting_match_the_host() {
    let flags = ["-std=c++23", "-O1", "-D_GLIBCXX_ASSERTIONS"];
    case("kernels/arithmetic.cc", &flags);
    // libstdc++ 14's random numbers call `log`, which is in the toolkit.
    needs!("cuda");
    bundle(&build().with(flags), &source("kernels/arithmetic.cc"), &["sm_90"]);
}

#[test]
fn kernels_use_mathematics_and_the_hosts_alignment_for_eigen() {
    case(
        "kernels/mathematics.cc",
        if std::is_x86_feature_detected!("avx") { &["-mavx"] } else { &[] },
    );
}

#[test]
fn kernels_use_eigen_5() {
    needs!("eigen5");
    let eigen = format!("-isystem{}/include/eigen3", toolchain("HPVM_TEST_EIGEN5"));
    let build = || Build::new(GCC, Flow::Source, "dclib").with([&eigen]);
    run_case(build(), checkout().join("examples/matrix/matrix.cc"), &["matches the host"]);
    if env::var_os("LARGE").is_some() {
        let width = std::is_x86_feature_detected!("avx").then_some("-mavx");
        run_case(build().with(width), source("kernels/mathematics.cc"), &[]);
    }
}

#[test]
fn the_manuals_matrix_example_matches_the_host() {
    let printed = ["2.25 999 6.25 8.25 10.25\n12.25 14.25 16.25 18.25 20.25\n", "matches the host"];
    run_case(build(), checkout().join("examples/matrix/matrix.cc"), &printed);
}

#[test]
fn the_tracer_matches_the_host_and_writes_a_picture() {
    let build = build().with(["-O1"]);
    let sources = ["trace.cc", "scene.cc", "main.cc"]
        .map(|name| checkout().join("examples/tracer").join(name));
    let (bundle, program, drivers) = built(&build, &sources);
    let path = build.path("picture.ppm");
    for driver in drivers {
        let printed = driver.run(&build, &program, &[&bundle, &path]);
        assert_has(&printed, &[": 0 of 230400 pixels differ"]);
        let picture = fs::read(&path).unwrap();
        let pixels = picture.strip_prefix(b"P6\n640 360\n255\n").unwrap();
        let colours: std::collections::HashSet<_> = pixels.chunks(3).collect();
        assert!(pixels.len() == 3 * 230_400 && colours.len() > 5000, "{}", colours.len());
    }
}

#[test]
fn a_bundle_has_full_triples_and_is_the_same_however_its_source_was_saved() {
    needs!("clang-15");
    let build = build().uncached();
    let text = fs::read_to_string(source("opencl/list.cc")).unwrap();
    let targets = ["spir64", "spirv64", "sm_90"];
    let mut bundles = Vec::new();
    for (folder, text) in [
        ("plain", text.clone().into_bytes()),
        (
            "l'été \"2\" $x",
            [b"\xEF\xBB\xBF// caf\xE9\r\n", text.replace('\n', "\r\n").as_bytes()].concat(),
        ),
    ] {
        build.write(format!("{folder}/list.h"), fs::read(source("opencl/list.h")).unwrap());
        let source = build.write(format!("{folder}/k.cc"), text);
        bundles.push(fs::read(bundle(&build, &source, &targets)).unwrap());
    }
    assert!(bundles[0] == bundles[1]);
    let images = read(&bundles[0]).unwrap();
    let triples: Vec<_> =
        images.iter().map(|image| str::from_utf8(image.triple()).unwrap()).collect();
    assert_eq!(
        triples,
        ["spir64-unknown-unknown", "spirv64-unknown-unknown", "nvptx64-nvidia-cuda"]
    );
}

#[test]
fn c_launches_a_bundle_that_was_built_from_cxx_and_says_when_there_is_no_driver() {
    needs!("clang-15", "pocl-icd");
    let (cxx, c) = (build(), build().for_c());
    let bundle = bundle(&cxx, &source("opencl/list.cc"), &["spir64"]);
    let program = c.program(&[source("opencl/host.c")]);
    Driver::Spir.run(&c, &program, &[&bundle]);

    // The first release's bundles have no details, and only the entry points with the kernels' names.
    let bytes = fs::read(&bundle).unwrap();
    let mut images = read(&bytes).unwrap();
    let keys = images[0].strings.len();
    images[0].strings.retain(|(key, _)| *key != b"hpvm.details");
    assert_eq!(images[0].strings.len(), keys - 1);
    Driver::Spir.run(&c, &program, &[&c.write("first.bundle", write(&images))]);

    let mut command = std::process::Command::new(&program);
    command.arg(bundle).env("OCL_ICD_VENDORS", c.folder.path());
    assert_has(
        &hpvm_tests::fail(&mut command),
        &["no device matches \"opencl\"", "pocl-opencl-icd"],
    );

    let mut needed = std::process::Command::new("readelf");
    needed.arg("-d").arg(hpvm_tests::prefix().join("lib/libdclib.so.1"));
    let needed = hpvm_tests::stdout(&hpvm_tests::succeed(&mut needed));
    assert!(needed.contains("libc.so") && !needed.contains("OpenCL") && !needed.contains("cuda"));
}
